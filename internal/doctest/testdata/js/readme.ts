import { equal, logged } from './support.js'

// sample: README.md#ferrylog
equal(logged, [1, 2])
