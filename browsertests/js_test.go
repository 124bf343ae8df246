package browsertests

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/storage"
	"github.com/chromedp/chromedp"

	"github.com/ferrylog/ferrylog/browsertests/browser"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
)

// packageSite serves the built package and its tests, at their paths in the checkout.
func packageSite(t testing.TB) browser.Site {
	t.Helper()
	if _, err := os.Stat(filepath.Join(projectRoot, "dist", "ferrylog.wasm")); err != nil {
		t.Fatalf("run `npm run build` first: %v", err)
	}
	site := browser.Site{Dirs: map[string]string{}, Handlers: map[string]http.Handler{}}
	for _, dir := range []string{"dist", "wasm/test", "chunk/testdata", "node_modules"} {
		site.Dirs["/"+dir+"/"] = filepath.Join(projectRoot, dir)
	}
	return site
}

// openPackage opens a page whose globals are the package's exports and the tests' helpers.
func openPackage(t testing.TB, b *browser.Browser, origin string) *browser.Tab {
	t.Helper()
	tab := openTab(t, b, origin)
	inPage(t, tab, `Object.assign(globalThis, await import('/dist/index.js'), await import('/wasm/test/support.js'))`)
	return tab
}

// inPage runs statements, which may await, and which find any arguments in args.
func inPage(t testing.TB, tab *browser.Tab, statements string, args ...any) {
	t.Helper()
	must(t, tab.Eval(nil, "async (...args) => {"+statements+"\n}", args...))
}

func TestJSCasesOnIndexedDB(t *testing.T) {
	tab := openTab(t, startBrowser(t, browser.Options{}), serve(t, packageSite(t)).URL)
	files, err := os.ReadDir(filepath.Join(projectRoot, "wasm/test/cases"))
	must(t, err)
	for _, file := range files {
		names := eval[[]string](t, tab, `async file => (await import('/wasm/test/browser.js')).names(file)`, file.Name())
		for _, name := range names {
			t.Run(file.Name()+"/"+name, func(t *testing.T) {
				inPage(t, tab, `await (await import('/wasm/test/browser.js')).run(...args)`, file.Name(), name)
			})
		}
	}
}

func TestJSStoreSurvivesARestart(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine browser.Engine) {
		origin, b := serve(t, packageSite(t)).URL, startBrowser(t, browser.Options{Engine: engine})
		before := eval[any](t, openPackage(t, b, origin), `async () => {
			const store = await open('kept')
			await store.appendMany(range(50).map((n) => ({ stream: 's/' + n, events: padded(20) })))
			await store.append('s/0', numbered(1), { id: 'last' })
			return store.readAll().toArray()
		}`)
		must(t, b.Restart())
		inPage(t, openPackage(t, b, origin), `
			const store = await open('kept')
			assert.lengthOf(args[0], 1001)
			assert.deepEqual(JSON.parse(JSON.stringify(await store.readAll().toArray())), args[0])
			assert.isTrue((await store.append('s/0', numbered(1), { id: 'last' })).duplicate)
			assert.equal((await store.append('s/0', numbered(1), { expected: 21 })).position, 1002)
			await store.verify()`, before)
	})
}

