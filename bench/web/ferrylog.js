// Ferrylog's side of the races, through the package's public interface.

import { open } from '/dist/index.js'
import { fetchChunk } from './workloads.js'

/** The options of a replica that does not start to sync until it is told to. */
export const pausedReplica = (workload, scope) => ({
  sync: { url: `${location.origin}/workloads/${workload}/server`, token: 'bench', paused: true, scope },
})

export async function catchUp(store) {
  await store.sync.resume()
  return await store.sync.flush()
}

export async function readInto(tally, reading) {
  for await (const event of reading) tally.add(event)
  return tally
}

export async function exportParts(store, take) {
  for await (const part of store.exportAll()) take(part)
}

export async function openStore(replicaOf) {
  const store = await open('bench', replicaOf && pausedReplica(replicaOf))
  return {
    store,
    fetchInput: fetchChunk,
    importAll: (chunk) => store.importChunk(chunk),
    sync: () => catchUp(store),
    append: ({ stream, version, type, data }) => store.append(stream, [{ type, data }], { expected: version - 1 }),
    readAll: (tally) => readInto(tally, store.readAll()),
    load: async (stream) => (await store.load(stream)).events,
    async exportAll() {
      const parts = []
      await exportParts(store, (part) => parts.push(part))
      return parts
    },
    async readExport(parts, tally) {
      const copy = await open('copy', { storage: 'memory' })
      await copy.importChunk(new Blob(parts))
      return await readInto(tally, copy.readAll()).finally(() => copy.close())
    },
    close: () => store.close(),
  }
}
