import { open, type StoredEvent } from 'ferrylog'
import { equal } from './support.js'

const store = await open('app')
await store.append('cart/1', [{ type: 'Added' }])
const stop = new AbortController()
const { signal } = stop
let savedCursor: string | undefined
const show = (events: readonly StoredEvent[]) => stop.abort(events.map((event) => event.type))

// sample: docs/javascript.md#subscriptions
equal([signal.reason, typeof savedCursor], [['Added'], 'string'])
