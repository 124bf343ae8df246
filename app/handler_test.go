package app_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/ferrylog/ferrylog/app"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/fold"
)

type (
	addOnce struct{ Item string }
	// addNext adds an item named after the list's length, so that a lost update shows.
	addNext struct{}
)

var errPresent = errors.New("the item is present")

func listHandler(store *core.Store, folded *atomic.Int64, whileDeciding func()) *app.Handler[listEvent, list] {
	return must(app.NewHandler(store, listFold(folded),
		app.Decide("AddOnce", func(l list, c addOnce) ([]listEvent, error) {
			if l[c.Item] > 0 {
				return nil, errPresent
			}
			l["scribbled by the decider"]++
			if c.Item == "" {
				return nil, nil
			}
			return []listEvent{added(c)}, nil
		}),
		app.Decide("AddNext", func(l list, _ addNext) ([]listEvent, error) {
			if whileDeciding != nil {
				whileDeciding()
			}
			return []listEvent{added{fmt.Sprint(len(l))}}, nil
		}),
	))
}

func stateOf(store *core.Store, stream string) list {
	p := must(app.Project(store, listFold(nil), app.Source{Stream: stream}))
	defer func() { check(p.Close()) }()
	return must(p.Get(ctx))
}

func TestHandleDecidesOnTheCurrentState(t *testing.T) {
	store := open(t)
	h := listHandler(store, nil, nil)
	first := must(h.Handle(ctx, "a", addOnce{"x"}, nil))
	failsWith(t, errorOf(h.Handle(ctx, "a", addOnce{"x"}, nil)), errPresent)
	equal(t, must(h.Handle(ctx, "a", addOnce{}, nil)).Head, first.Head)
	must(h.Handle(ctx, "a", addNext{}, nil))
	equal(t, stateOf(store, "a"), list{"x": 1, "1": 1})
	check(store.TruncateStream(ctx, "a", 2))
	must(h.Handle(ctx, "a", addOnce{"x"}, nil))
	failsWith(t, errorOf(h.Handle(ctx, "a", "undeclared", nil)), core.ErrInvalid)
	failsWith(t, errorOf(h.Handle(ctx, "", addNext{}, nil)), core.ErrInvalid)
}

func TestContendingHandlersLoseNoUpdate(t *testing.T) {
	store := open(t)
	var group sync.WaitGroup
	for range 4 {
		h := listHandler(store, nil, nil)
		for range 100 {
			group.Go(func() { must(h.Handle(ctx, "a", addNext{}, nil)) })
		}
	}
	group.Wait()
	equal(t, len(stateOf(store, "a")), 400)
}

func TestRetriesAreBounded(t *testing.T) {
	store := open(t)
	h := listHandler(store, nil, func() { add(store, "a", "rival") })
	failsWith(t, errorOf(h.Handle(ctx, "a", addNext{}, nil)), core.ErrConflict)
	equal(t, stateOf(store, "a"), list{"rival": fold.MaxAttempts})
}

func TestHandleStartsFromASnapshot(t *testing.T) {
	store := open(t)
	add(store, "a", numbered(500)...)
	must(listHandler(store, nil, nil).Handle(ctx, "a", addNext{}, nil))
	var folded atomic.Int64
	failsWith(t, errorOf(listHandler(store, &folded, nil).Handle(ctx, "a", addOnce{"3"}, nil)), errPresent)
	equal(t, folded.Load(), 1)
}

func TestCommandThatKeepsLosingGetsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := open(t)
		rival := listHandler(store, nil, nil)
		var rivals sync.WaitGroup
		attempts := 0
		slow := listHandler(store, nil, func() {
			attempts++
			rivals.Go(func() { must(rival.Handle(ctx, "a", addNext{}, nil)) })
			synctest.Wait()
		})
		equal(t, must(slow.Handle(ctx, "a", addNext{}, nil)).Head.Version, 3)
		rivals.Wait()
		equal(t, attempts, 3)
		equal(t, len(derived(store)), 0)
	})
}

func TestCommandThatFreezesInItsTurnStopsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := open(t)
		rival := listHandler(store, nil, nil)
		rounds := 5
		frozen := listHandler(store, nil, func() {
			if rounds--; rounds >= 0 {
				must(rival.Handle(ctx, "a", addNext{}, nil))
			}
		})
		equal(t, must(frozen.Handle(ctx, "a", addNext{}, nil)).Head.Version, 6)
	})
}
