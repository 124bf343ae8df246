package app_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"testing"

	"github.com/ferrylog/ferrylog/app"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/memstore"
)

type listEvent interface{ isListEvent() }

type (
	added   struct{ Item string }
	cleared struct{}
	// list is a map, so that its reducers change what they are given.
	list = map[string]int
)

func (added) isListEvent()   {}
func (cleared) isListEvent() {}

var listEvents = app.Declare[listEvent](
	app.Type[added]("Added", app.Upcast(func(item string) added { return added{item} })),
	app.Type[cleared]("Cleared"),
)

// listFold counts the events that it folds.
func listFold(folded *atomic.Int64) app.Fold[listEvent, list] {
	if folded == nil {
		folded = new(atomic.Int64)
	}
	return app.Fold[listEvent, list]{
		Name: "list", Events: listEvents,
		Initial: func() list { return list{} },
		Gone:    func(l list) bool { return len(l) == 0 },
		Cases: []app.Case[list]{
			app.On(func(l list, e app.Event[added]) list { folded.Add(1); l[e.Data.Item]++; return l }),
			app.On(func(l list, _ app.Event[cleared]) list { folded.Add(1); clear(l); return l }),
		},
	}
}

var ctx = context.Background()

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func failsWith(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func openOn(t *testing.T, engine *memstore.Engine) *core.Store {
	store := core.New(must(packed.Open(ctx, engine, packed.TinyOptions())), nil)
	t.Cleanup(func() { check(store.Close()) })
	return store
}

func open(t *testing.T) *core.Store { return openOn(t, memstore.NewEngine()) }

func add(store *core.Store, stream string, items ...string) {
	events := make([]listEvent, len(items))
	for i, item := range items {
		events[i] = added{item}
	}
	must(listEvents.Append(ctx, store, stream, core.Any, events...))
}

func numbered(count int) (items []string) {
	for i := range count {
		items = append(items, fmt.Sprint(i))
	}
	return items
}

// derived returns all checkpoints' records.
func derived(store *core.Store) map[string]string {
	records := map[string]string{}
	check(store.View(ctx, func(v *core.View) error {
		for record, err := range v.EachRecord(core.Prefixed(core.DerivedKey("", "")[:2]), false) {
			if err != nil {
				return err
			}
			records[record.Key] = string(record.Value)
		}
		return nil
	}))
	return records
}

// link syncs a replica's store by hand, so that a test decides when each step happens.
type link struct {
	server, replica *core.Store
	cursor          core.Cursor
}

func newLink(t *testing.T, replica *core.Store) *link {
	check(replica.Update(ctx, (*core.Tx).BecomeReplica))
	return &link{server: open(t), replica: replica}
}

// settle has the server accept or reject the oldest batch, if there is one, and pulls.
func (l *link) settle(accept bool) {
	var oldest []core.Queued
	check(l.replica.View(ctx, func(v *core.View) (err error) {
		oldest, err = v.Outbox(1, 1)
		return err
	}))
	var settled []core.Settlement
	for _, batch := range oldest {
		var rejection *core.Error
		if !accept || errorOf(l.server.AppendMany(ctx, batch.Runs, nil)) != nil {
			rejection = core.Errorf(core.ErrConflict, "rejected")
		}
		settled = append(settled, core.Settlement{Sequence: batch.Sequence, Rejection: rejection})
	}
	l.pull(settled, false)
}

func (l *link) pull(settled []core.Settlement, reset bool) {
	if reset {
		l.cursor = core.Cursor{}
	}
	var page bytes.Buffer
	check(l.server.View(ctx, func(v *core.View) (err error) {
		l.cursor, err = v.WritePage(&page, core.Scope{""}, l.cursor, 1<<30)
		return err
	}))
	check(l.replica.Update(ctx, func(tx *core.Tx) error {
		if reset {
			if err := tx.UseShadow(true); err != nil {
				return err
			}
			defer tx.SwapLog()
		}
		if _, err := tx.Settle(settled); err != nil {
			return err
		}
		return errorOf(tx.ApplyPage(must(core.ReadPage(ctx, page.Bytes()))))
	}))
}
