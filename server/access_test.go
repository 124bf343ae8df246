package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/internal/wire"
	"github.com/ferrylog/ferrylog/memstore"
)

// world makes a server whose answers differ from another world's only by where the hidden streams
// are. Its ids, tags, times and positions are the same in each.
func world(t *testing.T, hidden string) *fixture {
	same := func() uint64 { return 7 }
	options := packed.TinyOptions()
	options.StoreID = "same"
	backend, err := packed.Open(t.Context(), memstore.NewEngine(), options)
	must(t, err)
	f := serveStore(t, core.New(backend, &core.Options{Now: func() time.Time { return time.UnixMilli(1) }, Random: same}), byName, Options{})
	f.append("team/a/1", `"open"`)
	f.append(hidden+"/x", `"classified"`, `"classified"`)
	f.append(hidden+"/gone", `"classified"`)
	must(t, f.store.DeleteStream(t.Context(), hidden+"/gone"))
	return f
}

type probe struct {
	query, body string
	sync        *wire.Request
	// writes says that it changes the store if it is allowed.
	writes bool
}

func (p probe) run(f *fixture, subject, path string) string {
	body := p.body
	if p.sync != nil {
		state, err := f.store.State(f.t.Context())
		must(f.t, err)
		request := *p.sync
		request.Version, request.StoreID, request.Subject = wire.Version, state.StoreID, subject
		body = string(wire.Encode(&request))
	}
	a := f.start(subject, path+"?"+p.query, strings.NewReader(body))
	if routes[path].waits && p.sync == nil && a.StatusCode == http.StatusOK {
		a.readUntil("caughtUp")
	} else {
		a.finish()
	}
	return fmt.Sprint(a.StatusCode, " ", a.text)
}

func probesOf(t *testing.T) map[string][]probe {
	// "team/ab" starts with the neighbor's path, but is not under it.
	reads := []probe{{}, {query: "path=team"}, {query: "path=team/ab"}}
	named := []probe{{query: "stream=team/ab/x"}}
	push := func(run core.Run) *wire.Request {
		shapes, events := wire.Pack([]core.Batch{{ID: "b", Attempt: 1, Runs: []core.Run{run}}})
		return &wire.Request{Batches: shapes, Events: events}
	}
	event := []core.NewEvent{{Type: "T", Time: time.UnixMilli(1)}}
	clash := chunkOf(t, func(f *fixture) { f.append("team/ab/x", "1") })
	return map[string][]probe{
		"/v1/info": {{}}, "/v1/verify": {{}}, "/v1/backup": {{}}, "/v1/purge": {{}},
		"/v1/read": named, "/v1/streams": reads, "/v1/erasures": reads,
		"/v1/head":      append(named, probe{query: "stream=team/ab/gone"}),
		"/v1/all":       append(append(reads, named...), probe{query: "type=T&backward"}),
		"/v1/subscribe": append(reads, named...),
		"/v1/export":    append(append(reads, named...), probe{query: "byStream"}, probe{query: "stream=team/a/1&stream=team/ab/x"}),
		"/v1/append": {
			{body: `{"stream":"team/ab/x","type":"T"}`, writes: true},
			{body: oneEvent + "\n" + `{"stream":"team/ab/x","type":"T"}`, writes: true},
			{body: `{"stream":"team/ab/x","expected":"exists"}`},
			{body: `{"stream":"team/ab/gone","expected":"any"}`},
		},
		"/v1/import": {
			{body: clash}, {query: "atomicity=perStream", body: clash}, {query: "skipPresent", body: clash},
			{query: "prefix=team/ab/", body: chunkOf(t, func(f *fixture) { f.append("new", "1") }), writes: true},
		},
		"/v1/erase": {{body: `[{"stream":"team/a/1","before":2},{"stream":"team/ab/x","deleted":true}]`, writes: true}},
		"/v1/sync": {
			{sync: &wire.Request{Scope: everything}},
			{sync: push(core.Run{Stream: "team/ab/x", Events: event}), writes: true},
			{sync: push(core.Run{Stream: "team/ab/x", Expected: core.Exists})},
			{sync: &wire.Request{Erase: []core.Erasure{{Stream: "team/ab/x", Deleted: true}}}, writes: true},
		},
	}
}

