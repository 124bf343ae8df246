// What needs a server is in browsertests/js_sync_test.go.

import { liveConflicts, open as openStore } from '../../../dist/index.js'
import { assert, numbered, rejects } from '../support.js'

export default {
  async 'a plain store has verdicts at once, and no sync'({ open }) {
    const store = await open()
    await (await store.append('a', numbered(1))).verdict()
    await rejects(store.sync.status(), 'invalid')
    await rejects(store.sync.flush(), 'invalid')
    await store.destroy()
    await rejects(store.head('a'), 'closed')
  },

  async 'bad sync options are refused, and no secret is repeated'({ storage }) {
    const url = 'http://127.0.0.1/'
    const bad = [
      {},
      { url: 'file:///a' },
      { url: 'http://ann:secret@127.0.0.1/' },
      { url, token: 'secret\nline' },
      { url, token: 7 },
      { url, headers: { 'a b': 'secret' } },
      { url, scope: 'team' },
      { url, scope: ['team/'] },
      { url, scopes: [] },
    ]
    for (const sync of bad) {
      const error = await rejects(openStore('refused', { storage, sync: { ...sync, paused: true } }), 'invalid')
      assert.notInclude(error.message, 'secret')
    }
  },

  async 'a paused replica keeps its work, and close ends the waits for it'({ storage }) {
    const store = await openStore(`paused-${Math.random()}`, {
      storage,
      sync: { url: 'http://127.0.0.1/', paused: true },
    })
    try {
      const result = await store.append('a', numbered(2), { expected: 0 })
      assert.deepInclude((await store.load('a')).events[1], { version: 2, position: 0, pending: true })
      assert.deepInclude(await store.sync.status(), { state: 'offline', paused: true, pending: 1 })
      const conflicts = liveConflicts(store)
      assert.strictEqual(await conflicts.get(), await conflicts.get())
      const [, meanwhile] = await Promise.all([rejects(store.destroy(), 'unsent'), store.head('a')])
      assert.strictEqual(meanwhile.version, 2)
      await Promise.all([rejects(result.verdict(), 'closed'), rejects(store.sync.flush(), 'closed'), store.close()])
    } finally {
      await store.close()
    }
  },
}
