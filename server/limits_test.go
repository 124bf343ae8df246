package server

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
	"github.com/ferrylog/ferrylog/memstore"
)

// dial sends the start of a request, and leaves the rest to the test.
func (f *fixture) dial(subject, target string, length int64) net.Conn {
	conn, err := net.Dial("tcp", f.Listener.Addr().String())
	must(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	path, _, _ := strings.Cut(target, "?")
	_, err = fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", routes[path].method, target, subject, length)
	must(f.t, err)
	return conn
}

func answerOn(t *testing.T, conn net.Conn) *answer {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // the connection's cleanup does
	must(t, err)
	return (&answer{Response: response, t: t}).finish()
}

func TestOversizedBodiesAreRefusedUnread(t *testing.T) {
	f := newFixture(t, Options{})
	for _, path := range []string{"/v1/append", "/v1/import", "/v1/erase", "/v1/sync"} {
		answerOn(t, f.dial("owner", path, 1<<40)).expect(http.StatusRequestEntityTooLarge, core.ErrTooLarge)
	}
	unknownLength := io.MultiReader(strings.NewReader(strings.Repeat("x", 25<<20)))
	f.start("owner", "/v1/append", unknownLength).finish().expect(http.StatusRequestEntityTooLarge, core.ErrTooLarge)
}

func TestCompressedBodiesAreRefused(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(oneEvent))
	must(t, w.Close())
	newFixture(t, Options{}).do("owner", "/v1/append", packed.String(), "Content-Encoding", "gzip").expect(http.StatusUnsupportedMediaType, core.ErrInvalid)
}

func TestChunksThatClaimTooMuchCostLittleMemory(t *testing.T) {
	const header = "\xa2\x00\x44nxch\x01\x01"
	var empty bytes.Buffer
	w := chunk.NewWriter(&empty, chunk.Header{})
	for i := range 1_000_000 {
		must(t, w.Heading(chunk.Heading{Stream: fmt.Append(nil, i)}))
	}
	must(t, w.Close())
	f := newFixture(t, Options{})
	for name, c := range map[string]struct {
		body   string
		status int
		code   core.Code
	}{
		"a huge item":    {header + "\xa1\x00\x41s\x82\x00\x5b\x00\x00\x01\x00\x00\x00\x00\x00", http.StatusRequestEntityTooLarge, core.ErrTooLarge},
		"deep nesting":   {header + "\xa2\x00\x41s\x18\x63" + strings.Repeat("\x81", 1<<17), http.StatusBadRequest, ""},
		"empty sections": {empty.String(), http.StatusOK, ""},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		a := f.do("owner", "/v1/import", c.body)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; a.StatusCode != c.status || !strings.Contains(a.text, string(c.code)) || allocated > uint64(4<<20+3*len(c.body)) {
			t.Errorf("%s: %d %.200s, with %d bytes allocated", name, a.StatusCode, a.text, allocated)
		}
	}
	f.do("owner", "/v1/append", oneEvent).ok()
}

func TestSlowSendersAreDropped(t *testing.T) {
	f := newFixture(t, Options{StallTimeout: 200 * time.Millisecond})
	stalled, unauthorised, trickling := f.dial("owner", "/v1/append", 1000), f.dial("stranger", "/v1/append", 1000), f.dial("owner", "/v1/append", 1<<20)
	go func() {
		for range 2000 {
			if _, err := trickling.Write([]byte(" ")); err != nil {
				return
			}
			time.Sleep(20 * time.Millisecond)
		}
	}()
	answerOn(t, stalled).expect(http.StatusRequestTimeout, core.ErrUnavailable)
	answerOn(t, unauthorised).expect(http.StatusUnauthorized, core.ErrUnauthenticated)
	for range 3 {
		if served := f.awaitEnd("/v1/append"); served.BytesIn > 1000 {
			t.Errorf("a trickle went on for %d bytes", served.BytesIn)
		}
	}
}

func (f *fixture) fillPastSocketBuffers(stream string) {
	for range 6 {
		f.append(stream, strings.Repeat("1", 4<<20))
	}
}

func TestStalledReadersAreDropped(t *testing.T) {
	f := newFixture(t, Options{StallTimeout: 200 * time.Millisecond})
	f.fillPastSocketBuffers("s")
	for _, path := range []string{"/v1/all", "/v1/subscribe", "/v1/export"} {
		f.dial("owner", path, 0)
		if served := f.awaitEnd(path); served.Code != core.ErrCanceled || f.log.has("failed") {
			t.Errorf("%s ended as %+v, and logged %q", path, served, f.log.String())
		}
	}
}

func TestSubscriptionsAreCapped(t *testing.T) {
	f := newFixture(t, Options{MaxSubscriptions: 3, MaxSubscriptionsPerSubject: 2})
	subscribe := func(subject string) *answer { return f.start(subject, "/v1/subscribe", nil).readUntil("caughtUp") }
	first, second := subscribe("owner"), subscribe("owner")
	f.do("owner", "/v1/subscribe", "").expect(http.StatusTooManyRequests, core.ErrUnavailable)
	subscribe("reader")
	f.do("writer", "/v1/subscribe", "").expect(http.StatusTooManyRequests, core.ErrUnavailable)
	f.do("owner", "/v1/append", oneEvent).ok()
	second.readUntil("team/a/1")
	must(t, first.Body.Close())
	for f.awaitEnd("/v1/subscribe").Status != http.StatusOK {
	}
	subscribe("writer")
}

