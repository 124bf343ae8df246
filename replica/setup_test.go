package replica_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/replica"
	"github.com/ferrylog/ferrylog/server"
)

// site is a server that replicas reach through the real client, without sockets, so that a test
// can run on the fake clock of synctest. A token is its user's name.
type site struct {
	t      *testing.T
	engine *memstore.Engine
	store  *core.Store

	mutex   sync.Mutex
	handler *server.Handler
	grants  map[string]server.Grant
	// inFront, if set, answers in the server's place.
	inFront  http.HandlerFunc
	requests map[string]int
}

var everything = core.Scope{""}

// scenario runs a test on a fake clock.
func scenario(t *testing.T, test func(*testing.T, *site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &site{t: t, grants: map[string]server.Grant{}, requests: map[string]int{}}
		s.grant("ann", everything, everything)
		s.grant("bob", everything, everything)
		s.serve(memstore.NewEngine())
		test(t, s)
	})
}

func openStore(t *testing.T, engine *memstore.Engine) *core.Store {
	t.Helper()
	backend, err := packed.Open(t.Context(), engine.Connect(), packed.Options{MergeInline: true})
	require.NoError(t, err)
	store := core.New(backend, nil)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

// serve starts the server on this data, in place of any that runs.
func (s *site) serve(engine *memstore.Engine) {
	s.engine, s.store = engine, openStore(s.t, engine)
	handler, err := server.New(s.store, s.authorize, &server.Options{SyncPageBytes: 20_000, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, handler.Close()) })
	var old *server.Handler
	s.change(func() { old, s.handler = s.handler, handler })
	if old != nil {
		require.NoError(s.t, old.Close())
	}
}

func (s *site) change(change func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change()
}

func (s *site) grant(user string, read, write core.Scope) {
	s.change(func() { s.grants[user] = server.Grant{Subject: user, Read: read, Write: write, Admin: write} })
}

func (s *site) authorize(r *http.Request) (grant server.Grant, err error) {
	s.change(func() { grant = s.grants[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")] })
	if grant.Subject == "" {
		return grant, core.ErrUnauthenticated
	}
	return grant, nil
}

func (s *site) count(device string) (count int) {
	s.change(func() { count = s.requests[device] })
	return count
}

func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	var handler http.Handler
	s.change(func() {
		s.requests[r.URL.Host]++
		if handler = s.handler; s.inFront != nil {
			handler = s.inFront
		}
	})
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

// options are those of a device that counts its requests under its name.
func (s *site) options(device, user string) *replica.Options {
	transport, err := client.New("http://"+device, &client.Options{Token: user, HTTPClient: &http.Client{Transport: s}})
	require.NoError(s.t, err)
	return &replica.Options{Transport: transport}
}

func (s *site) open(engine *memstore.Engine, options *replica.Options) *replica.Replica {
	r, err := replica.Open(s.t.Context(), openStore(s.t, engine), options)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, r.Close()) })
	return r
}

// device returns a new replica that has caught up.
func (s *site) device(user string) *replica.Replica {
	r := s.open(memstore.NewEngine(), s.options(user, user))
	flush(s.t, r)
	return r
}

func events(payloads ...string) (list []core.NewEvent) {
	for _, payload := range payloads {
		list = append(list, core.NewEvent{Type: "Noted", Payload: []byte(payload)})
	}
	return list
}

type appender interface {
	Append(context.Context, string, []core.NewEvent, *core.AppendOptions) (core.AppendResult, error)
}

func add(t *testing.T, to appender, stream string, expected core.Expectation, payloads ...string) core.AppendResult {
	t.Helper()
	result, err := to.Append(t.Context(), stream, events(payloads...), &core.AppendOptions{Expected: expected, Note: []byte("add " + payloads[0])})
	require.NoError(t, err)
	return result
}

func flush(t *testing.T, r *replica.Replica) replica.Flushed {
	t.Helper()
	r.Resume()
	flushed, err := r.Flush(t.Context())
	require.NoError(t, err)
	return flushed
}

// status is the replica's once nothing more happens without the clock.
func status(t *testing.T, r *replica.Replica) replica.Status {
	t.Helper()
	synctest.Wait()
	status, err := r.Status(t.Context())
	require.NoError(t, err)
	return status
}

func conflicts(t *testing.T, r *replica.Replica) []replica.Conflict {
	t.Helper()
	list, err := r.Conflicts(t.Context())
	require.NoError(t, err)
	return list
}

// log gives $all as "stream@version=payload", with a "?" after each pending event.
func log(t *testing.T, store *core.Store) string {
	t.Helper()
	var text strings.Builder
	for event, err := range store.ReadAll(t.Context(), nil) {
		require.NoError(t, err)
		fmt.Fprintf(&text, " %s@%d=%s", event.Stream, event.Version, event.Payload)
		if event.Pending {
			text.WriteString("?")
		}
	}
	return strings.TrimSpace(text.String())
}
