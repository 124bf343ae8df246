import { assert, bytesOf, headsOf, numbered, padded, places, range, rejects } from '../support.js'

const text = (bytes) => new TextDecoder().decode(bytes)
const under = (prefix) => (origin) => `${prefix}/${text(origin)}`

function streamOf(bytes, pieceSize) {
  let at = 0
  return new ReadableStream({
    pull(controller) {
      if (at >= bytes.length) return controller.close()
      controller.enqueue(new Uint8Array())
      controller.enqueue(bytes.subarray(at, at + pieceSize))
      at += pieceSize
    },
  })
}

export default {
  async 'every kind of input gives the same events'({ open }) {
    const store = await open()
    await store.append('a', [...numbered(3), ...padded(4000)])
    const chunk = await store.exportStream('a')
    const offset = new Uint8Array(chunk.length + 2)
    offset.set(chunk, 1)
    const inputs = [chunk, offset.subarray(1, -1), chunk.buffer, new Blob([chunk]), streamOf(chunk, 9973)]
    for (const [i, input] of inputs.entries()) {
      const report = await store.importChunk(input, { route: under(i) })
      const streams = [{ stream: `${i}/a`, outcome: 'complete', version: 4003 }]
      assert.deepEqual(report, { sealed: true, complete: true, imported: 4003, skipped: 0, streams })
      assert.deepEqual(await store.head(`${i}/a`), await store.head('a'))
    }
    assert.isAbove(chunk.length, 0, 'the input was detached')
    await rejects(store.importChunk('text'), 'invalid')
    await rejects(store.importChunk(chunk, { atomicity: 'some' }), 'invalid')
  },

  async 'exports pick streams, paths and versions'({ open }) {
    const store = await open()
    for (const stream of ['p/b', 'p/a', 'q', 'p/b']) await store.append(stream, numbered(1))
    const exported = async (chunk) => {
      const target = await open()
      await target.importChunk(chunk)
      return places(await target.readAll().toArray())
    }
    assert.deepEqual(await exported(store.exportAll({ path: 'p' })), ['p/b@1', 'p/a@1', 'p/b@2'])
    assert.deepEqual(await exported(store.exportAll({ path: 'p', byStream: true })), ['p/a@1', 'p/b@1', 'p/b@2'])
    assert.deepEqual(await exported(store.exportAll({ streams: ['q'] })), ['q@1'])
    const late = await store.exportStream('p/b', { from: 2 })
    await rejects(exported(late), 'aborted', { stream: 'p/b', reason: 'mismatch', expected: 1, actual: 2 })
  },

  async 'a large chunk streams across with progress and a whole report'({ open }) {
    const [source, target] = await Promise.all([open(), open()])
    await source.appendMany(range(5000).map((n) => ({ stream: `s/${n}`, events: padded(3) })))
    const [written, read] = [[], []]
    const chunk = source.exportAll({ onProgress: (progress) => written.push(progress) })
    const options = { atomicity: 'perStream', route: async (origin) => text(origin), onProgress: (p) => read.push(p) }
    const report = await target.importChunk(chunk, options)
    assert.deepEqual(
      report.streams.map((stream) => stream.stream),
      range(5000).map((n) => `s/${n}`),
    )
    for (const steps of [written, read]) {
      assert.isAbove(steps.length, 1)
      assert.equal(steps.at(-1).events, 15_000)
    }
    const digest = async (store) => text(await bytesOf(store.exportAll()))
    assert.isTrue((await digest(source)) === (await digest(target)))
    assert.deepInclude(await target.importChunk(source.exportAll(), { skipPresent: true }), {
      imported: 0,
      skipped: 15_000,
    })
  },

  async 'an export goes no faster than it is read'({ open }) {
    const store = await open()
    await store.append('a', padded(40_000))
    let exported = 0
    const reader = store.exportAll({ onProgress: (progress) => (exported = progress.events) }).getReader()
    await reader.read()
    await store.verify()
    assert.isBelow(exported, 30_000)
    await reader.cancel()
  },

  async 'two origins on one target conflict'({ open }) {
    const store = await open()
    await store.appendMany(['a', 'b'].map((stream) => ({ stream, events: numbered(2) })))
    await rejects(store.importChunk(store.exportAll(), { route: () => 'same' }), 'conflict', { stream: 'same' })
    assert.deepEqual(await headsOf(store), { a: 2, b: 2 })
  },

  async 'a failing route, input or listener lands nothing and is the cause'({ open }) {
    const store = await open()
    await store.append('a', padded(12_000))
    const chunk = await store.exportStream('a')
    const cause = new Error('from the app')
    const fail = () => {
      throw cause
    }
    await rejects(store.importChunk(chunk, { route: fail }), 'invalid', { cause })
    await rejects(store.importChunk(chunk, { route: () => 7 }), 'invalid')
    await rejects(store.importChunk(chunk, { route: () => '' }), 'invalid')
    await rejects(store.importChunk(new ReadableStream({ pull: fail })), 'unavailable', { cause })
    await rejects(store.importChunk(chunk, { route: under('x'), onProgress: fail }), 'canceled', { cause })
    assert.deepEqual(await headsOf(store), { a: 12_000 })
  },

  async 'an import that waits for input can be aborted, and releases the input'({ open }) {
    const store = await open()
    const controller = new AbortController()
    let released = false
    const source = { pull: () => controller.abort(), cancel: () => (released = true) }
    const stalled = new ReadableStream(source, { highWaterMark: 0 })
    await rejects(store.importChunk(stalled, { signal: controller.signal }), 'canceled')
    assert.isTrue(released)

    const cut = rejects(store.importChunk(new ReadableStream()), 'closed')
    await store.close()
    await cut
  },
}
