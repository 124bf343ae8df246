// The smallest persisted LiveStore app, as the peer for starting up and for download size.

import { makePersistedAdapter } from '@livestore/adapter-web'
import { createStorePromise } from '@livestore/livestore'
import { items, schema } from './schema.js'

export async function openAndQuery() {
  const adapter = makePersistedAdapter({
    storage: { type: 'opfs' },
    worker: ({ name }) => new Worker(new URL('./worker.js', import.meta.url), { name, type: 'module' }),
    sharedWorker: ({ name }) => new SharedWorker(new URL('./shared.js', import.meta.url), { name, type: 'module' }),
  })
  const store = await createStorePromise({ schema, adapter, storeId: 'bench', disableDevtools: true })
  return store.query(items)
}
