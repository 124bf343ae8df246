package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/internal/wire"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/server"
)

// world is the real replica and server code on one goroutine, with a seeded clock, network and disk.
type world struct {
	rng     *rand.Rand
	now     time.Time
	options packed.Options
	fault   fault
	log     []string

	disk     *flakyDisk
	store    *core.Store
	handler  *server.Handler
	restores []func() *memstore.Engine
	grants   map[string]server.Grant
	hookDown bool
	erased   map[string]bool

	devices []*device
	network []*message
	// seen has, for each exact append, the histories that it was made on: one for each attempt.
	seen   map[string][]map[string]history
	serial int
}

// fault breaks the protocol on the wire, to show that the checks notice.
type fault struct {
	request  func(*world, *wire.Request)
	response func(*wire.Request, *wire.Response)
}

type device struct {
	name, user string
	disk       *flakyDisk
	tabs       []*tab
	// acknowledged has every append that returned, until the app replaces or discards it.
	acknowledged map[string]acknowledged
}

type acknowledged struct{ streams []string }

type tab struct {
	*Replica
	session session
	round   *round
	// heads are ones that the app read earlier, and may still be deciding on.
	heads map[string]history
}

// history is a stream as someone saw it: its head, and the ids of its events by version.
type history struct {
	head core.Head
	ids  map[uint64]string
}

// message is a request on its way or, once it has a response, that.
type message struct {
	user              string
	tab               *tab
	round             *round
	request, response []byte
}

// flakyDisk can fail its next commit, before or after storing it.
type flakyDisk struct {
	*memstore.Engine
	next *diskFault
}

type diskFault struct{ before, after bool }

func (d *flakyDisk) Commit(change *packed.Change) error {
	fault := *d.next
	*d.next = diskFault{}
	if fault.before {
		return core.Errorf(core.ErrQuota, "the simulated disk is full")
	}
	if err := d.Engine.Commit(change); err != nil || !fault.after {
		return err
	}
	return core.Errorf(core.ErrOutcomeUnknown, "the simulated disk did not answer")
}

func newDisk(engine *memstore.Engine) *flakyDisk { return &flakyDisk{engine, &diskFault{}} }

// failure is what a check panics with.
type failure struct{ error }

func failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func check(err error) {
	if err != nil {
		failf("unexpected error: %w", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// tolerate lets through the errors of the flaky disk and the given ones, and says whether there was none.
func tolerate(err error, codes ...core.Code) bool {
	for _, code := range append(codes, core.ErrQuota, core.ErrOutcomeUnknown) {
		if errors.Is(err, code) {
			return false
		}
	}
	check(err)
	return true
}

func pick[T any](w *world, choices []T) T { return choices[w.rng.IntN(len(choices))] }

var background = context.Background()

func newWorld(seed uint64, fault fault) *world {
	w := &world{
		rng: rand.New(rand.NewPCG(seed, 0)), now: time.UnixMilli(1 << 40), fault: fault,
		options: packed.Options{MergeInline: true, TailCommits: 40},
		erased:  map[string]bool{}, grants: map[string]server.Grant{}, seen: map[string][]map[string]history{},
	}
	if w.rng.IntN(4) == 0 {
		w.options = packed.TinyOptions()
	}
	w.options.StoreID = "store"
	w.startServer(memstore.NewEngine())
	for i := range 2 + w.rng.IntN(2) {
		user := pick(w, []string{"ann", "bob"})
		w.grants[user] = server.Grant{Subject: user, Read: core.Scope{""}, Write: core.Scope{""}}
		w.addDevice(&device{name: fmt.Sprint("d", i), user: user, disk: newDisk(memstore.NewEngine()), acknowledged: map[string]acknowledged{}})
	}
	return w
}

func (w *world) note(format string, args ...any) { w.log = append(w.log, fmt.Sprintf(format, args...)) }

func (w *world) open(disk *flakyDisk) *core.Store {
	*disk.next = diskFault{}
	backend := must(packed.Open(background, &quietDisk{&flakyDisk{disk.Connect(), disk.next}}, w.options))
	return core.New(backend, &core.Options{Now: func() time.Time { return w.now }, Random: w.rng.Uint64})
}

// quietDisk gives no hints, which would start goroutines.
type quietDisk struct{ *flakyDisk }

func (quietDisk) Watch(func()) {}

func (w *world) startServer(engine *memstore.Engine) {
	w.stopServer()
	w.disk = newDisk(engine)
	w.store = w.open(w.disk)
	authorize := func(r *http.Request) (server.Grant, error) { return w.grants[r.Header.Get("User")], nil }
	w.handler = must(server.New(w.store, authorize, &server.Options{
		SyncPageBytes: pick(w, []int{1, 150, 1000, 1 << 20}), PurgeDelay: time.Hour,
		Logger: slog.New(slog.NewTextHandler(io.Discard, nil)), Validate: w.validate,
	}))
}

func (w *world) validate(_ context.Context, _ server.Grant, runs []core.Run) error {
	if w.hookDown {
		return errors.New("the validator's database is down")
	}
	if len(runs[0].Events) > 0 && runs[0].Events[0].Type == "Bad" {
		return core.ErrInvalid
	}
	return nil
}

func (w *world) stopServer() {
	if w.handler != nil {
		*w.disk.next = diskFault{}
		check(w.handler.Close())
		check(w.store.Close())
	}
}

func (w *world) addDevice(d *device) {
	for range 1 + w.rng.IntN(2) {
		d.tabs = append(d.tabs, w.openTab(d))
	}
	w.devices = append(w.devices, d)
}

func (w *world) openTab(d *device) *tab {
	t := &tab{Replica: must(attach(background, w.open(d.disk), nil)), heads: map[string]history{}}
	t.session.replica = t.Replica
	return t
}

// send starts a round. Like the real loop, the tab then forgets its last one.
func (w *world) send(d *device, t *tab) *message {
	t.round = must(t.session.prepare(background))
	return &message{user: d.user, tab: t, round: t.round, request: wire.Encode(t.round.request)}
}

// serve returns the message with its response, or nil if the server failed.
func (w *world) serve(m *message) *message {
	var request wire.Request
	check(wire.Decode(m.request, &request))
	if w.fault.request != nil {
		w.fault.request(w, &request)
	}
	r := httptest.NewRequest(http.MethodPost, "/v1/sync", bytes.NewReader(wire.Encode(&request)))
	r.Header.Set("User", m.user)
	recorder := httptest.NewRecorder()
	w.handler.ServeHTTP(recorder, r)
	if recorder.Code == http.StatusServiceUnavailable || recorder.Code == http.StatusInsufficientStorage {
		return nil
	}
	if recorder.Code != http.StatusOK {
		failf("the server answered %d: %s", recorder.Code, recorder.Body)
	}
	answered := *m
	answered.response = recorder.Body.Bytes()
	return &answered
}

func (w *world) receive(m *message) (reached progress) {
	t := m.tab
	if t.round != m.round {
		return reached
	}
	t.round = nil
	response := must(t.receive(m.round.request, m.response))
	if w.fault.response != nil {
		w.fault.response(m.round.request, response.Response)
	}
	reached, err := t.session.apply(background, m.round, response)
	tolerate(err)
	return reached
}

// roundTrip is a round on a network that behaves.
func (w *world) roundTrip(d *device, t *tab) progress {
	if answered := w.serve(w.send(d, t)); answered != nil {
		return w.receive(answered)
	}
	return progress{}
}

// look runs read on the newest state, so that it need not pass on the errors of a stale one.
func look(store *core.Store, read func(*core.View)) {
	must(store.State(background))
	check(store.View(background, func(v *core.View) error {
		read(v)
		return nil
	}))
}
