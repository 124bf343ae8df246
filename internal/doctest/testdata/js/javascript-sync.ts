import { open } from 'ferrylog'
import { equal, getToken } from './support.js'

const [user, events, head] = ['ann', [{ type: 'Moved' }], 0]

// sample: docs/javascript.md#sync
equal((await store.load('card/1')).events[0].author, 'ann')
