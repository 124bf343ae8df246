package browsertests

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/chromedp/cdproto/heapprofiler"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/ferrylog/ferrylog/browsertests/browser"
	"github.com/ferrylog/ferrylog/server"
)

// probedWasm is the package's wasm with wasm/probe.go added, under the build id of dist/.
var probedWasm = buildOnce("probe", func(dir string) error {
	shipped, err := filepath.Glob(filepath.Join(projectRoot, "dist", "*.js"))
	for _, file := range shipped {
		source, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if id := regexp.MustCompile(`"hello", "(\w+)"`).FindSubmatch(source); id != nil {
			_, err = command([]string{"GOOS=js", "GOARCH=wasm"}, "go", "build", "-trimpath", "-buildvcs=false", "-tags=probe",
				"-ldflags=-s -w -checklinkname=0 -X main.build="+string(id[1]), "-o", filepath.Join(dir, "ferrylog.wasm"), "./wasm")
			return err
		}
	}
	return errors.Join(err, errors.New("dist/ has no build id"))
})

// holdings are the answer of wasm/probe.go, and the page's own heap.
type holdings struct{ Goroutines, Funcs, Values, Timers, Heap, Memory, PageHeap int }

func holdingsOf(t *testing.T, tab *browser.Tab) holdings {
	h := eval[holdings](t, tab, `() => new Promise((resolve) => {
		const channel = new BroadcastChannel('probe')
		channel.onmessage = ({ data }) => resolve(data, channel.close())
		channel.postMessage(0)
	})`)
	_, err := chromedp.Call(tab.Context(), heapprofiler.CollectGarbage, struct{}{})
	must(t, err)
	page, err := chromedp.Call(tab.Context(), runtime.GetHeapUsage, struct{}{})
	must(t, err)
	h.PageHeap = int(page.UsedSize)
	return h
}

// Each round makes every kind of call that holds something while it lasts, and ends it in each way.
const leakRounds = `
	const { added, events, listFold, until } = await import('/wasm/test/lists.js')
	for (const round of range(args[0])) {
		const stream = 's/' + (round % 5)
		const aborter = new AbortController()
		const [followed, aborted] = [store.subscribeStream(stream, { fromNow: true }), store.subscribeAll({ fromNow: true, signal: aborter.signal })]
		const result = await store.append(stream, events.encode(added(round)), { expected: await store.head(stream) })
		await result.verdict()
		for await (const notice of followed) if (notice.events) break
		aborter.abort()
		await aborted.toArray()
		await rejects(store.append(stream, numbered(1), { expected: 0 }), 'conflict')
		for await (const event of store.readStream(stream, { backward: true })) {
			assert.equal(event.data.item, round)
			break
		}
		for await (const status of store.sync.watchStatus()) break
		if (round % 25 < 24) continue
		await until(project(store, listFold(), { stream }), ({ value }) => value?.items.includes(round))
		await store.exportAll().cancel()
		await store.sync.pause()
		await store.sync.resume()
		await store.truncateStream(stream, result.head.version)
	}
	await store.sync.flush()`

func TestJSRoundsLeaveNothingBehind(t *testing.T) {
	stints, rounds := 3, 75
	if soaking {
		stints, rounds = 10, 500
	}
	site := packageSite(t)
	site.Dirs["/probe/"] = probedWasm(t)
	s := startSyncServerFor(t, site, server.Options{})
	tab := s.page(t, startBrowser(t, browser.Options{}))
	inPage(t, tab, `globalThis.store = await open('app', { wasm: '/probe/ferrylog.wasm', sync: { url, token: 'ann.0' } })`)
	var all []holdings
	for stint := range stints {
		inPage(t, tab, leakRounds, rounds)
		all = append(all, holdingsOf(t, tab))
		t.Logf("after %d rounds: %+v", (stint+1)*rounds, all[stint])
	}
	inPage(t, tab, `await store.verify()`)

	// The tail, and the cached pages of what the rounds have stored.
	const buffers = 6 << 20
	first, last := all[0], all[stints-1]
	for _, c := range []struct {
		what          string
		growth, slack int
	}{
		{"goroutines", last.Goroutines - first.Goroutines, 5},
		{"js.Funcs", last.Funcs - first.Funcs, 5},
		{"JavaScript values that Go holds", last.Values - first.Values, 50},
		{"timers", last.Timers - first.Timers, 5},
		{"Go's heap", last.Heap - first.Heap, buffers},
		// Go's collector lets the heap grow to twice what is live.
		{"the wasm's memory", last.Memory - first.Memory, 2 * buffers},
		// A projection lingers for a while after its last use.
		{"the page's heap", last.PageHeap - first.PageHeap, 512 << 10},
	} {
		if c.growth > c.slack {
			t.Errorf("%s grew by %d", c.what, c.growth)
		}
	}
}
