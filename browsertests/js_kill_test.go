package browsertests

import (
	"bufio"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

var builtCommand = buildOnce("command", func(dir string) error {
	_, err := command(nil, "go", "build", "-o", dir, "./cmd/ferrylog")
	return err
})

const serveToken = "a-token-that-is-long-enough-for-serve"

// startServe runs the real server on a directory, and returns its address and a way to kill it.
func startServe(t *testing.T, dir string) (address *url.URL, kill func()) {
	t.Helper()
	cmd := exec.Command(filepath.Join(builtCommand(t), "ferrylog"), "serve", dir, "--listen", "127.0.0.1:0")
	cmd.Env = append(os.Environ(), "FERRYLOG_TOKEN="+serveToken)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it reports the kill
	})
	t.Cleanup(kill)
	line, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	address, err = url.Parse(strings.TrimSpace(strings.TrimPrefix(line, "listening on ")))
	must(t, err)
	return address, kill
}

func TestJSSyncServerKilledInMidPush(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	first, kill := startServe(t, dir)
	var target atomic.Pointer[url.URL]
	target.Store(first)
	killed := make(chan struct{})
	killOnce := sync.OnceFunc(func() {
		kill()
		close(killed)
	})
	site := packageSite(t)
	site.Handlers["/v1/"] = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target.Load()) },
		// The server dies after it has committed the first part of the outbox, and its answer is lost.
		ModifyResponse: func(r *http.Response) error {
			if r.Request.URL.Host == first.Host && r.Request.ContentLength > 10_000 {
				killOnce()
				return errors.New("killed")
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	origin := serve(t, site).URL
	writer := syncPage(t, startBrowser(t, browser.Options{}), origin, "/")
	inPage(t, writer, `
		await connect({ token: args[0], paused: true })
		await Promise.all(range(3000).map((n) => store.append('s/' + (n % 7), numbered(1, n))))
		await store.sync.resume()
		assert.equal((await until((status) => status.error)).pending, 3000)`, serveToken)
	<-killed

	second, _ := startServe(t, dir)
	inPage(t, writer, `await store.sync.pause()`)
	target.Store(second)
	reader := syncPage(t, startBrowser(t, browser.Options{}), origin, "/")
	inPage(t, reader, `
		await connect({ token: args[0] })
		await store.sync.flush()
		assert.isAbove((await store.readAll().toArray()).length, 0)
		assert.isBelow((await store.readAll().toArray()).length, 3000)`, serveToken)
	inPage(t, writer, `await store.sync.resume(); assert.deepEqual(await store.sync.flush(), { accepted: 3000, rejected: 0 })`)
	for _, tab := range []*browser.Tab{writer, reader} {
		inPage(t, tab, `
			await store.sync.flush()
			const events = await store.readAll().toArray()
			assert.deepEqual(events.map((event) => event.data.n), range(3000))
			assert.isFalse(events.some((event) => event.pending))
			await store.verify()`)
	}
}
