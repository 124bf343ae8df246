package app_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/replica"
	"github.com/ferrylog/ferrylog/server"
)

func pausedReplicaOf(t *testing.T, origin *core.Store) *replica.Replica {
	handler := must(server.New(origin, func(*http.Request) (server.Grant, error) {
		return server.Grant{Subject: "device", Read: core.Scope{""}, Write: core.Scope{""}}, nil
	}, nil))
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	r := must(replica.Open(ctx, open(t), &replica.Options{Transport: must(client.New(site.URL, nil)), Paused: true}))
	t.Cleanup(func() { check(r.Close()) })
	return r
}

func TestConflictsAreDecidedAgain(t *testing.T) {
	origin := open(t)
	r := pausedReplicaOf(t, origin)
	offline := listHandler(r.Store, nil, nil)
	for _, command := range []any{addOnce{"x"}, addNext{}, addOnce{"y"}} {
		must(offline.Handle(ctx, "a", command, nil))
	}
	must(listEvents.Append(ctx, r.Store, "a", core.AtHead(must(r.Head(ctx, "a"))), cleared{}))
	add(origin, "a", "x", "z")
	r.Resume()
	equal(t, must(r.Flush(ctx)).Rejected, 4)

	later := listHandler(r.Store, nil, nil)
	conflicts := must(r.Conflicts(ctx))
	failsWith(t, errorOf(later.Redecide(ctx, r, conflicts[0])), errPresent)
	must(later.Redecide(ctx, r, conflicts[1]))
	failsWith(t, errorOf(later.Redecide(ctx, r, conflicts[1])), core.ErrInvalid)
	must(later.Redecide(ctx, r, conflicts[2]))
	failsWith(t, errorOf(later.Redecide(ctx, r, conflicts[3])), core.ErrInvalid)

	equal(t, must(r.Flush(ctx)).Accepted, 2)
	equal(t, must(r.Conflicts(ctx)), []replica.Conflict{conflicts[0], conflicts[3]})
	equal(t, stateOf(origin, "a"), list{"x": 1, "z": 1, "2": 1, "y": 1})
}
