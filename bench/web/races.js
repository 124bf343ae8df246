// The work that Ferrylog and Dexie race on. Each job opens its store anew, and gives { values, tally }.

import { Tally } from './tally.js'
import { timed } from './timing.js'
import { fetchJson } from './workloads.js'

async function withStore(side, work, replicaOf) {
  const store = await (await import(`./${side}.js`)).openStore(replicaOf)
  try {
    const [milliseconds, tally] = await work(store)
    return { values: [milliseconds], tally }
  } finally {
    await store.close()
  }
}

async function timeWrite(store, write) {
  const [milliseconds] = await timed(write)
  return [milliseconds, await store.readAll(new Tally())]
}

/** What a store that holds the workload must give. */
export const expected = async (workload) => ({ tally: new Tally().addAll(await fetchJson(workload, 'json')) })

export const importAll = (side, workload) =>
  withStore(side, async (store) => {
    const input = await store.fetchInput(workload)
    return await timeWrite(store, () => store.importAll(input))
  })

export const firstSync = (side, workload) =>
  withStore(side, (store) => timeWrite(store, () => store.sync(workload)), workload)

export const appendInTurn = (side, workload) =>
  withStore(side, async (store) => {
    const events = await fetchJson(workload, 'json')
    return await timeWrite(store, async () => {
      for (const event of events) await store.append(event)
    })
  })

/** Each stream has one append in flight at all times. */
export const appendInFlight = (side, workload) =>
  withStore(side, async (store) => {
    const streams = Map.groupBy(await fetchJson(workload, 'json'), (event) => event.stream)
    const write = async (events) => {
      for (const event of events) await store.append(event)
    }
    return await timeWrite(store, () => Promise.all(Array.from(streams.values(), write)))
  })

export const readAll = (side) => withStore(side, (store) => timed(() => store.readAll(new Tally())))

export const loadEach = (side, workload) =>
  withStore(side, async (store) => {
    const streams = await fetchJson(workload, 'streams')
    return await timed(async () => {
      const tally = new Tally()
      for (const stream of streams) tally.addAll(await store.load(stream))
      return tally
    })
  })

export const exportAll = (side) =>
  withStore(side, async (store) => {
    const [milliseconds, exported] = await timed(() => store.exportAll())
    return [milliseconds, await store.readExport(exported, new Tally())]
  })

/** The bytes that the origin uses, as the browser counts them against its quota. */
export const usage = async () => ({ values: [(await navigator.storage.estimate()).usage] })