func TestJSTwoTabsWriteAndSubscribe(t *testing.T) {
	origin, b := serve(t, packageSite(t)).URL, startBrowser(t, browser.Options{})
	tabs := []*browser.Tab{openPackage(t, b, origin), openPackage(t, b, origin)}
	for _, tab := range tabs {
		inPage(t, tab, `globalThis.store = await open('shared'); globalThis.subscription = store.subscribeAll()`)
	}
	for i, tab := range tabs {
		inPage(t, tab, `globalThis.written = (async () => {
			for (let n = 0; n < 40; ) {
				const expected = await store.head('s')
				await store.append('s', [{ type: 'A', data: [args[0], n] }], { expected })
					.then(() => n++, (error) => assert.equal(error.code, 'conflict'))
			}
		})()`, i)
	}
	var seen [2][][2]int
	for i, tab := range tabs {
		seen[i] = eval[[][2]int](t, tab, `async () => {
			await written
			const events = []
			while (events.length < 80) events.push(...((await subscription.next()).value.events ?? []))
			assert.deepEqual(events.map((event) => event.version), range(80, 1))
			return events.map((event) => event.data)
		}`)
	}
	var next [2]int
	for _, data := range seen[0] {
		if data[1] != next[data[0]] {
			t.Fatalf("the appends of tab %d are out of order: %v", data[0], seen[0])
		}
		next[data[0]]++
	}
	if !slices.Equal(seen[0], seen[1]) {
		t.Errorf("the tabs saw different logs:\n%v\n%v", seen[0], seen[1])
	}

	inPage(t, tabs[0], `await store.destroy()`)
	inPage(t, tabs[1], `
		await rejects(subscription.toArray(), 'closed')
		await rejects(store.append('s', numbered(1)), 'closed')
		assert.isEmpty(await indexedDB.databases())`)
}

func TestJSDeadWorkerRejectsEveryWaitingCall(t *testing.T) {
	tab := openPackage(t, startBrowser(t, browser.Options{}), serve(t, packageSite(t)).URL)
	inPage(t, tab, `globalThis.Worker = class extends Worker {
		constructor(...args) { super(...args); globalThis.worker = this }
	}`)
	deaths := map[string]string{
		"terminated": `worker.terminate()`,
		"Go exits":   `worker.postMessage(new ArrayBuffer(1))`,
	}
	for name, death := range deaths {
		t.Run(name, func(t *testing.T) {
			inPage(t, tab, `
				const store = await open(args[0])
				await store.append('a', numbered(1))
				const waiting = [
					rejects(store.subscribeAll().toArray(), 'closed'),
					rejects(store.importChunk(new ReadableStream()), 'outcomeUnknown'),
				]
				await store.head('a')
				`+death+`
				await Promise.all(waiting)
				await rejects(store.append('a', numbered(1)), 'closed')
				await store.close()
				assert.deepEqual(await headsOf(await open(args[0])), { a: 1 })`, name)
		})
	}
}

func TestJSOpensAgainAfterSiteDataIsCleared(t *testing.T) {
	origin := serve(t, packageSite(t)).URL
	tab := openPackage(t, startBrowser(t, browser.Options{}), origin)
	inPage(t, tab, `globalThis.store = await open('a'); await store.append('a', numbered(1))`)
	_, err := chromedp.Call(tab.Context(), storage.ClearDataForOrigin, storage.ClearDataForOriginParams{Origin: origin, StorageTypes: "all"})
	must(t, err)
	inPage(t, tab, `
		await rejects(store.append('a', numbered(1)), 'storeReplaced')
		const fresh = await open('a')
		for (const n of range(20)) await fresh.append('a', numbered(1), { expected: n })`)
}

func TestJSChunksCrossToTheBrowserAndBack(t *testing.T) {
	exportOf := func(store *core.Store) []byte {
		var chunk bytes.Buffer
		must(t, store.Export(t.Context(), &chunk, nil))
		return chunk.Bytes()
	}
	native := memstore.Open()
	defer native.Close()
	for n := range 600 {
		event := core.NewEvent{Type: "Raw", Payload: bytes.Repeat([]byte{byte(n)}, n), Metadata: []byte(`{"n":1}`)}
		_, err := native.Append(t.Context(), fmt.Sprint("注文/", n%7), []core.NewEvent{event}, &core.AppendOptions{Author: "writer"})
		must(t, err)
	}
	must(t, native.TruncateStream(t.Context(), "注文/3", 10))
	sent := exportOf(native)

	tab := openPackage(t, startBrowser(t, browser.Options{}), serve(t, packageSite(t)).URL)
	exports := eval[[2][]byte](t, tab, `async (chunk) => {
		const store = await open('guest')
		await store.importChunk(Uint8Array.from(atob(chunk), (c) => c.charCodeAt(0)))
		const [event] = await store.readAll({ limit: 1 }).toArray()
		assert.equal(event.author, 'writer')
		assert.isAbove(event.receivedAt, 0)
		const same = await bytesOf(store.exportAll())
		await store.append('注文/3', numbered(5))
		return [[...same], [...(await bytesOf(store.exportAll()))]]
	}`, sent)
	if !bytes.Equal(exports[0], sent) {
		t.Error("the browser exports other bytes than it was sent")
	}
	fresh := memstore.Open()
	defer fresh.Close()
	_, err := fresh.Import(t.Context(), bytes.NewReader(exports[1]), nil)
	must(t, err)
	if len(exports[1]) <= len(sent) || !bytes.Equal(exportOf(fresh), exports[1]) {
		t.Error("a native store exports other bytes than the browser sent")
	}
}

