import { assert, bytesOf, numbered, places, rejects } from '../support.js'

export default {
  async 'erasures hold, and can be applied again to an older copy'({ open }) {
    const [store, restored] = await Promise.all([open(), open()])
    await store.appendMany(['cut', 'gone', 'kept'].map((stream) => ({ stream, events: numbered(2) })))
    await restored.importChunk(store.exportAll())
    await store.truncateStream('cut', 2)
    await store.deleteStream('gone')
    await rejects(store.append('gone', numbered(1)), 'deleted', { stream: 'gone' })
    assert.deepInclude(await store.stream('cut'), { first: 2, version: 2 })

    const erasures = await store.erasures().toArray()
    assert.deepEqual(erasures, [
      { stream: 'cut', before: 2 },
      { stream: 'gone', before: 3, deleted: true },
    ])
    assert.lengthOf(await store.erasures({ path: 'gone' }).toArray(), 1)
    await restored.erase(JSON.parse(JSON.stringify(erasures)))
    assert.deepEqual(places(await restored.readAll().toArray()), ['cut@2', 'kept@1', 'kept@2'])
    assert.deepEqual(await bytesOf(restored.exportAll()), await bytesOf(store.exportAll()))
    assert.deepInclude(await store.verify(), { events: 3, problems: [] })
  },

  async 'a mark in a chunk erases only on request'({ open }) {
    const [source, target] = await Promise.all([open(), open()])
    await source.append('a', numbered(3))
    await target.importChunk(await source.exportStream('a'))
    await source.truncateStream('a', 3)
    const chunk = await source.exportStream('a')
    await target.importChunk(chunk, { skipPresent: true })
    assert.lengthOf((await target.load('a')).events, 3)
    await target.importChunk(chunk, { skipPresent: true, applyErasures: true })
    assert.deepEqual(places((await target.load('a')).events), ['a@3'])
  },
}
