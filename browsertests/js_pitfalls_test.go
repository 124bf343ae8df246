package browsertests

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/storage"
	"github.com/chromedp/chromedp"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

// hearAll reads the global subscription until it has had that many more events, and gives their places.
const hearAll = `async (count) => {
	const events = []
	while (events.length < count) events.push(...((await subscription.next()).value.events ?? []))
	return places(events).join()
}`

const subscribe = `
	globalThis.store = await open('shared')
	globalThis.subscription = store.subscribeAll({ fromNow: true })
	assert.equal((await subscription.next()).value.kind, 'caughtUp')`

func expectToHear(t *testing.T, tab *browser.Tab, places ...string) {
	t.Helper()
	if got, want := eval[string](t, tab, hearAll, len(places)), strings.Join(places, ","); got != want {
		t.Errorf("the subscriber got %s, not %s", got, want)
	}
}

func TestJSSubscriberCatchesUpWithoutBroadcasts(t *testing.T) {
	origin, b := serve(t, siteWithWorkers(t)).URL, startBrowser(t, browser.Options{})
	reader, writer := openPackage(t, b, origin), openPackage(t, b, origin)
	inPage(t, reader, subscribe)
	useWorker(t, writer, "mute.js")
	inPage(t, writer, `await (await open('shared')).append('a', numbered(2))`)
	expectToHear(t, reader, "a@1", "a@2")
}

// Chromium caches no page that holds a Web Lock, and drops one that gets a broadcast. So this takes
// plain HTTP, and a writer whose broadcasts get lost.
func TestJSPageReturnsFromTheBackForwardCache(t *testing.T) {
	origin := strings.Replace(serve(t, siteWithWorkers(t)).URL, "127.0.0.1", plainHost, 1)
	b := startPlainBrowser(t)
	writer := openPackage(t, b, origin)
	useWorker(t, writer, "mute.js")
	inPage(t, writer, `globalThis.store = await open('shared')`)
	reader := openPackage(t, b, origin)
	inPage(t, reader, subscribe+`
		await store.append('a', numbered(1))
		addEventListener('pageshow', (event) => { globalThis.cached = event.persisted })`)
	expectToHear(t, reader, "a@1")

	must(t, reader.Navigate(origin+"/?away"))
	inPage(t, writer, `await store.append('a', numbered(2), { expected: 1 })`)
	inPage(t, reader, `setTimeout(() => history.back())`)
	// The page cannot be asked while it changes.
	for back := false; !back; {
		_ = reader.Eval(&back, `() => location.search === ''`)
	}
	inPage(t, reader, `
		assert.isTrue(globalThis.cached, JSON.stringify(performance.getEntriesByType('navigation')[0].notRestoredReasons))
		await rejects(store.append('a', numbered(1), { expected: 1 }), 'conflict', { actual: 3 })
		await store.append('a', numbered(1))`)
	expectToHear(t, reader, "a@2", "a@3", "a@4")
}

func TestJSTwoTabsSyncWithoutWebLocks(t *testing.T) {
	s, b := startSyncServer(t), startPlainBrowser(t)
	origin := strings.Replace(s.pageURL, "127.0.0.1", plainHost, 1)
	tabs := []*browser.Tab{syncPage(t, b, origin, s.url), syncPage(t, b, origin, s.url)}
	for _, tab := range tabs {
		inPage(t, tab, `assert.isUndefined(navigator.locks); await connect({ token: 'ann.0' })`)
	}
	for i, tab := range tabs {
		inPage(t, tab, `globalThis.written = (async () => {
			for (const n of range(20, args[0] * 20)) await store.append('s', numbered(1, n))
		})()`, i)
	}
	for _, tab := range tabs {
		inPage(t, tab, `await written; await store.sync.flush()`)
	}
	s.expectVersion(t, "s", 40)
	inPage(t, tabs[0], `
		assert.sameMembers((await store.load('s')).events.map((event) => !event.pending && event.data.n), range(40))
		await store.verify()`)
}

func TestJSReplicaAfterSiteDataIsCleared(t *testing.T) {
	s := startSyncServer(t)
	tab := s.page(t, startBrowser(t, browser.Options{}))
	inPage(t, tab, `
		await connect({ token: 'ann.0' })
		await (await store.append('s', numbered(2))).verdict()
		for await (const notice of store.subscribeAll()) if (notice.kind === 'caughtUp') { globalThis.cursor = notice.cursor; break }
		globalThis.ended = rejects(store.subscribeAll().toArray(), 'storeReplaced')`)
	_, err := chromedp.Call(tab.Context(), storage.ClearDataForOrigin, storage.ClearDataForOriginParams{Origin: s.pageURL, StorageTypes: "all"})
	must(t, err)
	s.append(t, "s")
	inPage(t, tab, `
		await ended
		await rejects(store.append('s', numbered(1)), 'storeReplaced')
		await rejects(store.load('s'), 'storeReplaced')
		await rejects(store.sync.flush(), 'storeReplaced')
		await store.close()

		await connect({ token: 'ann.0' })
		await store.sync.flush()
		assert.deepEqual(places(await store.readAll().toArray()), ['s@1', 's@2', 's@3'])
		await rejects(store.subscribeAll({ after: cursor }).toArray(), 'historyChanged')
		await (await store.append('s', numbered(1), { expected: await store.head('s') })).verdict()`)
	s.expectVersion(t, "s", 4)
}