func TestJSLoadsUnderAwkwardServers(t *testing.T) {
	const strict = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self'; connect-src 'self'"
	b := startBrowser(t, browser.Options{})
	for _, c := range []struct{ name, policy, missing, wasmType, code, mentions string }{
		{name: "strict CSP", policy: strict},
		{name: "wrong media type", wasmType: "application/octet-stream"},
		{name: "CSP without wasm", policy: "default-src 'self'", code: "unavailable", mentions: "wasm-unsafe-eval"},
		{name: "no wasm", missing: "ferrylog.wasm", code: "unavailable", mentions: "/deep/path/ferrylog.wasm"},
		{name: "no worker", missing: "worker.js", code: "unavailable", mentions: "worker.js"},
	} {
		t.Run(c.name, func(t *testing.T) {
			files := http.StripPrefix("/deep/path", http.FileServer(http.Dir(filepath.Join(projectRoot, "dist"))))
			site := serve(t, browser.Site{Handlers: map[string]http.Handler{"/": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Security-Policy", c.policy)
				if c.wasmType != "" && strings.HasSuffix(r.URL.Path, ".wasm") {
					w.Header().Set("Content-Type", c.wasmType)
				}
				if filepath.Base(r.URL.Path) == c.missing {
					http.NotFound(w, r)
				} else {
					files.ServeHTTP(w, r)
				}
			})}})
			err := openTab(t, b, site.URL+"/deep/path/").Eval(nil, `async () => {
				const store = await (await import('/deep/path/index.js')).open('a')
				await store.append('a', [{ type: 'A' }])
			}`)
			if c.code == "" {
				must(t, err)
			} else if thrown, ok := errors.AsType[*browser.ScriptError](err); !ok || thrown.Code != c.code || !strings.Contains(thrown.Message, c.mentions) {
				t.Errorf("got %v", err)
			}
		})
	}
}

// plainHost is a name for loopback that the browser does not take for a secure context.
const plainHost = "plain.test"

func startPlainBrowser(t testing.TB) *browser.Browser {
	flags := map[string]any{"host-resolver-rules": "MAP " + plainHost + " 127.0.0.1", "no-proxy-server": true}
	return startBrowser(t, browser.Options{Flags: flags})
}

func TestJSStorageStatusWithAndWithoutASecureContext(t *testing.T) {
	origin, b := serve(t, packageSite(t)).URL, startPlainBrowser(t)
	inPage(t, openPackage(t, b, origin), `
		await (await open('a')).append('a', padded(100))
		const { usage, quota } = await storageStatus()
		assert.isAbove(usage, 0)
		assert.isAbove(quota, usage)
		assert.equal(await requestPersistence(), (await storageStatus()).persistent)`)
	inPage(t, openPackage(t, b, strings.Replace(origin, "127.0.0.1", plainHost, 1)), `
		assert.isFalse(isSecureContext)
		assert.equal((await (await open('a')).append('a', numbered(1))).position, 1)
		assert.deepEqual(await storageStatus(), { usage: undefined, quota: undefined, persistent: false })
		assert.isFalse(await requestPersistence())`)
}
