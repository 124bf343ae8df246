// The JavaScript jobs of the growth table. Each gives microseconds for one item, in the order of
// its rows in growth_browser.go.

import { defineEvents, eventType, handler, open, project, projectByStream } from '/dist/index.js'
import { catchUp, pausedReplica, readInto } from './ferrylog.js'
import { Tally } from './tally.js'
import { timed } from './timing.js'
import { fetchChunk, fetchJson } from './workloads.js'

const types = ['ItemAdded', 'ItemRemoved', 'QuantityChanged', 'NoteEdited', 'PriceQuoted']
const forEachType = (make) => Object.fromEntries(types.map((type) => [type, make()]))
const countEvents = defineEvents(forEachType(eventType)).fold({
  name: 'count',
  initial: 0,
  on: forEachType(() => (events) => events + 1),
})
const added = [{ type: 'ItemAdded', data: { sku: 'a', quantity: 1, note: 'leave with a neighbour '.repeat(4) } }]

function expect(got, want) {
  if (got !== want) throw new Error(`got ${got} items, want ${want}`)
}

const count = async (reading) => (await readInto(new Tally(), reading)).events

/** Times steps, each on a store that has just been opened. */
class Steps {
  values = []

  constructor(options) {
    this.options = options
  }

  async untimed(work) {
    const store = await open('bench', this.options)
    return await work(store).finally(() => store.close())
  }

  /** Work gives the number of items that it dealt with. */
  async each(items, work, per = items) {
    const [milliseconds, got] = await this.untimed((store) => timed(() => work(store)))
    expect(got, items)
    this.values.push((milliseconds * 1000) / per)
  }

  repeat(times, call) {
    return this.each(times, async (store) => {
      for (let i = 0; i < times; i++) await call(store, i)
      return times
    })
  }

  async import(workload, events) {
    const chunk = await fetchChunk(workload)
    await this.each(events, async (store) => (await store.importChunk(chunk, { atomicity: 'perStream' })).imported)
  }
}

async function caughtUp(store) {
  const tally = new Tally()
  for await (const notice of store.subscribeAll()) {
    if (notice.kind === 'caughtUp') return tally.events
    tally.addAll(notice.events)
  }
}

export async function reads(workload, events) {
  const steps = new Steps()
  await steps.import(workload, events)
  await steps.each(events, (store) => count(store.readAll({ backward: true })))
  await steps.each(1000, (store) => count(store.readAll({ path: 'team/a' })))
  await steps.each(events, caughtUp)
  await steps.each(events, (store) => project(store, countEvents).get())
  await steps.each(events, (store) => project(store, countEvents).get(), 1)
  await steps.each(events, async (store) => (await store.verify()).events)
  await steps.repeat(3, (store, i) => store.deleteStream(`team/a/${i}`))
  expect(await steps.untimed((store) => count(store.readAll({ path: 'team/a' }))), 700)
  return steps
}

export async function manyStreams(workload, events, streams) {
  const steps = new Steps()
  await steps.import(workload, events)
  await steps.each(streams, async (store) => (await store.listStreams().toArray()).length)
  await steps.each(streams, async (store) => (await projectByStream(store, countEvents).get()).size, events)
  return steps
}

export async function commands(workload, events) {
  const steps = new Steps()
  const chunk = await fetchChunk(workload)
  await steps.untimed((store) => store.importChunk(chunk))
  let seen
  let carts
  const decide = (state) => {
    seen = state
    return added
  }
  const handle = async (store, i) => {
    if (i === 0) carts = handler(store, countEvents, decide)
    await carts.handle('cart/0', {})
    return seen
  }
  await steps.each(events, (store) => handle(store, 0))
  await steps.repeat(50, async (store, i) => expect(await handle(store, i), events + 1 + i))
  return steps
}

export async function rebuild(workload, events) {
  const steps = new Steps(pausedReplica(workload, ['cart']))
  await steps.untimed(catchUp)
  await steps.untimed(async (store) => {
    const [milliseconds] = await timed(() => store.sync.setScope(['cart', 'team/a']).then(() => catchUp(store)))
    expect(await count(store.readAll()), events)
    steps.values.push((milliseconds * 1000) / events)
  })
  return steps
}

export async function outbox(workload, server) {
  const steps = new Steps(pausedReplica(server))
  const events = await fetchJson(workload, 'json')
  await steps.untimed(async (store) => {
    for (let i = 0; i < events.length; i += 500) {
      await Promise.all(
        events.slice(i, i + 500).map(({ stream, type, data }) => store.append(stream, [{ type, data }])),
      )
    }
  })
  const [milliseconds, store] = await timed(() => open('bench', steps.options))
  await store.close()
  steps.values.push(milliseconds * 1000)
  const calls = 50
  const streamOf = (i) => events[Math.floor((i * events.length) / 5 / calls)].stream
  await steps.repeat(calls, async (store, i) => expect((await store.load(streamOf(i))).events.length, 5))
  await steps.repeat(calls, (store, i) => store.append(streamOf(i), added))
  await steps.each(events.length + calls, async (store) => (await catchUp(store)).accepted)
  return steps
}

export async function largePayloads(events) {
  const steps = new Steps()
  const payloads = Array.from({ length: events }, () => new Uint8Array(1e6))
  for (const payload of payloads) {
    for (let at = 0; at < payload.length; at += 50_000) crypto.getRandomValues(payload.subarray(at, at + 50_000))
  }
  await steps.repeat(events, (store, i) => store.append('file/0', [{ type: 'Saved', payload: payloads[i] }]))
  const readBytes = async (store) => {
    let bytes = 0
    for await (const event of store.readAll()) bytes += event.payload.length
    return bytes
  }
  await steps.each(events * 1e6, readBytes, events)
  return steps
}

export async function singleAppends(streams) {
  const delays = []
  await new Steps().untimed(async (store) => {
    for (const stream of streams) {
      const start = performance.now()
      await store.append(stream, added)
      delays.push((performance.now() - start) * 1000)
    }
  })
  delays.sort((a, b) => a - b)
  return { values: [0.5, 0.99].map((share) => delays[Math.floor(share * delays.length)]) }
}