func TestNoRouteServesASubjectWithoutTheGrant(t *testing.T) {
	probes := probesOf(t)
	// These give the owner the same answer in both worlds.
	blind := map[string]bool{"/v1/info": true, "/v1/verify": true, "/v1/purge": true}
	for path := range routes {
		if len(probes[path]) == 0 {
			t.Errorf("%s has no probe", path)
		}
		for i, p := range probes[path] {
			t.Run(fmt.Sprint(path, "/", i), func(t *testing.T) {
				with, without := world(t, "team/ab"), world(t, "team/zz")
				before := with.last()
				for _, subject := range []string{"stranger", "nobody", "neighbor"} {
					got, other := p.run(with, subject, path), p.run(without, subject, path)
					if got != other || strings.Contains(got, "classified") {
						t.Errorf("%s can tell the worlds apart:\n%q\n%q", subject, got, other)
					}
					if subject == "stranger" && !strings.HasPrefix(got, "401") {
						t.Errorf("a stranger got %q", got)
					}
					if with.last() != before {
						t.Fatalf("%s has written", subject)
					}
				}
				if p.writes {
					if p.run(with, "reader", path); with.last() != before {
						t.Fatal("a reader has written")
					}
				}
				got, other := p.run(with, "owner", path), p.run(without, "owner", path)
				if p.writes && with.last() == before || !p.writes && !blind[path] && got == other {
					t.Errorf("the probe shows the owner nothing either: %q", got)
				}
			})
		}
	}
}

func TestAdminRoutesNeedAnAdmin(t *testing.T) {
	f := newFixture(t, Options{})
	for _, path := range []string{"/v1/backup", "/v1/verify", "/v1/purge", "/v1/erasures", "/v1/erase"} {
		f.do("writer", path, "").expect(http.StatusForbidden, core.ErrForbidden)
	}
	f.do("neighbor", "/v1/backup", "").expect(http.StatusForbidden, core.ErrForbidden)
	f.do("neighbor", "/v1/verify", "").expect(http.StatusForbidden, core.ErrForbidden)
}

func TestAWriterWithoutReadAccessLearnsNoVersions(t *testing.T) {
	with, without := world(t, "team/ab"), world(t, "team/zz")
	for _, body := range []string{`{"stream":"team/ab/x","type":"T"}`, `{"stream":"team/ab/x","type":"T","expected":0}`} {
		if got, other := with.do("dropbox", "/v1/append", body).text, without.do("dropbox", "/v1/append", body).text; got != other {
			t.Errorf("%s\n%s", got, other)
		}
	}
	with.do("dropbox", "/v1/append", `{"stream":"team/ab/gone","type":"T"}`).expect(http.StatusForbidden, core.ErrForbidden)
	with.do("dropbox", "/v1/import", chunkOf(t, func(f *fixture) { f.append("new", "1") })).expect(http.StatusForbidden, core.ErrForbidden)
}

func TestOnlyAnAdminImportsAuthorsAndErasures(t *testing.T) {
	f := newFixture(t, Options{})
	signed := chunkOf(t, func(source *fixture) {
		_, err := source.store.Append(t.Context(), "s", []core.NewEvent{{Type: "T"}}, &core.AppendOptions{Author: "claimed"})
		must(t, err)
	})
	for subject, author := range map[string]string{"writer": "writer", "owner": "claimed"} {
		f.do(subject, "/v1/import?prefix="+subject+"/", signed).ok()
		if events, _, err := f.store.Load(t.Context(), subject+"/s"); err != nil || events[0].Author != author {
			t.Errorf("%s imported %+v, %v", subject, events, err)
		}
	}
	deletion := chunkOf(t, func(source *fixture) { must(t, source.store.DeleteStream(t.Context(), "unwritten")) })
	f.do("writer", "/v1/import", deletion).expect(http.StatusForbidden, core.ErrForbidden)
	f.do("writer", "/v1/import?applyErasures", signed).expect(http.StatusForbidden, core.ErrForbidden)
	f.do("owner", "/v1/import", deletion).ok()
	f.do("writer", "/v1/append", `{"stream":"unwritten","type":"T"}`).expect(http.StatusGone, core.ErrDeleted)
}

