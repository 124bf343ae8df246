package browsertests

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/ferrylog/ferrylog/browsertests/browser"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/server"
)

// syncServer is the real handler on another origin than the page's. A request signs in as NAME with
// the token, the X-User header or the cookie "NAME.GENERATION". Only ann may erase.
type syncServer struct {
	url, pageURL string
	store        *core.Store
	generation   atomic.Int32
	down         atomic.Bool
}

func startSyncServer(t *testing.T) *syncServer {
	return startSyncServerFor(t, packageSite(t), server.Options{})
}

func startSyncServerFor(t *testing.T, site browser.Site, options server.Options) *syncServer {
	s := &syncServer{pageURL: serve(t, site).URL, store: memstore.Open()}
	t.Cleanup(func() { must(t, s.store.Close()) })
	options.AllowOrigins = []string{s.pageURL, strings.Replace(s.pageURL, "127.0.0.1", plainHost, 1)}
	handler, err := server.New(s.store, s.authorize, &options)
	must(t, err)
	s.url = serve(t, browser.Site{Handlers: map[string]http.Handler{
		"/events/": http.StripPrefix("/events", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if s.down.Load() {
				panic(http.ErrAbortHandler)
			}
			handler.ServeHTTP(w, r)
		})),
	}}).URL + "/events"
	t.Cleanup(func() { must(t, handler.Close()) })
	return s
}

func (s *syncServer) authorize(r *http.Request) (server.Grant, error) {
	credentials := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + r.Header.Get("X-User")
	if cookie, err := r.Cookie("user"); err == nil {
		credentials += cookie.Value
	}
	name, generation, _ := strings.Cut(credentials, ".")
	if generation != string('0'+s.generation.Load()) {
		return server.Grant{}, core.ErrUnauthenticated
	}
	grant := server.Grant{Subject: name, Read: core.Scope{""}, Write: core.Scope{""}}
	if name == "ann" {
		grant.Admin = grant.Read
	}
	return grant, nil
}

// syncPage opens a tab with the globals url, connect(options), which sets store, and until(test), which
// waits for a status of that store.
func syncPage(t *testing.T, b *browser.Browser, pageURL, url string) *browser.Tab {
	tab := openPackage(t, b, pageURL)
	inPage(t, tab, `
		globalThis.url = args[0]
		globalThis.connect = async (sync) => { globalThis.store = await open('app', { sync: { url, ...sync } }) }
		globalThis.until = async (test) => {
			for await (const status of store.sync.watchStatus()) if (test(status)) return status
		}`, url)
	return tab
}

func (s *syncServer) page(t *testing.T, b *browser.Browser) *browser.Tab {
	return syncPage(t, b, s.pageURL, s.url)
}

func (s *syncServer) append(t *testing.T, stream string) {
	t.Helper()
	_, err := s.store.Append(t.Context(), stream, []core.NewEvent{{Type: "FromGo"}}, nil)
	must(t, err)
}

func (s *syncServer) expectVersion(t *testing.T, stream string, version uint64) {
	t.Helper()
	if head, err := s.store.Head(t.Context(), stream); err != nil || head.Version != version {
		t.Fatalf("on the server, %q is at version %d, not %d (%v)", stream, head.Version, version, err)
	}
}

