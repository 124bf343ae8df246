package server

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/memstore"
)

var everything = core.Scope{""}

// grants are the test's subjects. A request names one as its token.
var grants = map[string]Grant{
	"owner":    {Read: everything, Write: everything, Admin: everything},
	"writer":   {Read: everything, Write: everything},
	"reader":   {Read: everything},
	"dropbox":  {Write: everything},
	"nobody":   {},
	"neighbor": {Read: core.Scope{"team/a"}, Write: core.Scope{"team/a"}, Admin: core.Scope{"team/a"}},
}

func byName(r *http.Request) (Grant, error) {
	name := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	grant, known := grants[name]
	if !known {
		return Grant{}, core.ErrUnauthenticated
	}
	grant.Subject = name
	return grant, nil
}

type fixture struct {
	*httptest.Server
	t       *testing.T
	store   *core.Store
	handler *Handler
	log     lockedBuffer
	served  chan Served
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(data)
}

func (b *lockedBuffer) has(text string) bool {
	b.Lock()
	defer b.Unlock()
	return strings.Contains(b.String(), text)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t *testing.T, options Options) *fixture {
	return serveStore(t, memstore.Open(), byName, options)
}

func serveStore(t *testing.T, store *core.Store, authorize Authorizer, options Options) *fixture {
	f := &fixture{t: t, store: store, served: make(chan Served, 1000)}
	options.Logger = slog.New(slog.NewTextHandler(&f.log, nil))
	options.Observe = func(served Served) { f.served <- served }
	var err error
	f.handler, err = New(store, authorize, &options)
	must(t, err)
	f.Server = httptest.NewServer(f.handler)
	t.Cleanup(func() {
		_ = f.handler.Close()
		f.Close()
		_ = store.Close()
	})
	return f
}

func (f *fixture) append(stream string, payloads ...string) {
	f.t.Helper()
	var events []core.NewEvent
	for _, payload := range payloads {
		events = append(events, core.NewEvent{Type: "T", Payload: []byte(payload), Time: time.UnixMilli(1)})
	}
	_, err := f.store.Append(context.Background(), stream, events, nil)
	must(f.t, err)
}

func (f *fixture) last() uint64 {
	state, err := f.store.State(context.Background())
	must(f.t, err)
	return state.Last
}

// start makes a request, with the route's own method. Headers are names and values in turn.
func (f *fixture) start(subject, target string, body io.Reader, headers ...string) *answer {
	f.t.Helper()
	path, _, _ := strings.Cut(target, "?")
	request, err := http.NewRequestWithContext(f.t.Context(), routes[path].method, f.URL+target, body)
	must(f.t, err)
	request.Header.Set("Authorization", "Bearer "+subject)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := f.Client().Do(request)
	must(f.t, err)
	f.t.Cleanup(func() { _ = response.Body.Close() })
	if response.Header.Get(httpapi.ProtocolHeader) != "1" {
		f.t.Errorf("%s has no protocol header", target)
	}
	return &answer{Response: response, t: f.t}
}

func (f *fixture) do(subject, target, body string, headers ...string) *answer {
	f.t.Helper()
	return f.start(subject, target, strings.NewReader(body), headers...).finish()
}

// awaitEnd returns how the next request to a route ended.
func (f *fixture) awaitEnd(route string) Served {
	for {
		if served := <-f.served; served.Route == route {
			return served
		}
	}
}

type answer struct {
	*http.Response
	t    *testing.T
	text string
	// broken is the error with which the body ended.
	broken error
}

func (a *answer) finish() *answer {
	body, err := io.ReadAll(a.Body)
	a.text, a.broken = a.text+string(body), err
	return a
}

func (a *answer) readUntil(text string) *answer {
	a.t.Helper()
	for part := make([]byte, 4096); !strings.Contains(a.text, text); {
		n, err := a.Body.Read(part)
		if a.text += string(part[:n]); err != nil && !strings.Contains(a.text, text) {
			a.t.Fatalf("%v before %s in %s", err, text, a.text)
		}
	}
	return a
}

func (a *answer) expect(status int, code core.Code) *answer {
	a.t.Helper()
	var failure core.Error
	_ = json.Unmarshal([]byte(a.text), &failure)
	if a.StatusCode != status || failure.Code != code {
		a.t.Fatalf("got %d %.300s, want %d %s", a.StatusCode, a.text, status, code)
	}
	return a
}

func (a *answer) ok() *answer {
	a.t.Helper()
	return a.expect(http.StatusOK, "")
}

// chunkOf exports a store that fill has written.
func chunkOf(t *testing.T, fill func(*fixture)) string {
	source := &fixture{t: t, store: memstore.Open()}
	defer source.store.Close()
	fill(source)
	var out strings.Builder
	must(t, source.store.Export(t.Context(), &out, nil))
	return out.String()
}

const oneEvent = `{"stream":"team/a/1","type":"T","data":1}`
