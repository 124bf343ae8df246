package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferrylog/ferrylog/browsertests/browser"
	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/pgtest"
	"github.com/ferrylog/ferrylog/pgstore"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// service is the running example.
type service struct {
	t   *testing.T
	url *url.URL
	db  *pgxpool.Pool
}

func startService(t *testing.T, page string) service {
	db, err := openDatabase(t.Context(), pgtest.Start(t).URL())
	must(t, err)
	t.Cleanup(db.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	stopped := make(chan error)
	go func() { stopped <- serve(t.Context(), listener, db, page) }()
	t.Cleanup(func() { must(t, <-stopped) })
	return service{t, &url.URL{Scheme: "http", Host: listener.Addr().String()}, db}
}

func (s service) add(name, team string) (code string) {
	code, err := accounts{s.db}.add(s.t.Context(), name, team)
	must(s.t, err)
	return code
}

// hasJobs waits until the read model's rows, as title:opener:claimer, are these.
func (s service) hasJobs(want string) {
	s.t.Helper()
	var got string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		const query = `SELECT coalesce(string_agg(concat_ws(':', title, opened_by, claimed_by), ' ' ORDER BY title), '') FROM jobs`
		must(s.t, s.db.QueryRow(s.t.Context(), query).Scan(&got))
		if got == want {
			return
		}
	}
	s.t.Fatalf("the table has %q, not %q", got, want)
}

// tablet is a browser that reaches the service through a link that can be cut.
type tablet struct {
	t       *testing.T
	browser *browser.Browser
	tab     *browser.Tab
	url     string
	offline atomic.Bool
}

func (s service) newTablet() *tablet {
	b, err := browser.Start(context.Background(), browser.Options{})
	must(s.t, err)
	tablet := &tablet{t: s.t, browser: b}
	proxy := httputil.NewSingleHostReverseProxy(s.url)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	link := browser.Serve(browser.Site{Handlers: map[string]http.Handler{"/": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if tablet.offline.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	})}})
	s.t.Cleanup(func() {
		must(s.t, b.Close())
		link.CloseClientConnections()
		link.Close()
	})
	tablet.url = link.URL
	tablet.tab, err = b.NewTab(link.URL)
	must(s.t, err)
	return tablet
}

// do runs statements in the page, where see, press and enter act as a person would.
func (tb *tablet) do(statements string, args ...any) {
	tb.t.Helper()
	must(tb.t, tb.tab.Eval(nil, `async (...args) => {
		const until = async (what, find) => {
			for (let n = 0; n < 3000; n++) {
				if (find()) return find()
				await new Promise((resolve) => setTimeout(resolve, 20))
			}
			throw new Error('no "' + what + '" in: ' + document.body.innerText)
		}
		const see = (text) => until(text, () => document.body.innerText.includes(text))
		const press = async (label) =>
			(await until(label, () => [...document.querySelectorAll('button')].find((b) => b.innerText === label))).click()
		const enter = async (name, value) => {
			const input = await until(name, () => document.getElementsByName(name)[0])
			input.value = value
			input.form.requestSubmit()
		}
		`+statements+`}`, args...))
}

func TestTwoPeopleShareATabletOffline(t *testing.T) {
	page := t.TempDir()
	for _, args := range [][]string{{"../../node_modules/typescript/bin/tsc", "-p", "web"}, {"web/build.js", page}} {
		if output, err := exec.Command("node", args...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	s := startService(t, page)
	ann, bob, cy := s.add("ann", "north"), s.add("bob", "north"), s.add("cy", "north")
	shared, office := s.newTablet(), s.newTablet()

	office.do(`await enter('code', args[0]); await enter('title', 'Pump')`, cy)
	s.hasJobs("Pump:cy")
	shared.do(`
		for (const code of args) { await enter('code', code); await see('Pump'); await press('Hand over'); await see('Who') }
		await navigator.serviceWorker.ready`, ann, bob)

	// The tablet starts with no network and with bob's cookie. Meanwhile cy takes the job that ann wants.
	must(t, shared.browser.Restart())
	shared.offline.Store(true)
	var err error
	shared.tab, err = shared.browser.NewTab(shared.url)
	must(t, err)
	shared.do(`
		await press('ann'); await press('Claim'); await see('Pump: ann (unsent)')
		await enter('title', 'Gate'); await see('offline, 2 unsent')
		await press('Remove me from this tablet'); await until('a refusal', () => document.querySelector('[role=alert]').innerText)
		await press('Hand over'); await press('bob'); await enter('title', 'Mast'); await see('offline, 1 unsent')`)
	office.do(`await press('Claim')`)
	s.hasJobs("Pump:cy:cy")

	shared.offline.Store(false)
	shared.do(`
		dispatchEvent(new Event('online')); await see('live, 0 unsent')
		await press('Hand over'); await press('ann'); await see('wrongUser, 2 unsent')`)
	s.hasJobs("Mast:bob Pump:cy:cy")
	shared.do(`
		await enter('code', args[0]); await see('Not accepted: Claim “Pump”'); await see('Pump: cy')
		await press('Try again'); await see('cy has already claimed it')
		await press('Discard'); await see('live, 0 unsent')
		await press('Remove me from this tablet'); await see('Who is working?')
		await press('bob'); await see('needsToken')`, ann)
	s.hasJobs("Gate:ann Mast:bob Pump:cy:cy")
}

func TestTheServiceGuardsItsReadModel(t *testing.T) {
	s := startService(t, t.TempDir())
	response, err := http.PostForm(s.url.JoinPath("session").String(), url.Values{"code": {s.add("ann", "north")}})
	must(t, err)
	defer response.Body.Close()
	session := cookieName + "=" + response.Cookies()[0].Value

	for _, c := range []struct {
		cookie, stream, eventType, payload string
		want                               error
	}{
		{cookieName + "=stale", "jobs/north/1", "Opened", `{"title":"Pump"}`, core.ErrUnauthenticated},
		{session, "jobs/south/1", "Opened", `{"title":"Pump"}`, core.ErrForbidden},
		{session, "jobs/north/1", "Painted", `{}`, core.ErrInvalid},
		{session, "jobs/north/1", "Opened", `{"title":7}`, core.ErrInvalid},
		{session, "jobs/north/1", "Opened", `{"title":"\u0000"}`, core.ErrInvalid},
		{session, "jobs/north/1", "Opened", `{"title":"Pump"}`, nil},
	} {
		remote, err := client.New(s.url.JoinPath("events").String(), &client.Options{Header: http.Header{"Cookie": {c.cookie}}})
		must(t, err)
		_, err = remote.Append(t.Context(), c.stream, []core.NewEvent{{Type: c.eventType, Payload: []byte(c.payload)}}, nil)
		if !errors.Is(err, c.want) {
			t.Errorf("%s %s to %s: got %v, want %v", c.eventType, c.payload, c.stream, err, c.want)
		}
	}
	s.hasJobs("Pump:ann")

	operator, err := pgstore.Open(t.Context(), s.db.Config().ConnString(), nil)
	must(t, err)
	defer operator.Close()
	must(t, operator.DeleteStream(t.Context(), "jobs/north/1"))
	s.hasJobs("")
}
