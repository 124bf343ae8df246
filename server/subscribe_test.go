package server

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/memstore"
)

type grantChange struct {
	read    core.Scope
	refusal error
	// ends is the code that ends the subscription, if the change does.
	ends core.Code
}

func TestASubscriptionEndsWhenItsGrantChanges(t *testing.T) {
	for name, change := range map[string]grantChange{
		"signed out":       {refusal: core.ErrUnauthenticated, ends: core.ErrUnauthenticated},
		"authoriser fails": {refusal: errors.New("down"), ends: core.ErrUnavailable},
		"revoked":          {ends: core.ErrForbidden},
		"narrowed":         {read: core.Scope{"team/a"}, ends: core.ErrForbidden},
		"widened":          {read: core.Scope{"team"}, ends: core.ErrForbidden},
		"on another path":  {read: core.Scope{"team/a", "team/b", "other"}},
	} {
		for _, idle := range []bool{false, true} {
			t.Run(name+map[bool]string{false: "/at an event", true: "/at a heartbeat"}[idle], func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { subscribeThrough(t, change, idle) })
			})
		}
	}
}

func subscribeThrough(t *testing.T, change grantChange, idle bool) {
	var current atomic.Pointer[grantChange]
	current.Store(&grantChange{read: core.Scope{"team/a", "team/b"}})
	f := &fixture{t: t, store: memstore.Open()}
	defer f.store.Close()
	handler, err := New(f.store, func(*http.Request) (Grant, error) {
		return Grant{Subject: "ann", Read: current.Load().read}, current.Load().refusal
	}, nil)
	must(t, err)
	defer handler.Close()

	out := httptest.NewRecorder()
	var ended atomic.Bool
	go func() {
		defer ended.Store(true)
		defer func() { _ = recover() }() // the handler breaks the response off
		handler.ServeHTTP(out, httptest.NewRequest(http.MethodGet, "/v1/subscribe?path=team", nil))
	}()
	f.append("team/b/1", `"early"`)
	synctest.Wait()
	current.Store(&change)
	if idle {
		time.Sleep(httpapi.Heartbeat)
	} else {
		f.append("team/b/1", `"late"`)
	}
	synctest.Wait()

	text := strings.TrimSpace(out.Body.String())
	var last struct{ Error core.Error }
	must(t, json.Unmarshal([]byte(text[strings.LastIndexByte(text, '\n')+1:]), &last))
	goesOn := change.ends == ""
	if last.Error.Code != change.ends || ended.Load() == goesOn {
		t.Errorf("ended: %v, want the code %q after\n%s", ended.Load(), change.ends, text)
	}
	if !strings.Contains(text, `"early"`) || strings.Contains(text, `"late"`) != (goesOn && !idle) {
		t.Errorf("the subscriber got\n%s", text)
	}
}
