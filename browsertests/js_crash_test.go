package browsertests

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/ferrylog/ferrylog/browsertests/browser"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/server"
)

// useWorker makes the page's stores run in a script of workers/. The latest one is the global worker.
func useWorker(t *testing.T, tab *browser.Tab, script string) {
	inPage(t, tab, `globalThis.Worker = class extends Worker {
		constructor(_, options) { super('/workers/' + args[0], options); globalThis.worker = this }
	}`, script)
}

func siteWithWorkers(t *testing.T) browser.Site {
	site := packageSite(t)
	site.Dirs["/workers/"] = "workers"
	return site
}

// The server's log, which is also the chunk to import, has this many appends of ten events.
const crashAppends = 300

// An interruption is work that is killed in its nth packing write. The store and a stream that was
// written beforehand are called name. The check gets how many appends were acknowledged.
var interruptions = []struct {
	name        string
	nth         int
	work, check string
}{
	{
		"import", 1,
		`await store.importChunk(await chunk())`,
		`assert.oneOf(stored.length, [0, total])
		if (stored.length === 0) await store.importChunk(await chunk())
		assert.deepEqual(await numbersIn(store), range(total))`,
	},
	{
		"import per stream", 2,
		`await store.importChunk(await chunk(), { atomicity: 'perStream' })`,
		`assert.isNotEmpty(stored)
		const report = await store.importChunk(await chunk(), { atomicity: 'perStream', skipPresent: true })
		assert.deepInclude(report, { complete: true, skipped: stored.length, imported: total - stored.length })
		assert.deepEqual(await numbersIn(store), range(total))`,
	},
	{
		"packing", 3,
		`const run = (stream, from) => ({ stream, events: range(5, from).map((n) => ({ type: 'A', data: { n, pad: 'x'.repeat(3000) } })) })
		for (let n = 0; ; n += 10) {
			await store.appendMany([run('s/a', n), run('s/b', n + 5)])
			await fetch('/acknowledged', { method: 'POST' })
		}`,
		`assert.isAbove(args[0], 0)
		assert.oneOf(stored.length, [args[0] * 10, args[0] * 10 + 10])
		await store.append('s/a', numbered(1), { expected: stored.length / 2 })`,
	},
	{
		"pull", 3,
		`await store.close()
		await (await open(name, { sync: { url, token: name + '.0', scope: ['s'] } })).sync.flush()`,
		`assert.isTrue(stored.length > 0 && stored.length < total && stored.length % 10 === 0, stored.length + ' events')
		await store.close()
		store = await open(name, { sync: { url, token: name + '.0', scope: ['s'] } })
		assert.equal((await store.sync.flush()).rejected, 0)
		assert.deepInclude(await store.sync.status(), { pulled: total - stored.length, pending: 0, conflicts: 0 })
		assert.deepEqual(await numbersIn(store), range(total))`,
	},
}

// crashSite is a sync server with a log, and what the page and its worker report to.
type crashSite struct {
	*syncServer
	tripped      chan struct{}
	acknowledged atomic.Int64
}

func startCrashSite(t *testing.T) *crashSite {
	s := &crashSite{tripped: make(chan struct{}, 1)}
	var chunk bytes.Buffer
	site := siteWithWorkers(t)
	site.Handlers["/tripped"] = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.tripped <- struct{}{} })
	site.Handlers["/acknowledged"] = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.acknowledged.Add(1) })
	site.Handlers["/chunk"] = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(chunk.Bytes()) })
	s.syncServer = startSyncServerFor(t, site, server.Options{SyncPageBytes: 400_000})
	for n := range crashAppends {
		events := make([]core.NewEvent, 10)
		for i := range events {
			events[i] = core.NewEvent{Type: "A", Payload: fmt.Appendf(nil, `{"n":%d,"pad":%q}`, n*10+i, strings.Repeat("x", 1500))}
		}
		_, err := s.store.Append(t.Context(), fmt.Sprint("s/", n%7), events, nil)
		must(t, err)
	}
	must(t, s.store.Export(t.Context(), &chunk, nil))
	return s
}

func (s *crashSite) page(t *testing.T, b *browser.Browser, name string) *browser.Tab {
	tab := s.syncServer.page(t, b)
	inPage(t, tab, `
		globalThis.name = args[0]
		globalThis.total = args[1]
		globalThis.chunk = async () => (await fetch('/chunk')).body
		globalThis.numbersIn = async (store) => (await store.readAll({ path: 's' }).toArray()).map((event) => event.data.n)`,
		name, crashAppends*10)
	return tab
}

func kill(t *testing.T, victim string, b *browser.Browser, tab *browser.Tab) {
	switch victim {
	case "worker":
		inPage(t, tab, `worker.terminate(); assert.oneOf((await ended).code, ['outcomeUnknown', 'closed'])`)
	case "tab":
		ctx, cancel := context.WithCancel(tab.Context())
		defer cancel()
		go func() { _, _ = chromedp.Call(ctx, page.Crash, struct{}{}) }() // a page that has crashed does not answer
		if err := tab.Eval(nil, `() => new Promise(() => {})`); err == nil || ctx.Err() != nil {
			t.Fatalf("the tab did not crash: %v", err)
		}
	case "browser":
		b.Kill()
		must(t, b.Restart())
	}
	tab.Close()
}

func TestJSKilledInTheMiddleOfAWrite(t *testing.T) {
	t.Parallel()
	s, b := startCrashSite(t), startBrowser(t, browser.Options{})
	for v, victim := range []string{"worker", "tab", "browser"} {
		for i, c := range interruptions {
			for m, moment := range []string{"put", "commit"} {
				if !soaking && (v+2*i+m)%4 != 0 {
					continue
				}
				t.Run(fmt.Sprint(victim, "/", c.name, "/after ", moment), func(t *testing.T) {
					name := fmt.Sprintf("store%d%d%d", v, i, m)
					s.acknowledged.Store(0)
					tab := s.page(t, b, name)
					useWorker(t, tab, fmt.Sprintf("tripwire.js?nth=%d&at=%s", c.nth, moment))
					inPage(t, tab, `
						const store = await open(name)
						await store.append(name, numbered(3))
						globalThis.ended = (async () => {`+c.work+`})().catch((error) => error)`)
					select {
					case <-s.tripped:
					case <-time.After(time.Minute):
						t.Fatalf("the work did not reach its write: %s", eval[string](t, tab, `async () => String(await ended)`))
					}
					kill(t, victim, b, tab)

					tab = s.page(t, b, name)
					defer tab.Close()
					inPage(t, tab, `
						let store = await open(name)
						await store.verify()
						const stored = await numbersIn(store)
						assert.deepEqual(stored, range(stored.length))
						`+c.check+`
						await store.verify()`, s.acknowledged.Load())
					if c.name == "pull" {
						s.expectVersion(t, name, 3)
					} else {
						inPage(t, tab, `assert.lengthOf(await (await open(name)).readStream(name).toArray(), 3)`)
					}
				})
			}
		}
	}
}
