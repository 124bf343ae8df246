// The browser peer: an event store as one writes it on Dexie. See ferrylog.js for the other side.

import Dexie from '/dexie/dexie.min.mjs'
import { fetchJson } from './workloads.js'

const fetchEvents = (workload) => fetchJson(workload, 'json')

export async function openStore() {
  const db = new Dexie('bench', { chromeTransactionDurability: 'strict', cache: 'disabled' })
  db.version(1).stores({ events: '++, &[stream+version]', heads: 'stream' })
  await db.open()
  const write = (work) => db.transaction('rw', db.events, db.heads, work)

  function importAll(events) {
    const heads = new Map()
    for (const { stream, version } of events) heads.set(stream, { stream, version })
    return write(() => Promise.all([db.events.bulkAdd(events), db.heads.bulkPut([...heads.values()])]))
  }

  return {
    fetchInput: fetchEvents,
    importAll,
    sync: async (workload) => importAll(await fetchEvents(workload)),
    append: (event) =>
      write(async () => {
        const { stream, version } = event
        const head = await db.heads.get(stream)
        if ((head?.version ?? 0) !== version - 1) throw new Error(`conflict on ${stream}`)
        await Promise.all([db.events.add(event), db.heads.put({ stream, version })])
      }),
    readAll: async (tally) => tally.addAll(await db.events.toArray()),
    load: (stream) => db.events.where('[stream+version]').between([stream, 0], [stream, Infinity]).toArray(),
    exportAll: async () => JSON.stringify(await db.events.toArray()),
    readExport: (text, tally) => tally.addAll(JSON.parse(text)),
    close: () => db.close(),
  }
}