func TestJSSyncOfflineEditsConflictAndSurviveARestart(t *testing.T) {
	s := startSyncServer(t)
	s.append(t, "card")
	laptop, phone := startBrowser(t, browser.Options{}), startBrowser(t, browser.Options{})
	ann, bob := s.page(t, laptop), s.page(t, phone)
	inPage(t, ann, `await connect({ token: 'ann.0' }); await store.sync.flush()`)
	inPage(t, bob, `await connect({ token: 'bob.0' }); await store.sync.flush()`)

	s.down.Store(true)
	const edit = `
		for (const title of args) {
			const expected = await store.head('card')
			globalThis.result = await store.append('card', [{ type: 'Renamed', data: { title } }], { expected, note: { title } })
		}
		assert.isTrue(result.pending)
		await rejects(store.append('card', numbered(1), { expected: 1 }), 'invalid')
		const status = await until((status) => status.state === 'offline')
		assert.deepInclude(status, { pending: args.length, conflicts: 0 })
		assert.equal(status.error.code, 'unavailable')
		await rejects(store.sync.flush({ signal: AbortSignal.timeout(20) }), 'canceled')`
	inPage(t, ann, edit, "ann")
	inPage(t, bob, edit, "bob 1", "bob 2", "bob 3")
	bobsAppend := eval[string](t, bob, `() => result.id`)
	must(t, phone.Restart())

	s.down.Store(false)
	inPage(t, ann, `dispatchEvent(new Event('online')); await result.verdict()`)
	bob = s.page(t, phone)
	inPage(t, bob, `
		await connect({ token: 'bob.0', paused: true })
		assert.deepEqual((await store.load('card')).events.map((event) => event.pending), [false, true, true, true])
		const lists = store.sync.watchConflicts()
		assert.isEmpty((await lists.next()).value)
		await store.sync.resume()
		assert.deepEqual(await store.sync.flush(), { accepted: 0, rejected: 3 })
		await rejects(store.sync.verdict(args[0]), 'conflict', { stream: 'card' })
		for await (const list of lists) if (list.length === 3) break
		await store.close()

		globalThis.store = await open('app')
		assert.deepInclude(await store.sync.status(), { state: 'offline', conflicts: 3 })
		const [first, second, third] = await store.sync.conflicts()
		assert.deepEqual(JSON.parse(JSON.stringify(first.runs)), first.runs)
		assert.deepInclude(first, { own: true, readOnly: false, group: third.group, note: { title: 'bob 1' } })
		assert.deepInclude(first.reason, { code: 'conflict', expected: 1, actual: 2 })
		assert.equal(first.runs[0].expected.version, 1)
		await store.sync.discard(first.id)
		await rejects(store.sync.replace(second.id, second.runs), 'conflict')
		await store.sync.replace(second.id, [{ ...second.runs[0], expected: await store.head('card') }])
		await store.sync.retry([third.id])
		await store.close()

		await connect({ token: 'bob.0' })
		await store.sync.verdict(third.id)
		assert.isEmpty(await store.sync.conflicts())`, bobsAppend)
	for _, tab := range []*browser.Tab{ann, bob} {
		inPage(t, tab, `
			await store.sync.flush()
			const { events } = await store.load('card')
			const titles = events.map((event) => [event.data?.title, event.author, event.pending]).slice(1)
			assert.deepEqual(titles, [['ann', 'ann', false], ['bob 2', 'bob', false], ['bob 3', 'bob', false]])
			await store.verify()`)
	}
}

func TestJSSyncCredentials(t *testing.T) {
	s := startSyncServer(t)
	tab := s.page(t, startBrowser(t, browser.Options{}))
	const push = `await store.append('s', numbered(1)); await store.sync.flush()`
	inPage(t, tab, `
		globalThis.tokens = ['ann.0', 'ann.1']
		await connect({ user: 'ann', token: async () => tokens.shift() ?? Promise.reject(new Error('signed out')) })
		`+push+`; assert.lengthOf(tokens, 1)`)
	s.generation.Store(1)
	inPage(t, tab, push+`; assert.isEmpty(tokens)`)
	s.generation.Store(2)
	inPage(t, tab, `
		await store.append('s', numbered(1))
		await rejects(store.sync.flush(), 'unauthenticated')
		assert.deepInclude(await store.sync.status(), { state: 'needsToken', pending: 1 })
		await store.close()

		await rejects(connect({ user: 'bob', token: 'bob.2' }), 'wrongUser')
		await connect({ token: 'bob.2' })
		assert.equal((await until((status) => status.state === 'wrongUser')).pending, 1)
		await store.close()

		await connect({ headers: () => ({ 'X-User': 'ann.2' }) })
		await store.sync.flush()
		await store.close()

		document.cookie = 'user=ann.2'
		await connect({})
		await rejects(store.sync.flush(), 'unauthenticated')
		await store.close()
		await connect({ cookies: true })
		`+push)
	s.expectVersion(t, "s", 4)
}

