import { assert, numbered, padded, places, rejects } from '../support.js'

const next = async (subscription) => (await subscription.next()).value

export default {
  async 'a subscription catches up, follows, and resumes from a cursor'({ open }) {
    const store = await open()
    await store.append('a/1', numbered(2))
    await store.append('b', numbered(1))
    const subscription = store.subscribeAll({ path: 'a' })
    const stored = await next(subscription)
    assert.deepEqual(places(stored.events), ['a/1@1', 'a/1@2'])
    assert.equal((await next(subscription)).kind, 'caughtUp')
    await store.append('a/2', numbered(1))
    assert.deepEqual(places((await next(subscription)).events), ['a/2@1'])
    await store.truncateStream('a/1', 2)
    assert.deepInclude(await next(subscription), { kind: 'erasure', erasure: { stream: 'a/1', before: 2 } })

    assert.deepEqual(places((await next(store.subscribeAll({ after: stored.cursor }))).events), ['b@1', 'a/2@1'])
    await rejects((await open()).subscribeAll({ after: stored.cursor }).next(), 'historyChanged')
    await rejects(store.subscribeAll({ after: 'nonsense' }).next(), 'invalid')
  },

  async 'from now means from the call'({ open }) {
    const store = await open()
    await store.append('a', numbered(1))
    const subscription = store.subscribeStream('a', { fromNow: true })
    await Promise.all([store.append('a/1', numbered(1)), store.append('a', numbered(1))])
    assert.equal((await next(subscription)).kind, 'caughtUp')
    assert.deepEqual(places((await next(subscription)).events), ['a@2'])
  },

  async 'a slow subscriber holds up no one and misses nothing'({ open }) {
    const store = await open()
    const subscription = store.subscribeAll()
    for (let i = 0; i < 30; i++) await store.append('a', padded(500))
    let version = 0
    for await (const notice of subscription) {
      for (const event of notice.events ?? []) assert.equal(event.version, ++version)
      if (version === 15_000) break
    }
    assert.equal(version, 15_000)
  },

  async 'an abort or a close ends a waiting subscription quietly'({ open }) {
    const store = await open()
    const controller = new AbortController()
    const subscriptions = [store.subscribeAll({ signal: controller.signal }), store.subscribeAll()]
    await Promise.all(subscriptions.map(next))
    const [aborted, closed] = subscriptions.map((subscription) => subscription.next())
    controller.abort()
    assert.isTrue((await aborted).done)
    assert.isTrue((await store.subscribeAll({ signal: controller.signal }).next()).done)
    await store.close()
    assert.isTrue((await closed).done)
    await rejects(store.subscribeAll().next(), 'closed')
  },
}
