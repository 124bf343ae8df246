package browsertests

import (
	"testing"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

func TestJSProjectionsAndHandlersOnReplicas(t *testing.T) {
	s := startSyncServer(t)
	inPage(t, openPackage(t, startBrowser(t, browser.Options{}), s.pageURL), `
		const { added, events, listFold, until } = await import('/wasm/test/lists.js')
		const connect = (name, paused) => open(name, { sync: { url: args[0], token: 'ann.0', paused } })
		const listsOf = (store) => handler(store, listFold(), (list, item) => {
			if (list.items.includes(item)) throw new RangeError(item)
			return added(item)
		})
		let [store, other] = [await connect('phone', false), await connect('desk', false)]
		await events.append(store, 'a', added('first'))
		await store.sync.flush()
		await other.sync.flush()
		await store.sync.pause()

		const fold = listFold()
		const offline = project(store, fold)
		for (const item of ['x', 'y']) {
			await listsOf(store).handle('a', item, { note: item })
			await offline.get()
		}
		await store.append('a', [{ type: 'Added', data: 'old' }], { expected: await store.head('a') })
		assert.deepEqual((await offline.get()).items, ['first', 'x', 'y', 'old'])
		assert.equal(fold.count.folded, 4)
		assert.deepEqual((await liveStream(store, 'a').get()).events.map((e) => e.pending), [false, true, true, true])
		await listsOf(other).handle('a', 'x')
		await other.sync.flush()
		await store.close()

		store = await connect('phone', false)
		const reopened = listFold()
		const live = project(store, reopened)
		const { value: conflicts } = await until(liveConflicts(store), ({ value }) => value?.length === 3)
		await store.sync.flush()
		assert.deepEqual((await live.get()).items, ['first', 'x'])
		assert.equal(reopened.count.folded, 1)
		assert.deepEqual(events.decodeRuns(conflicts[2].runs)[0].data, { item: 'old' })

		const lists = listsOf(store)
		assert.instanceOf(await lists.redecide(conflicts[0]).catch((error) => error), RangeError)
		await rejects(lists.redecide(conflicts[2]), 'invalid')
		await (await lists.redecide(conflicts[1])).verdict()
		await until(liveSyncStatus(store), ({ value }) => value?.conflicts === 2 && value.pending === 0)
		await until(project(other, listFold()), ({ value }) => value?.items.join() === 'first,x,y')

		await other.truncateStream('a', 3)
		await until(live, ({ value }) => value.items.join() === 'y')
		await store.sync.setScope(['b'])
		await until(live, ({ value }) => value.items.length === 0)
		await Promise.all([store.close(), other.close()])`, s.url)
}
