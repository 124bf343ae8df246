import { assert, numbered, padded, places, range, rejects, utf8 } from '../support.js'

export default {
  async 'reads take bounds, directions and filters'({ open }) {
    const store = await open()
    for (const stream of ['t/a', 't/ab', 't/a/1', 't/a']) await store.append(stream, [{ type: `In ${stream}` }])
    const all = async (options) => places(await store.readAll(options).toArray())
    assert.deepEqual(await all(), ['t/a@1', 't/ab@1', 't/a/1@1', 't/a@2'])
    assert.deepEqual(await all({ path: 't/a', after: 1 }), ['t/a/1@1', 't/a@2'])
    assert.deepEqual(await all({ before: 4, backward: true, limit: 2 }), ['t/a/1@1', 't/ab@1'])
    assert.deepEqual(await all({ types: ['In t/ab'] }), ['t/ab@1'])
    const one = async (options) => places(await store.readStream('t/a', options).toArray())
    assert.deepEqual(await one({ from: 2 }), ['t/a@2'])
    assert.deepEqual(await one({ backward: true }), ['t/a@2', 't/a@1'])
    assert.deepEqual(await one({ limit: 1, from: undefined }), ['t/a@1'])
    assert.deepEqual(await store.load('none'), { events: [], head: { version: 0, hash: '0' } })
  },

  async 'streams are listed in order, over many pages'({ open }) {
    const store = await open()
    const ids = range(2500, 1000).map((n) => `s/${n}`)
    await store.appendMany([...ids, 'other'].map((stream) => ({ stream, events: numbered(1) })).reverse())
    const listed = async (options) => (await store.listStreams(options).toArray()).map((info) => info.stream)
    assert.deepEqual(await listed({ path: 's' }), ids)
    assert.deepEqual(await listed({ after: 's/1000', limit: 2 }), ['s/1001', 's/1002'])
    const info = { stream: 'other', version: 1, head: await store.head('other'), pending: 0, first: 1, deleted: false }
    assert.deepEqual((await store.listStreams().next()).value, info)
    assert.deepEqual(await store.stream('other'), info)
  },

  async 'text outside ASCII keeps every character'({ open }) {
    const store = await open()
    const texts = ['a', '\ufeffa', '\u00e9', 'e\u0301', '注文/1', '😀', 'b', `\ufeff${'long '.repeat(20)}`, '__proto__']
    await store.appendMany(
      texts.map((text) => ({ stream: text, events: [{ type: text, data: text, metadata: [text] }] })),
    )
    const events = await store.readAll().toArray()
    assert.deepEqual(
      events.map(({ stream, type, data, metadata }) => [stream, type, data, metadata[0]]),
      texts.map((text) => [text, text, text, text]),
    )
    assert.deepEqual(
      events.map((event) => event.payload),
      texts.map((text) => utf8(JSON.stringify(text))),
    )
    assert.sameMembers(
      (await store.listStreams().toArray()).map((info) => info.stream),
      texts,
    )
  },

  async 'payloads that are JSON only together are not JSON'({ open }) {
    const store = await open()
    const parsed = (text) => {
      try {
        return JSON.parse(text)
      } catch {}
    }
    const lists = [
      ['{"a":[{}', '{}]}', '{},{}'],
      ['{"a":"}', '{"}', '{},{}'],
      ['{"a":{}', '{}}', '{},{}'],
      ['{"long enough for a word":[{}', '{}]}', '{},{}'],
      ['{"a":1}', '{"b":2},{"c":3}', '{"d":"é"}'],
      ['{"a":[1]}', '7', '{"é":"[{"}', '{"a":[{}]}', '{\n}', '{"__proto__":{"b":[]}}'],
    ]
    for (const [i, texts] of lists.entries()) {
      await store.append(
        `list/${i}`,
        texts.map((text) => ({ type: 'Raw', payload: utf8(text) })),
      )
      const { events } = await store.load(`list/${i}`)
      assert.deepEqual(
        events.map(({ data, payload }) => [data, payload]),
        texts.map((text) => [parsed(text), utf8(text)]),
      )
    }
  },

  async 'bytes that are not JSON break no read'({ open }) {
    const store = await open()
    const odd = [
      Uint8Array.of(0x22, 0xff, 0x22),
      Uint8Array.of(0xc3),
      Uint8Array.of(0xa9, 0x31),
      utf8('[1,'),
      utf8('2]'),
    ]
    const raw = odd.map((bytes) => ({ type: 'Raw', payload: bytes, rawMetadata: bytes }))
    await store.append('a', [...raw, { type: 'Json', payload: utf8(' {"n": 1} ') }])
    const events = await store.readStream('a').toArray()
    assert.deepEqual(events.pop().data, { n: 1 })
    assert.deepEqual(
      events
        .map((event) => ({ ...event }))
        .map(({ data, metadata, payload, rawMetadata }) => [data, metadata, payload, rawMetadata]),
      odd.map((bytes) => [undefined, undefined, bytes, bytes]),
    )
  },

  async 'events of a long read or export keep their names and bytes, while its memory is used again'({ open }) {
    const [store, copy] = [await open(), await open()]
    const written = range(2400).map((n) => ({
      stream: `s${((n * n) % 7) % 3}`,
      type: `T${((n * n) % 11) % 3}`,
      text: `{"n":"${String(n).padEnd(n % 400 === 0 ? 3999 : 4000)}${n % 400 === 0 ? 'é' : ' '}"}`,
    }))
    await store.appendMany(
      written.map(({ stream, type, text }) => ({ stream, events: [{ type, payload: utf8(text) }] })),
    )
    await copy.importChunk(store.exportAll())
    for (const source of [store, copy]) {
      const events = await source.readAll().toArray()
      assert.deepEqual(
        events.map(({ stream, type, payload }) => ({ stream, type, text: new TextDecoder().decode(payload) })),
        written,
      )
    }
  },

  async 'long reads come whole, however they are taken'({ open }) {
    const store = await open()
    const count = 12_000
    await store.append('a', padded(count))
    const numbers = (events) => events.map((event) => event.data.n)
    const looped = []
    for await (const event of store.readAll()) looped.push(event)
    assert.deepEqual(numbers(looped), range(count))
    assert.deepEqual(numbers((await store.load('a')).events), range(count))

    const reading = store.readStream('a')
    const atOnce = await Promise.all(range(2000).map(() => reading.next()))
    assert.deepEqual(numbers([...atOnce.map((step) => step.value), ...(await reading.toArray())]), range(count))
    assert.isTrue((await reading.next()).done)
  },

  async 'a read is lazy, and can be left or aborted'({ open }) {
    const store = await open()
    await store.append('a', padded(30_000))
    const left = store.readAll()
    for await (const _ of left) break
    assert.isTrue((await left.next()).done)

    const controller = new AbortController()
    const aborted = store.readAll({ signal: controller.signal })
    await aborted.next()
    controller.abort()
    await rejects(aborted.next(), 'canceled')

    // Only a read that had not fetched everything can notice the erasure.
    const stalled = store.readStream('a')
    await stalled.next()
    await store.verify()
    await store.deleteStream('a')
    await rejects(stalled.toArray(), 'interrupted')
  },

  async 'a read that close cuts short says so'({ open }) {
    const store = await open()
    await store.append('a', padded(30_000))
    const reading = store.readAll()
    await reading.next()
    await store.close()
    await rejects(reading.toArray(), 'closed')
  },
}
