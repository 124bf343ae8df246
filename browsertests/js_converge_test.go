package browsertests

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"testing"

	"github.com/ferrylog/ferrylog/browsertests/browser"
	"github.com/ferrylog/ferrylog/client"
)

// logLine is an event as an app would give it.
type logLine struct {
	Stream string `json:"stream"`
	Type   string `json:"type"`
	Data   any    `json:"data"`
}

// The states of a device's network.
const (
	linkUp int32 = iota
	linkDown
	linkLosesAnswers
	linkStates
)

// device is a replica in a browser profile of its own, whose network fails on demand.
type device struct {
	browser *browser.Browser
	tab     *browser.Tab
	origin  string
	link    atomic.Int32
}

func startDevice(t *testing.T, server *url.URL) *device {
	d := &device{}
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.ModifyResponse = func(*http.Response) error {
		if d.link.Load() != linkUp {
			return errors.New("the answer is lost")
		}
		return nil
	}
	site := packageSite(t)
	site.Handlers["/v1/"] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.link.Load() == linkDown {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	})
	d.origin = serve(t, site).URL
	// The browser starts last and so ends first, or the site would wait for its long-poll.
	d.browser = startBrowser(t, browser.Options{})
	d.connect(t)
	return d
}

func (d *device) connect(t *testing.T) {
	d.tab = syncPage(t, d.browser, d.origin, "/")
	inPage(t, d.tab, `await connect({ token: args[0] })`, serveToken)
}

// write appends each line by itself, on the head that it expects, and streams side by side.
func (d *device) write(t *testing.T, lines []logLine) {
	inPage(t, d.tab, `
		dispatchEvent(new Event('online'))
		await Promise.all([...Map.groupBy(args[0] ?? [], (line) => line.stream)].map(async ([stream, lines]) => {
			let expected = await store.head(stream)
			for (const { type, data } of lines) expected = (await store.append(stream, [{ type, data }], { expected })).head
		}))`, lines)
}

// converge splits the log by stream over three devices, which write it in rounds while their networks
// come and go. One browser is restarted on the way. All must end with the log, as the server has it.
func converge(t *testing.T, log []logLine, rounds int, random *rand.Rand) {
	server, _ := startServe(t, filepath.Join(t.TempDir(), "store"))
	devices := []*device{startDevice(t, server), startDevice(t, server), startDevice(t, server)}
	owners := map[string]*device{}
	var states [linkStates]int
	for round := range rounds {
		shares := map[*device][]logLine{}
		for _, line := range log[round*len(log)/rounds : (round+1)*len(log)/rounds] {
			if owners[line.Stream] == nil {
				owners[line.Stream] = devices[len(owners)%len(devices)]
			}
			shares[owners[line.Stream]] = append(shares[owners[line.Stream]], line)
		}
		for _, d := range devices {
			d.link.Store(random.Int32N(linkStates))
			states[d.link.Load()]++
			d.write(t, shares[d])
		}
		if round == rounds/2 {
			d := devices[random.IntN(len(devices))]
			must(t, d.browser.Restart())
			d.connect(t)
		}
	}
	t.Logf("turns online: %d, offline: %d, with answers lost: %d", states[linkUp], states[linkDown], states[linkLosesAnswers])
	for _, d := range devices {
		d.link.Store(linkUp)
		inPage(t, d.tab, `dispatchEvent(new Event('online')); await store.sync.flush()`)
	}
	expectEverywhere(t, log, server.String(), devices[0].tab, devices[1].tab, devices[2].tab)
}

// expectEverywhere checks that the server has each line once and in the order of its stream, and that
// each replica, once flushed, has just the server's log.
func expectEverywhere(t *testing.T, log []logLine, serverURL string, replicas ...*browser.Tab) {
	t.Helper()
	server, err := client.New(serverURL, &client.Options{Token: serveToken})
	must(t, err)
	want, got := map[string][]logLine{}, map[string][]logLine{}
	for _, line := range log {
		want[line.Stream] = append(want[line.Stream], line)
	}
	var places []any
	for event, err := range server.ReadAll(t.Context(), nil) {
		must(t, err)
		line := logLine{Stream: event.Stream, Type: event.Type}
		must(t, json.Unmarshal(event.Payload, &line.Data))
		got[line.Stream] = append(got[line.Stream], line)
		places = append(places, []any{event.Position, event.Stream, event.Version, event.Type, line.Data})
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("the server's %d events are not the %d that were written", len(places), len(log))
	}
	for _, tab := range replicas {
		inPage(t, tab, `
			await store.sync.flush()
			assert.deepInclude(await store.sync.status(), { pending: 0, conflicts: 0 })
			const events = await store.readAll().toArray()
			assert.deepEqual(events.map((e) => [e.position, e.stream, e.version, e.type, e.data]), args[0])
			await store.verify()`, places)
	}
}

func TestJSSyncThreeFlakyDevicesConverge(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	log := make([]logLine, 400)
	for n := range log {
		log[n] = logLine{fmt.Sprint("case/", n/6+random.IntN(30)), fmt.Sprint("Step", random.IntN(9)), float64(n)}
	}
	converge(t, log, 8, random)
}
