import { equal, getToken } from './support.js'

// sample: docs/sync.md#sync-and-conflicts
equal((await store.load('team/a/cart')).events[0].author, 'ann')

await store.sync.pause()
await store.append('team/a/cart', [{ type: 'Paid' }])
let file = new Uint8Array()
const saveAsFile = (chunk: typeof file) => (file = chunk)

// sample: docs/sync.md#signing-out
equal(new TextDecoder().decode(file).includes('Paid'), true)
equal((await indexedDB.databases()).length, 0)
