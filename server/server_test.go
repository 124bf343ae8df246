package server

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/memstore"
)

func TestWhatIsReadCanBeAppended(t *testing.T) {
	f := newFixture(t, Options{})
	const data = `"data":{"n": 12345678901234567890.10}`
	f.do("writer", "/v1/append", `{"stream":"a/../b//c","type":"T",`+data+`,"author":"forged"}`).ok()
	read := f.do("reader", "/v1/read?stream=a/../b//c", "").ok().text
	f.do("owner", "/v1/append", read).ok()
	all := f.do("reader", "/v1/all", "").ok().text
	if strings.Count(all, data) != 2 || !strings.Contains(read, `"author":"writer"`) || !strings.Contains(all, `"author":"owner"`) {
		t.Errorf("got %s", all)
	}
}

func TestBadRequestsAreNamed(t *testing.T) {
	f := newFixture(t, Options{})
	for _, target := range []string{
		"/v1/read", "/v1/read?stream=a&stream=b", "/v1/read?stream=a&from=-1", "/v1/all?limt=1", "/v1/all?backward=no", "/v1/all?stream=",
		"/v1/all?path=a/", "/v1/all?a=%zz", "/v1/subscribe?after=x", "/v1/export?from=2", "/v1/import?atomicity=some", "/v1/append",
	} {
		f.do("owner", target, "").expect(http.StatusBadRequest, core.ErrInvalid)
	}
	for _, body := range []string{`{"stream":"a"}`, `[{"stream":"a","befor":2,"deleted":true}]`, `[{"stream":"\ud800","deleted":true}]`, `[] []`} {
		f.do("owner", "/v1/erase", body).expect(http.StatusBadRequest, core.ErrMalformed)
	}
	f.do("owner", "/v1/append", oneEvent+"\n{").expect(http.StatusBadRequest, core.ErrMalformed)
	f.do("owner", "/v1/nothing", "").expect(http.StatusNotFound, core.ErrInvalid)
	if f.last() != 0 {
		t.Error("something was written")
	}
}

func TestItWorksUnderAPrefix(t *testing.T) {
	f := newFixture(t, Options{})
	for _, prefix := range []string{"/api/events", "/api/events/"} {
		for method, status := range map[string]int{http.MethodGet: http.StatusOK, http.MethodDelete: http.StatusMethodNotAllowed} {
			request, recorder := httptest.NewRequest(method, "/api/events/v1/info", nil), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer owner")
			if http.StripPrefix(prefix, f.handler).ServeHTTP(recorder, request); recorder.Code != status {
				t.Errorf("%s under %s: %d", method, prefix, recorder.Code)
			}
		}
	}
}

func TestResponsesAreCompressed(t *testing.T) {
	f := newFixture(t, Options{})
	f.append("s", strings.Repeat("1", 100_000))
	for _, encoding := range []string{"gzip", "zstd"} {
		for _, path := range []string{"/v1/all", "/v1/export"} {
			if a := f.do("owner", path, "", "Accept-Encoding", encoding); a.Header.Get("Content-Encoding") != encoding || len(a.text) > 2000 {
				t.Errorf("%s in %s: %d bytes, %v", path, encoding, len(a.text), a.Header)
			}
		}
	}
}

func TestAnIdleSubscriptionSendsHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memstore.Open()
		defer store.Close()
		handler, err := New(store, byName, nil)
		must(t, err)
		time.AfterFunc(5*httpapi.Heartbeat/2, func() { _ = handler.Close() })
		request, recorder := httptest.NewRequest(http.MethodGet, "/v1/subscribe", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer owner")
		defer func() {
			if cause, body := recover(), recorder.Body.String(); cause == nil || !strings.Contains(body, "}\n\n\n{") {
				t.Errorf("ended with %v after %q", cause, body)
			}
		}()
		handler.ServeHTTP(recorder, request)
	})
}

// spy is a backend whose purges a test sees and decides, and whose reads can fail.
type spy struct {
	core.Backend
	purges  chan error
	failure error
}

func newSpy(t *testing.T) *spy {
	backend, err := packed.Open(t.Context(), memstore.NewEngine(), packed.TinyOptions())
	must(t, err)
	return &spy{Backend: backend, purges: make(chan error)}
}

func (s *spy) Purge(context.Context) error { return <-s.purges }

func (s *spy) View(ctx context.Context, read func(core.Snapshot) error) error {
	if s.failure != nil {
		return s.failure
	}
	return s.Backend.View(ctx, read)
}

func TestAPurgeFollowsEachErasure(t *testing.T) {
	backend := newSpy(t)
	store := core.New(backend, nil)
	must(t, store.DeleteStream(t.Context(), "before the start"))
	f := serveStore(t, store, byName, Options{PurgeDelay: time.Millisecond})
	backend.purges <- nil
	f.do("owner", "/v1/erase", `[{"stream":"s","deleted":true}]`).expect(http.StatusNoContent, "")
	backend.purges <- core.Errorf(core.ErrUnavailable, "try again")
	backend.purges <- nil

	patient := serveStore(t, store, byName, Options{PurgeDelay: time.Hour})
	patient.do("owner", "/v1/erase", `[{"stream":"t","deleted":true}]`).expect(http.StatusNoContent, "")
	go func() { _ = patient.handler.Close() }()
	backend.purges <- nil
}

func TestTheStoresOwnErrorsAreLoggedNotSent(t *testing.T) {
	for code, status := range map[core.Code]int{core.ErrUnavailable: 503, core.ErrCorrupt: 500, core.ErrQuota: 507} {
		backend := newSpy(t)
		backend.failure = &core.Error{Code: code, Message: "at team/ab/x", Stream: "team/ab/x"}
		f := serveStore(t, core.New(backend, nil), byName, Options{})
		if a := f.do("neighbor", "/v1/all", "").expect(status, code); strings.Contains(a.text, "team/ab") || !f.log.has("team/ab") {
			t.Errorf("sent %s, logged %s", a.text, f.log.String())
		}
	}
}