func TestAFailingAuthoriserIsUnavailableNotADenial(t *testing.T) {
	for name, authorize := range map[string]Authorizer{
		"error":      func(*http.Request) (Grant, error) { return Grant{}, errors.New("internal detail") },
		"other code": func(*http.Request) (Grant, error) { return Grant{}, core.Errorf(core.ErrInvalid, "internal detail") },
		"panic":      func(*http.Request) (Grant, error) { panic("internal detail") },
		"bad path": func(*http.Request) (Grant, error) {
			return Grant{Subject: "s", Read: core.Scope{"internal detail/"}}, nil
		},
		"no subject": func(*http.Request) (Grant, error) { return Grant{Read: everything}, nil },
	} {
		f := serveStore(t, memstore.Open(), authorize, Options{})
		a := f.do("owner", "/v1/all", "").expect(http.StatusServiceUnavailable, core.ErrUnavailable)
		if strings.Contains(a.text, "internal detail") || !f.log.has("internal detail") && name != "no subject" {
			t.Errorf("%s: sent %s, logged %s", name, a.text, f.log.String())
		}
	}
	if _, err := New(memstore.Open(), nil, nil); !errors.Is(err, core.ErrInvalid) {
		t.Errorf("a handler without an authoriser: %v", err)
	}
}

func TestTheValidatorGuardsEveryWayOfWriting(t *testing.T) {
	verdicts := make(chan error, 1)
	f := newFixture(t, Options{Validate: func(_ context.Context, grant Grant, runs []core.Run) error {
		if verdict := <-verdicts; grant.Subject == "writer" && runs[0].Stream == "team/a/1" {
			return verdict
		}
		panic("a bug")
	}})
	send := func(verdict error, subject, id string) *answer {
		verdicts <- verdict
		return f.do(subject, "/v1/append?id="+id, oneEvent)
	}
	no := core.Errorf(core.ErrInvalid, "the cart is closed")
	if a := send(no, "writer", "1").expect(http.StatusBadRequest, core.ErrInvalid); !strings.Contains(a.text, no.Message) {
		t.Errorf("the message was lost: %s", a.text)
	}
	send(errors.New("the database is down"), "writer", "1").expect(http.StatusServiceUnavailable, core.ErrUnavailable)
	send(nil, "owner", "1").expect(http.StatusServiceUnavailable, core.ErrUnavailable)
	verdicts <- no
	probesOf(t)["/v1/sync"][1].run(f, "writer", "/v1/sync")
	imported := chunkOf(t, func(f *fixture) { f.append("s", "1") })
	f.do("writer", "/v1/import", imported).expect(http.StatusForbidden, core.ErrForbidden)
	if f.last() != 0 {
		t.Fatal("something was written")
	}
	send(nil, "writer", "1").ok()
	if a := send(no, "writer", "1").ok(); !strings.Contains(a.text, `"duplicate":true`) {
		t.Errorf("a repeat got %s", a.text)
	}
	f.do("owner", "/v1/import", imported).ok()
}

func TestOnlyNamedOriginsMayCall(t *testing.T) {
	const app, other = "https://app.example", "https://other.example"
	f := newFixture(t, Options{AllowOrigins: []string{app}})
	f.do("owner", "/v1/append", oneEvent, "Origin", other, "Sec-Fetch-Site", "cross-site").expect(http.StatusForbidden, core.ErrForbidden)
	f.do("owner", "/v1/append", oneEvent, "Origin", other).expect(http.StatusForbidden, core.ErrForbidden)
	if f.last() != 0 || f.do("owner", "/v1/all", "", "Origin", other).Header.Get("Access-Control-Allow-Origin") != "" {
		t.Error("another origin was served")
	}
	header := f.do("owner", "/v1/append", oneEvent, "Origin", app, "Sec-Fetch-Site", "cross-site").ok().Header
	if header.Get("Access-Control-Allow-Credentials") != "true" || !strings.Contains(header.Get("Access-Control-Expose-Headers"), "Ferrylog-Protocol") {
		t.Errorf("got %v", header)
	}
	for origin, allowed := range map[string]string{app: "authorization,x-tenant", other: ""} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodOptions, f.URL+"/v1/append", nil)
		request.Header = http.Header{"Origin": {origin}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {"authorization,x-tenant"}}
		response, err := f.Client().Do(request)
		must(t, err)
		if _ = response.Body.Close(); response.Header.Get("Access-Control-Allow-Headers") != allowed {
			t.Errorf("the preflight of %s got %v", origin, response.Header)
		}
	}
	for _, origin := range []string{"*", "https://*.example", "https://app.example/", "app.example", "null"} {
		if _, err := New(f.store, byName, &Options{AllowOrigins: []string{origin}}); !errors.Is(err, core.ErrInvalid) {
			t.Errorf("the origin %q: %v", origin, err)
		}
	}
}
