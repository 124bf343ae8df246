import { equal, logged } from './support.js'

// sample: docs/javascript.md#javascript
equal(logged, [1, 2])