func TestJSSyncTakesOnlyItsServersWord(t *testing.T) {
	var followed atomic.Int32
	site := packageSite(t)
	site.Handlers["/moved/"] = http.RedirectHandler("/target", http.StatusTemporaryRedirect)
	site.Handlers["/target"] = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Add(1) })
	site.Handlers["/portal/"] = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"code":"forbidden","message":"from a proxy"}`, http.StatusForbidden)
	})
	site.Handlers["/newer/"] = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Ferrylog-Protocol", "2") })
	inPage(t, syncPage(t, startBrowser(t, browser.Options{}), serve(t, site).URL, ""), `
		await (await open('app')).append('s', numbered(1))
		for (const [url, code] of [['/moved', 'unavailable'], ['portal/', 'unavailable'], ['/newer', 'upgrade']]) {
			await connect({ url, token: 'secret' })
			const status = await until((status) => status.error)
			assert.deepInclude(status, { state: code === 'upgrade' ? code : 'offline', pending: 1, conflicts: 0 })
			assert.equal(status.error.code, code)
			await store.close()
		}`)
	if followed.Load() > 0 {
		t.Error("a redirect was followed")
	}
}

func TestJSSyncGoesOnPastAFrozenLeader(t *testing.T) {
	s := startSyncServer(t)
	b := startBrowser(t, browser.Options{})
	leader, other := s.page(t, b), s.page(t, b)
	const live = `await connect({ token: 'ann.0' }); await until((status) => status.state === 'live');`
	const holder = `async () => (await navigator.locks.query()).held.find((lock) => lock.name === 'ferrylog sync app').clientId`
	const hear = `for await (const notice of store.subscribeStream(args[0])) if (notice.events) break`
	inPage(t, leader, live)
	first := eval[string](t, leader, holder)
	inPage(t, other, live)
	s.append(t, "before")
	inPage(t, other, hear, "before")

	setState := func(state page.SetWebLifecycleStateState) {
		_, err := chromedp.Call(leader.Context(), page.SetWebLifecycleState, page.SetWebLifecycleStateParams{State: state})
		must(t, err)
	}
	setState(page.SetWebLifecycleStateStateFrozen)
	inPage(t, other, `await (await store.append('own', numbered(1))).verdict()`)
	s.append(t, "frozen")
	inPage(t, other, hear, "frozen")
	inPage(t, other, `while ((await (`+holder+`)()) === args[0]) await new Promise((resolve) => setTimeout(resolve, 100))`, first)

	setState(page.SetWebLifecycleStateStateActive)
	other.Close()
	s.append(t, "closed")
	inPage(t, leader, hear, "closed")
	inPage(t, leader, `assert.deepEqual(await headsOf(store), { before: 1, own: 1, frozen: 1, closed: 1 }); await store.verify()`)
}

func TestJSSyncScopeAndErasureOnPlainHTTP(t *testing.T) {
	s := startSyncServer(t)
	for _, stream := range []string{"a/1", "a/1", "a/2", "b/1"} {
		s.append(t, stream)
	}
	tab := syncPage(t, startPlainBrowser(t), strings.Replace(s.pageURL, "127.0.0.1", plainHost, 1), s.url)
	inPage(t, tab, `
		assert.isUndefined(navigator.locks)
		await connect({ token: 'ann.0', scope: ['a'] })
		assert.deepInclude(await until((status) => status.state === 'live'), { progress: 1, pulled: 3 })
		await store.truncateStream('a/1', 2)
		await store.deleteStream('a/2')
		assert.deepEqual(places(await store.readAll().toArray()), ['a/1@2'])

		const subscription = store.subscribeAll({ fromNow: true })
		await store.sync.setScope(['b'])
		for await (const notice of subscription) if (notice.kind === 'reset') break
		assert.deepEqual(await headsOf(store), { 'b/1': 1 })
		await store.sync.pause()
		await rejects(store.deleteStream('b/1'), 'unavailable')

		const bob = await open('bob', { storage: 'memory', sync: { url, token: 'bob.0' } })
		await rejects(bob.deleteStream('b/1'), 'forbidden')`)
	if info, err := s.store.Stream(t.Context(), "a/2"); err != nil || !info.Deleted {
		t.Errorf("on the server the stream is %+v (%v)", info, err)
	}
}

func TestJSSyncDestroyGuardsUnsentWork(t *testing.T) {
	s := startSyncServer(t)
	b := startBrowser(t, browser.Options{})
	tab, other := s.page(t, b), s.page(t, b)
	inPage(t, other, `await connect({ token: 'ann.0', paused: true }); globalThis.statuses = store.sync.watchStatus()`)
	inPage(t, tab, `
		await connect({ token: 'ann.0', paused: true })
		await Promise.all([store.append('s', numbered(2)), rejects(store.destroy(), 'unsent')])
		await rejects(destroy('app'), 'unsent')
		const copy = await open('copy', { storage: 'memory' })
		await copy.importChunk(await store.sync.exportUnsent())
		assert.deepEqual(await headsOf(copy), { s: 2 })
		await store.sync.resume()
		await store.sync.flush()
		await store.destroy()
		await rejects(store.head('s'), 'closed')`)
	inPage(t, other, `await rejects(statuses.toArray(), 'closed')`)
	inPage(t, tab, `
		await connect({ token: 'ann.0', paused: true })
		assert.isEmpty(await headsOf(store))
		await store.append('s', numbered(1))
		await store.close()
		await rejects(store.destroy(), 'unsent')
		await store.destroy({ force: true })
		assert.isEmpty(await indexedDB.databases())`)
	s.expectVersion(t, "s", 2)
}
