import {
  defineEvents,
  eventType,
  handler,
  liveStream,
  open as openNamed,
  project,
  projectByStream,
} from '../../../dist/index.js'
import { added, events, listFold, until } from '../lists.js'
import { assert, range, rejects } from '../support.js'

const throwsInvalid = (make) => rejects((async () => make())(), 'invalid')
const addNext = (list) => added(list.items.length)

/** Only IndexedDB can be opened twice. In memory, another fold object at least gets a runner of its own. */
async function withSecondTab(store, storage, use) {
  if (storage === 'memory') return await use(store)
  const tab = await openNamed(store.name)
  try {
    await use(tab)
  } finally {
    await tab.close()
  }
}

export default {
  async 'upcasters apply to reads and projections'({ open }) {
    const store = await open()
    await store.append('a', [{ type: 'Added', data: 'old' }])
    await events.append(store, 'a', added('new'))
    const read = []
    for await (const { data, schemaVersion } of events.read(store.readStream('a')))
      read.push([data.item, schemaVersion])
    assert.deepEqual(read, [
      ['old', 2],
      ['new', 2],
    ])
    assert.deepEqual(await project(store, listFold()).get(), { items: ['old', 'new'] })
    const stream = await liveStream(store, 'a', events).get()
    assert.deepEqual(
      stream.events.map((event) => event.data.item),
      ['old', 'new'],
    )
    assert.deepEqual(stream.head, await store.head('a'))
  },

  async 'mistakes in declarations and sources are refused'({ open }) {
    const store = await open()
    const keep = (state) => state
    await rejects(events.append(store, 'a', [{ type: 'toString' }]), 'invalid')
    await throwsInvalid(() => events.fold({ name: 'f', initial: 0, on: { Added: keep } }))
    await throwsInvalid(() => events.fold({ name: 'f', initial: 0, on: { Added: keep, Cleared: keep, Other: keep } }))
    await throwsInvalid(() => events.fold({ name: 'f', initial: new Map(), on: { Added: keep, Cleared: keep } }))
    for (const source of [{ stream: '' }, { stream: undefined }, { streams: 'a' }, 'a']) {
      await throwsInvalid(() => project(store, listFold(), source))
    }
    await rejects(project(store, listFold(), { path: 'a/' }).get(), 'invalid')
  },

  async 'a state that JSON would change is refused'({ open }) {
    const store = await open()
    await events.append(store, 'a', added('x'))
    for (const state of [undefined, { at: new Date() }, [Number.NaN]]) {
      const fold = events.fold({ name: 'f', initial: 0, on: { Added: () => state, Cleared: () => 0 } })
      await rejects(project(store, fold).get(), 'invalid')
    }
  },

  async 'a value shows each awaited append, and never changes once given out'({ open }) {
    const store = await open()
    const live = project(store, listFold(), { path: 'team' })
    const values = [await live.get()]
    for (const stream of ['team/a', 'teammate', 'team/b']) {
      await events.append(store, stream, added(stream))
      values.push(await live.get())
    }
    assert.deepEqual(
      values.map((list) => list.items),
      [[], ['team/a'], ['team/a'], ['team/a', 'team/b']],
    )
    assert.strictEqual(values[1], values[2])
  },

  async 'unchanged parts keep their identity, and any key is data'({ open }) {
    const store = await open()
    const on = { Added: (state, { data }) => ({ ...state, [data.item]: { n: 1 } }), Cleared: () => ({}) }
    const live = project(store, events.fold({ name: 'f', initial: {}, on }))
    await events.append(store, 'a', added('x', '__proto__'))
    const before = await live.get()
    await events.append(store, 'a', added('y'))
    const after = await live.get()
    assert.deepEqual(Object.keys(after), ['x', '__proto__', 'y'])
    assert.strictEqual(after.x, before.x)
  },

  async 'a keyed projection is in order, drops nulls and leaves earlier maps alone'({ open }) {
    const store = await open()
    const ids = range(2000).map((n) => `é/${(n * 7919) % 2000}`)
    await store.appendMany(ids.map((stream) => ({ stream, events: events.encode(added(stream)) })))
    const live = projectByStream(store, listFold(), { path: 'é' })
    const before = await live.get()
    const [gone, kept] = [ids.toSorted().slice(0, 700), ids.toSorted().slice(700)]
    await store.appendMany(gone.map((stream) => ({ stream, events: events.encode([{ type: 'Cleared' }]) })))
    const after = await live.get()
    assert.deepEqual([...before.keys()], ids.toSorted())
    assert.deepEqual([...after.keys()], kept)
    assert.deepEqual([before.size, after.size, after.has(gone[0])], [2000, 1300, false])
    for (const id of kept) assert.strictEqual(after.get(id), before.get(id))
  },

  async 'reopening folds only the events since the checkpoint'({ open, storage }) {
    const store = await open()
    await store.appendMany(range(1500).map((n) => ({ stream: `s/${n % 3}`, events: events.encode(added(n)) })))
    const first = projectByStream(store, listFold())
    await first.get()
    // A timer saves a checkpoint of this many events at once, and a read waits behind that.
    await new Promise((resolve) => setTimeout(resolve, 5))
    await first.get()
    await events.append(store, 's/0', added('late'))
    await withSecondTab(store, storage, async (tab) => {
      const [same, newer] = [listFold(), listFold(2)]
      assert.deepEqual([...(await projectByStream(tab, same).get())], [...(await projectByStream(tab, newer).get())])
      assert.deepEqual([same.count.folded, newer.count.folded], [1, 1501])
    })
  },

  async 'subscribers follow other tabs, and erasures'({ open, storage }) {
    const store = await open()
    const live = project(store, listFold())
    assert.equal(live.current.status, 'loading')
    await until(live, ({ status }) => status === 'ready')
    await withSecondTab(store, storage, async (tab) => {
      const arrived = until(live, ({ value }) => value.items.length === 2)
      await events.append(tab, 'a', added('secret', 'kept'))
      await arrived
      const erased = until(live, ({ value }) => value.items.length === 1)
      await tab.truncateStream('a', 2)
      assert.deepEqual((await erased).value.items, ['kept'])
    })
  },

  async 'an event newer than the code stops the projection, and is not skipped'({ open }) {
    for (const newer of [{ type: 'Added', schemaVersion: 3 }, { type: 'Renamed' }]) {
      const store = await open()
      await store.append('a', events.encode(added(...range(1200))))
      await store.append('b', [newer, ...events.encode(added('after'))])
      const live = project(store, listFold())
      await rejects(live.get(), 'upgrade', { stream: 'b' })
      assert.equal((await until(live, ({ error }) => error)).error.code, 'upgrade')

      const same = (data) => data
      const upgraded = defineEvents({ ...events.types, Added: eventType(same, same), Renamed: eventType() })
      const count = (n) => (n.items?.length ?? n) + 1
      const fold = upgraded.fold({ name: 'list', initial: 0, on: { Added: count, Cleared: count, Renamed: count } })
      assert.equal(await project(store, fold).get(), 1202)
      await store.deleteStream('b')
      assert.lengthOf((await live.get()).items, 1200)
    }
  },

  async 'handle decides on the current state, and passes refusals on'({ open }) {
    const store = await open()
    const lists = handler(store, listFold(), (list, item) => {
      if (list.items.includes(item)) throw new RangeError(item)
      list.items.push('scribbled by the decider')
      return item === null ? [] : added(item)
    })
    const { head } = await lists.handle('a', 'x')
    assert.instanceOf(await lists.handle('a', 'x').catch((error) => error), RangeError)
    assert.deepEqual((await lists.handle('a', null)).head, head)
    await lists.handle('a', 'scribbled by the decider')
    await rejects(lists.handle('a', new Set()), 'invalid')
    await rejects(lists.handle('', 'x'), 'invalid')
    await rejects(lists.handle('a', 'y', { signal: AbortSignal.abort() }), 'canceled')
  },

  async 'contending handlers lose no update'({ open, storage }) {
    const store = await open()
    await withSecondTab(store, storage, async (tab) => {
      const handlers = [store, tab].map((each) => handler(each, listFold(), addNext))
      await Promise.all(range(200).map((n) => handlers[n % 2].handle('a', {})))
    })
    assert.deepEqual((await project(store, listFold()).get()).items, range(200))
  },

  async 'handle starts from a snapshot'({ open }) {
    const store = await open()
    await events.append(store, 'a', added(...range(300)))
    await handler(store, listFold(), addNext).handle('a', {})
    const fold = listFold()
    assert.equal((await handler(store, fold, addNext).handle('a', {})).head.version, 302)
    assert.equal(fold.count.folded, 1)
  },
}