func (f *fixture) awaitUsage(reached func(subject *usage) bool) {
	for l := f.handler.limits; ; time.Sleep(time.Millisecond) {
		l.mutex.Lock()
		done := reached(l.usageOf("owner"))
		l.mutex.Unlock()
		if done {
			return
		}
	}
}

func TestOneSubjectCannotTakeAllRequestsOrMemory(t *testing.T) {
	f := newFixture(t, Options{MaxBodyMemory: 2 << 20, MaxRequestsPerSubject: 2})
	large := strings.Repeat("\n", 1<<20) + oneEvent
	_, err := io.WriteString(f.dial("owner", "/v1/append", 2<<20), large[:1<<20])
	must(t, err)
	f.awaitUsage(func(used *usage) bool { return used.bodyBytes == 1<<20-freeBodyBytes })
	f.do("owner", "/v1/append", large[400<<10:]).expect(http.StatusTooManyRequests, core.ErrUnavailable)
	f.do("owner", "/v1/append", oneEvent).ok()
	f.do("writer", "/v1/append", large).ok()
	f.do("writer", "/v1/append", large[:400<<10]+large).expect(http.StatusRequestEntityTooLarge, core.ErrTooLarge)
	f.do("writer", "/v1/import?atomicity=perStream", chunkOf(t, func(f *fixture) { f.append("s", large, large, large) })).ok()

	second := f.dial("owner", "/v1/append", 10)
	f.awaitUsage(func(used *usage) bool { return used.requests == 2 })
	f.do("owner", "/v1/info", "").expect(http.StatusTooManyRequests, core.ErrUnavailable)
	f.do("writer", "/v1/info", "").ok()
	must(t, second.Close())
	f.CloseClientConnections()
	f.awaitUsage(func(used *usage) bool { return used.idle() && f.handler.limits.total.bodyBytes == 0 })
}

func TestAWaitingSyncStillCountsItsBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memstore.Open()
		defer store.Close()
		handler, err := New(store, byName, &Options{MaxBodyMemory: 2 << 20})
		must(t, err)
		defer handler.Close()
		body := wire.Encode(&wire.Request{Version: wire.Version, Scope: everything, Held: everything, WaitMillis: 1000, Events: make([]byte, 1<<20)})
		statuses := make(chan int)
		for range 2 {
			go func() {
				request, recorder := httptest.NewRequest(http.MethodPost, "/v1/sync", bytes.NewReader(body)), httptest.NewRecorder()
				request.Header.Set("Authorization", "Bearer reader")
				handler.ServeHTTP(recorder, request)
				statuses <- recorder.Code
			}()
			synctest.Wait()
		}
		if got := [2]int{<-statuses, <-statuses}; got != [2]int{http.StatusTooManyRequests, http.StatusOK} {
			t.Errorf("the second and the first got %v", got)
		}
	})
}

func TestTheRateIsPerSubject(t *testing.T) {
	f := newFixture(t, Options{RequestsPerSecond: 0.001})
	f.do("owner", "/v1/info", "").ok()
	if f.do("owner", "/v1/info", "").expect(http.StatusTooManyRequests, core.ErrUnavailable).Header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	f.do("reader", "/v1/info", "").ok()
}

func TestIdleSubjectsAreForgotten(t *testing.T) {
	l := newLimits(&Options{MaxRequestsPerSubject: 1})
	for i := range 10_000 {
		seat, err := l.admit(fmt.Sprint(i), false)
		must(t, err)
		seat.leave()
	}
	if len(l.subjects) > 100 {
		t.Errorf("%d subjects are kept", len(l.subjects))
	}
}

func (a *answer) expectBreak(code core.Code) {
	a.t.Helper()
	if a.finish(); a.broken == nil || !strings.Contains(a.text, `{"error":{"code":"`+string(code)) {
		a.t.Errorf("ended with %v after %s", a.broken, a.text[max(len(a.text)-200, 0):])
	}
}

func TestLongRequestsEndWithTheGrant(t *testing.T) {
	f := serveStore(t, memstore.Open(), func(r *http.Request) (Grant, error) {
		life, _ := time.ParseDuration(r.Header.Get("Life"))
		return Grant{Subject: "s", Read: everything, Expires: time.Now().Add(life)}, nil
	}, Options{})
	f.do("", "/v1/info", "", "Life", "-1s").expect(http.StatusUnauthorized, core.ErrUnauthenticated)
	f.start("", "/v1/subscribe", nil, "Life", "1s").expectBreak(core.ErrUnauthenticated)
}

func TestLongRequestsEndAtClose(t *testing.T) {
	f := newFixture(t, Options{})
	f.fillPastSocketBuffers("s")
	subscription := f.start("owner", "/v1/subscribe?fromNow", nil).readUntil("caughtUp")
	read := f.start("owner", "/v1/all", nil, "Accept-Encoding", "identity")
	must(t, f.handler.Close())
	subscription.expectBreak(core.ErrUnavailable)
	read.expectBreak(core.ErrUnavailable)
	f.do("owner", "/v1/append", oneEvent).expect(http.StatusServiceUnavailable, core.ErrUnavailable)
}
