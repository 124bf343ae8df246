package browsertests

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ferrylog/ferrylog/browsertests/browser"
	"github.com/ferrylog/ferrylog/server"
)

func TestFirefox(t *testing.T) { testOtherBrowser(t, browser.Firefox) }

// visitor is a browser without a driver, with one profile, on a sync server's page.
type visitor struct {
	*remotePage
	server  *syncServer
	launch  browser.Launcher
	profile string
	// proxy refuses what the browser asks of the internet.
	proxy *httptest.Server
}

// start starts the browser, and returns a function that kills all of its processes.
func (v *visitor) start(t *testing.T) (kill func()) {
	ctx, cancel := context.WithCancel(t.Context())
	cmd, err := v.launch(ctx, v.profile, v.proxy.Listener.Addr().(*net.TCPAddr), v.server.pageURL+"/remote/")
	must(t, err)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	kill = sync.OnceFunc(func() {
		cancel()
		_ = cmd.Wait() // it reports the kill
		v.abandonOrders()
	})
	t.Cleanup(func() {
		if kill(); t.Failed() {
			output, _ := os.ReadFile(log.Name())
			t.Logf("the browser printed:\n%s", output)
		}
	})
	t.Logf("%s", v.run(t, `
		Object.assign(globalThis, await import('/dist/index.js'), await import('/wasm/test/support.js'))
		globalThis.connect = (user) => open(user, { sync: { url: args[0], token: user + '.0' } })
		return navigator.userAgent`, v.server.url))
	return kill
}

// testOtherBrowser runs the cases of the JavaScript interface, and a story of offline work.
func testOtherBrowser(t *testing.T, launch browser.Launcher) {
	v := &visitor{remotePage: newRemotePage(), launch: launch}
	site := packageSite(t)
	site.Handlers["/remote/"] = v.remotePage
	v.server = startSyncServerFor(t, site, server.Options{})
	v.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Logf("refused the browser's own request to %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(v.proxy.Close)
	var err error
	v.profile, err = os.MkdirTemp(scratch, "profile")
	must(t, err)

	kill := v.start(t)
	files, err := os.ReadDir(filepath.Join(projectRoot, "wasm/test/cases"))
	must(t, err)
	for _, file := range files {
		var names []string
		must(t, json.Unmarshal(v.run(t, `return (await import('/wasm/test/browser.js')).names(...args)`, file.Name()), &names))
		for _, name := range names {
			t.Run(file.Name()+"/"+name, func(t *testing.T) {
				v.run(t, `await (await import('/wasm/test/browser.js')).run(...args)`, file.Name(), name)
			})
		}
	}
	t.Run("offline edits survive a kill, conflict and converge", func(t *testing.T) {
		v.editOffline(t)
		kill()
		v.server.down.Store(false)
		v.start(t)
		v.resolveOnline(t)
	})
}

func (v *visitor) editOffline(t *testing.T) {
	v.server.append(t, "card")
	v.run(t, `
		globalThis.stores = [await connect('ann'), await connect('bob')]
		for (const store of stores) await store.sync.flush()`)
	v.server.down.Store(true)
	v.run(t, `for (const store of stores) {
		await store.append('notes', padded(1500))
		await store.append('card', [{ type: 'Renamed', data: store.name }], { expected: await store.head('card'), note: store.name })
		for await (const status of store.sync.watchStatus()) if (status.state === 'offline' && status.pending === 2) break
	}`)
}

func (v *visitor) resolveOnline(t *testing.T) {
	v.run(t, `
		const ann = await connect('ann')
		await ann.sync.flush()
		const [bob, bobsOtherTab] = [await connect('bob'), await open('bob')]
		await bob.sync.flush()
		const [conflict, ...others] = await bob.sync.conflicts()
		assert.deepEqual([conflict.note, conflict.reason.code, others], ['bob', 'conflict', []])
		const subscriptions = [ann, bobsOtherTab].map((store) => store.subscribeStream('card'))
		await bob.sync.retry([conflict.id])
		for (const subscription of subscriptions) {
			for await (const notice of subscription) if (notice.events?.some((event) => event.data === 'bob')) break
		}
		for (const store of [ann, bob]) {
			await store.sync.flush()
			assert.deepEqual((await store.load('card')).events.slice(1).map((event) => [event.data, event.pending]), [['ann', false], ['bob', false]])
			assert.deepEqual(await headsOf(store), { card: 3, notes: 3000 })
			await store.verify()
		}`)
	v.server.expectVersion(t, "card", 3)
	v.server.expectVersion(t, "notes", 3000)
}
