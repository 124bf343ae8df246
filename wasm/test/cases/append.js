import { assert, headsOf, numbered, places, range, rejects, utf8 } from '../support.js'

export default {
  async 'an append reads back with all of its fields'({ open }) {
    const store = await open()
    const first = { type: 'Added', data: { sku: 'a' }, metadata: { by: 'me' }, schemaVersion: 3, time: 1234 }
    const result = await store.append('cart/1', [first, { type: 'Emptied' }], { expected: 0 })
    assert.deepInclude(result, { position: 2, pending: false, duplicate: false, heads: [result.head] })
    assert.equal(result.head.version, 2)

    const { events, head } = await store.load('cart/1')
    assert.deepEqual(head, result.head)
    assert.deepEqual(await store.head('cart/1'), result.head)
    const expected = { ...first, stream: 'cart/1', version: 1, position: 1, pending: false, id: `${result.id}:0` }
    assert.deepEqual({ ...events[0] }, expected)
    assert.deepEqual(JSON.parse(JSON.stringify(events[0])), expected)
    assert.deepEqual(structuredClone(events[0]), expected)
    assert.deepEqual(events[0].payload, utf8('{"sku":"a"}'))
    assert.deepEqual(events[0].rawMetadata, utf8('{"by":"me"}'))
    assert.deepInclude(events[1], { data: undefined, schemaVersion: 1, id: `${result.id}:1` })
    assert.lengthOf(events[1].payload, 0)
  },

  async 'each kind of expectation is checked'({ open }) {
    const store = await open()
    await rejects(store.append('a', numbered(1), { expected: 'exists' }), 'conflict', { actual: 0 })
    const { head } = await store.append('a', numbered(2), { expected: await store.head('a') })
    await rejects(store.append('a', numbered(1), { expected: 0 }), 'conflict', {
      stream: 'a',
      run: 0,
      expected: 0,
      actual: 2,
    })
    await rejects(store.append('a', numbered(1), { expected: { ...head, hash: '1' } }), 'conflict')
    await store.append('a', numbered(1), { expected: JSON.parse(JSON.stringify(head)) })
    await store.append('a', numbered(1), { expected: 3 })
    await store.append('a', numbered(1), { expected: 'exists' })
    assert.deepEqual(await headsOf(store), { a: 5 })
  },

  async 'appendMany lands whole or not at all'({ open }) {
    const store = await open()
    const runs = (expected) => [
      { stream: 'a', events: numbered(2) },
      { stream: 'b', events: numbered(1), expected },
    ]
    await rejects(store.appendMany(runs(7)), 'conflict', { stream: 'b', run: 1, expected: 7, actual: 0 })
    assert.deepEqual(await headsOf(store), {})
    const { heads } = await store.appendMany(runs(0))
    assert.deepEqual(heads, [await store.head('a'), await store.head('b')])
  },

  async 'an id makes an append safe to repeat'({ open }) {
    const store = await open()
    const first = await store.append('a', numbered(2), { id: 'once' })
    assert.deepEqual(await store.append('a', numbered(2), { id: 'once' }), { ...first, duplicate: true })
    await rejects(store.append('a', numbered(3), { id: 'once' }), 'invalid')
    assert.deepEqual(await headsOf(store), { a: 2 })
  },

  async 'appends that are not awaited land in call order, and fail alone'({ open }) {
    const store = await open()
    const appends = []
    for (const n of range(600)) {
      appends.push(store.append('a', numbered(1, n), { expected: n }))
      if (n === 300) appends.push(rejects(store.append('a', numbered(1), { expected: 0 }), 'conflict'))
      if (n % 100 === 0) await new Promise((resolve) => setTimeout(resolve))
    }
    await Promise.all(appends)
    assert.deepEqual(
      (await store.load('a')).events.map((event) => event.data.n),
      range(600),
    )
  },

  async 'an append takes its values as they were at the call'({ open }) {
    const store = await open()
    const [data, payload] = [{ n: 1 }, utf8('[1]')]
    const appended = store.append('a', [
      { type: 'A', data },
      { type: 'B', payload },
    ])
    data.n = 2
    payload.fill(0)
    await appended
    assert.deepEqual(
      (await store.load('a')).events.map((event) => event.data),
      [{ n: 1 }, [1]],
    )
  },

  async 'values that JSON would change are refused with their path'({ open }) {
    const store = await open()
    const cycle = { inner: {} }
    cycle.inner.outer = cycle
    const bad = [
      new Map(),
      new Set(),
      Number.NaN,
      Number.POSITIVE_INFINITY,
      new Uint8Array(1),
      new Date(),
      1n,
      () => {},
    ]
    const refused = [
      ...[...bad, Symbol('s'), undefined, '\ud800', new (class Point {})()].map((v) => [{ list: [1, v] }, '.list[1]']),
      [{ 'a b': { '\udc00': 1 } }, '["a b"]["\\udc00"]'],
      [new Array(2), '[0]'],
      [cycle, '.inner.outer'],
    ]
    for (const [data, path] of refused) {
      const error = await rejects(store.append('a', [{ type: 'A' }, { type: 'B', data }]), 'invalid')
      assert.include(error.message, `events[1].data${path} `)
    }
    const deep = range(100_000).reduce((inner) => [inner], [])
    await rejects(store.append('a', [{ type: 'A', metadata: deep }]), 'invalid')
    assert.deepEqual(await headsOf(store), {})

    const shared = Object.assign(Object.create(null), { zero: 0 })
    await store.append('a', [
      { type: 'A', data: { absent: undefined, twice: [shared, shared] } },
      { type: 'B', data: null },
    ])
    assert.deepEqual(
      (await store.load('a')).events.map((event) => event.data),
      [{ twice: [{ zero: 0 }, { zero: 0 }] }, null],
    )
  },

  async 'bad arguments and unknown options are refused by name'({ open }) {
    const store = await open()
    const one = numbered(1)
    const calls = [
      ['options.expectedVersion', () => store.append('a', one, { expectedVersion: 1 })],
      ['options.expected', () => store.append('a', one, { expected: -1 })],
      ['options.expected', () => store.append('a', one, { expected: null })],
      ['options.id', () => store.append('a', one, { id: '' })],
      ['options', () => store.append('a', one, 0)],
      ['stream', () => store.append('\ud800', one)],
      ['stream', () => store.load(1)],
      ['events', () => store.append('a', one[0])],
      ['events[0].type', () => store.append('a', [{ data: 1 }])],
      ['events[0].date', () => store.append('a', [{ type: 'A', date: 1 }])],
      ['events[0].data', () => store.append('a', [{ type: 'A', data: 1, payload: utf8('1') }])],
      ['events[0].payload', () => store.append('a', [{ type: 'A', payload: 'text' }])],
      ['runs[1].events', () => store.appendMany([{ stream: 'a', events: one }, { stream: 'b' }])],
      ['options.form', () => store.readStream('a', { form: 1 }).toArray()],
      ['options.limit', () => store.readAll({ limit: 0 }).next()],
      ['options.types', () => store.subscribeAll({ types: [] }).next()],
      ['options.streams', () => store.exportAll({ streams: [] }).getReader().read()],
      ['before', () => store.truncateStream('a')],
    ]
    for (const [path, call] of calls) assert.include((await rejects(call(), 'invalid')).message, `${path} `)
    await rejects(store.append('', one), 'invalid')
    await rejects(store.subscribeStream('').next(), 'invalid')
    assert.deepEqual(await headsOf(store), {})
  },

  async 'an event may be as large as the limit, and no larger'({ open }) {
    const store = await open()
    const payload = new Uint8Array(16 << 20).fill(0xff)
    await rejects(store.append('a', [{ type: 'A', payload, metadata: 1 }]), 'tooLarge')
    await rejects(
      store.append(
        'a',
        range(20).map(() => ({ type: 'A', payload })),
      ),
      'tooLarge',
    )
    await store.append('a', [{ type: 'A', payload }])
    const [event] = await store.readAll().toArray()
    assert.equal(event.payload.length, payload.length)
    assert.equal(event.payload.at(-1), 0xff)
  },

  async 'an aborted append has written nothing'({ open }) {
    const store = await open()
    const error = await rejects(store.append('a', numbered(1), { signal: AbortSignal.abort('why') }), 'canceled')
    assert.equal(error.cause, 'why')

    const controller = new AbortController()
    const late = store.append('b', numbered(1), { signal: controller.signal })
    controller.abort()
    const outcome = await late.then(
      () => ['b@1'],
      (error) => (error.code === 'canceled' ? [] : error),
    )
    assert.deepEqual(places(await store.readAll().toArray()), outcome)
  },

  async 'close lets called appends land, and refuses later calls'({ open }) {
    const store = await open()
    const appends = range(50).map((n) => store.append('a', numbered(1, n)))
    const closed = store.close()
    const late = rejects(store.append('a', numbered(1)), 'closed')
    await Promise.all([closed, store.close(), late])
    assert.equal((await Promise.all(appends)).at(-1).head.version, 50)
    await rejects(store.load('a'), 'closed')
    await rejects(store.readAll().toArray(), 'closed')
  },
}
