package browsertests

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/ferrylog/ferrylog/browsertests/browser"
	"github.com/ferrylog/ferrylog/internal/pgtest"
)

// balancer gives each request to the next of its nodes.
type balancer struct {
	nodes    atomic.Pointer[[]*url.URL]
	requests atomic.Int32
}

func (b *balancer) use(nodes ...*url.URL) { b.nodes.Store(&nodes) }

func (b *balancer) handler() http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			nodes := *b.nodes.Load()
			r.SetURL(nodes[int(b.requests.Add(1))%len(nodes)])
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
}

func runFerrylog(t *testing.T, args ...string) string {
	t.Helper()
	output, err := command([]string{"FERRYLOG_TOKEN=" + serveToken}, filepath.Join(builtCommand(t), "ferrylog"), args...)
	must(t, err)
	return output
}

func TestOperatorMovesLiveReplicasToPostgreSQL(t *testing.T) {
	database, dir := pgtest.Start(t).NewURL(), t.TempDir()
	pebble, stopPebble := startServe(t, filepath.Join(dir, "store"))
	var front balancer
	front.use(pebble)
	site := packageSite(t)
	site.Handlers["/v1/"] = front.handler()
	origin := serve(t, site).URL

	desk := syncPage(t, startBrowser(t, browser.Options{}), origin, "/")
	field := syncPage(t, startBrowser(t, browser.Options{}), origin, "/")
	streams := map[*browser.Tab]string{desk: "desk", field: "field"}
	var log []logLine
	// Each append expects a head, so the heads must survive the move too.
	write := func(tab *browser.Tab, then string) {
		t.Helper()
		for range 5 {
			line := logLine{streams[tab], "Noted", fmt.Sprint("note ", len(log))}
			log = append(log, line)
			inPage(t, tab, `
				const { stream, type, data } = args[0]
				globalThis.result = await store.append(stream, [{ type, data }], { expected: await store.head(stream) })
				`+then, line)
		}
	}
	const confirmed, leftPending = `await result.verdict()`, `assert.isTrue(result.pending)`
	const hear = `while (heard.length < args[0]) {
		const { value: notice } = await subscription.next()
		assert.notEqual(notice.kind, 'reset')
		heard.push(...(notice.events ?? []).map((event) => event.position))
	}
	assert.deepEqual(heard, range(args[0], 1))`
	for _, tab := range []*browser.Tab{desk, field} {
		inPage(t, tab, `
			await connect({ token: args[0] })
			await until((status) => status.state === 'live')
			Object.assign(globalThis, { subscription: store.subscribeAll(), heard: [] })`, serveToken)
		write(tab, confirmed)
	}

	// One replica goes offline with work of its own, and falls behind.
	inPage(t, field, hear+`; await store.sync.pause()`, len(log))
	write(desk, confirmed)
	inPage(t, desk, hear, len(log))
	write(field, leftPending)

	backup := filepath.Join(dir, "backup.nxch")
	runFerrylog(t, "backup", pebble.String(), "-o", backup)
	stopPebble()
	write(desk, leftPending)
	inPage(t, desk, `await until((status) => status.state === 'offline')`)
	runFerrylog(t, "restore", database, backup)
	first, _ := startServe(t, database)
	second, _ := startServe(t, database)
	front.use(first, second)

	// The one that stayed online finds the new nodes by itself.
	inPage(t, desk, confirmed)
	inPage(t, field, `await store.sync.resume();`+confirmed)
	write(desk, confirmed)
	write(field, confirmed)
	for tab := range streams {
		inPage(t, tab, hear, len(log))
		// A rebuild would have pulled the old events a second time.
		inPage(t, tab, `assert.deepInclude(await until((status) => status.state === 'live'), { pulled: args[0], rebuilding: false })`, len(log))
	}
	expectEverywhere(t, log, first.String(), desk, field)
	expectEverywhere(t, log, second.String())
	runFerrylog(t, "verify", database)
}
