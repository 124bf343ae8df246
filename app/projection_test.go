package app_test

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrylog/ferrylog/app"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
)

func all(keyed *app.Keyed[list]) map[string]list {
	states := map[string]list{}
	check(keyed.View(ctx, func(each iter.Seq2[string, list]) {
		for stream, state := range each {
			states[stream] = maps.Clone(state)
		}
	}))
	return states
}

// foldOnce opens a projection of $all, reads it and closes it.
func foldOnce(store *core.Store, version uint32) (state list, folded int64) {
	var count atomic.Int64
	fold := listFold(&count)
	fold.Version = version
	p := must(app.Project(store, fold, app.Source{}))
	state = must(p.Get(ctx))
	check(p.Close())
	return state, count.Load()
}

func TestReopeningFoldsOnlyNewEventsUntilTheVersionChanges(t *testing.T) {
	store := open(t)
	add(store, "a", "x", "y")
	foldOnce(store, 1)
	add(store, "b", "x")
	state, folded := foldOnce(store, 1)
	equal(t, state, list{"x": 2, "y": 1})
	equal(t, folded, 1)

	records := len(derived(store))
	_, folded = foldOnce(store, 2)
	equal(t, folded, 3)
	equal(t, len(derived(store)), records)
	foldOnce(store, 1)
	_, folded = foldOnce(store, 2)
	equal(t, folded, 0)
}

func overwriteStates(store *core.Store, state string) {
	for key, value := range derived(store) {
		if value[0] == '{' {
			check(store.Update(ctx, func(tx *core.Tx) error { tx.Put(key, []byte(state)); return nil }))
		}
	}
}

func TestUnreadableCheckpointIsReplaced(t *testing.T) {
	store := open(t)
	reopen := func() (states map[string]list, folded int64) {
		var count atomic.Int64
		p := must(app.ProjectByStream(store, listFold(&count), ""))
		defer func() { check(p.Close()) }()
		states = all(p)
		return states, count.Load()
	}
	add(store, "kept", "x")
	add(store, "other", "x")
	reopen()
	overwriteStates(store, "[]")
	for key := range derived(store) {
		if strings.HasSuffix(key, "kept") {
			check(store.Update(ctx, func(tx *core.Tx) error { tx.Put(key+"/stray", []byte("[]")); return nil }))
		}
	}
	for _, want := range []int64{2, 0} {
		states, folded := reopen()
		equal(t, len(states), 2)
		equal(t, folded, want)
	}
}

func TestNewerEventStopsTheProjectionAndIsNotCheckpointed(t *testing.T) {
	for _, newer := range []core.NewEvent{{Type: "Added", SchemaVersion: 3}, {Type: "Renamed"}} {
		store := open(t)
		p := must(app.Project(store, listFold(nil), app.Source{}))
		add(store, "a", "x")
		must(p.Get(ctx))
		must(store.Append(ctx, "b", []core.NewEvent{oldAdded, newer, oldAdded}, nil))
		failsWith(t, errorOf(p.Get(ctx)), core.ErrUpgrade)
		failsWith(t, errorOf(p.Get(ctx)), core.ErrUpgrade)
		check(p.Close())
		equal(t, len(derived(store)), 0)
	}
}

func TestCheckpointFromBeforeAnErasureIsNotSavedAfterIt(t *testing.T) {
	for erased, saved := range map[string]bool{"team/a": false, "other": true} {
		store := open(t)
		add(store, "team/a", "secret")
		add(store, "other", "x")
		p := must(app.Project(store, listFold(nil), app.Source{Path: "team"}))
		must(p.Get(ctx))
		check(store.DeleteStream(ctx, erased))
		check(p.Close())
		equal(t, strings.Contains(fmt.Sprint(derived(store)), "secret"), saved)
	}
}

func TestCheckpointsAreSpacedOutAndWriteOnlyChangedKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := open(t)
		for _, id := range numbered(50) {
			add(store, id, "x")
		}
		p := must(app.ProjectByStream(store, listFold(nil), ""))
		all(p)
		time.Sleep(3 * time.Second)
		equal(t, len(derived(store)), 51)
		// A record that is written again loses this mark.
		overwriteStates(store, `{"marked":1}`)
		checkpoints := map[string]bool{}
		for range 50 {
			add(store, "7", "y")
			all(p)
			time.Sleep(90 * time.Millisecond)
			checkpoints[fmt.Sprint(derived(store))] = true
		}
		equal(t, len(checkpoints), 5)
		equal(t, strings.Count(fmt.Sprint(derived(store)), "marked"), 49)
		check(p.Close())
	})
}

func TestPendingEventsFoldIncrementallyAndLeaveNoTrace(t *testing.T) {
	var folded atomic.Int64
	link := newLink(t, open(t))
	add(link.server, "a", "confirmed")
	link.settle(true)
	p := must(app.Project(link.replica, listFold(&folded), app.Source{Stream: "a"}))
	for count := 1; count <= 3; count++ {
		add(link.replica, "a", "pending")
		equal(t, must(p.Get(ctx)), list{"confirmed": 1, "pending": count})
	}
	equal(t, folded.Load(), 4)
	link.settle(false)
	equal(t, must(p.Get(ctx)), list{"confirmed": 1, "pending": 2})
	check(p.Close())
	equal(t, strings.Contains(fmt.Sprint(derived(link.replica)), "pending"), false)
}

func TestWatchYieldsChangesUntilClose(t *testing.T) {
	store := open(t)
	add(store, "team/a", "x")
	p := must(app.ProjectByStream(store, listFold(nil), "team"))
	next, stop := iter.Pull2(p.Watch(ctx))
	defer stop()
	for _, step := range []struct {
		act  func()
		want []string
	}{
		{func() {}, []string{"team/a"}},
		{func() { add(store, "other", "x"); add(store, "team/b", "x") }, []string{"team/b"}},
		{func() { check(store.DeleteStream(ctx, "team/a")) }, []string{"team/a", "team/b"}},
	} {
		step.act()
		changed, err, _ := next()
		equal(t, must(changed, err), step.want)
	}
	check(p.Close())
	_, err, _ := next()
	failsWith(t, err, core.ErrClosed)
}

// Three tabs run the same projections, and open, read and save them at random, while the replica
// meets every kind of change. Each read must equal a plain fold of what the store shows.
func TestProjectionsAgreeWithAPlainFold(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { runModel(t, seed) }) })
	}
}

func runModel(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	engine := memstore.NewEngine()
	link := newLink(t, openOn(t, engine))
	type tab struct {
		store *core.Store
		keyed *app.Keyed[list]
		one   *app.Projection[list]
	}
	start := func(store *core.Store) tab {
		return tab{
			store, must(app.ProjectByStream(store, listFold(nil), "in")),
			must(app.Project(store, listFold(nil), app.Source{Stream: "in/0"})),
		}
	}
	tabs := []tab{start(link.replica), start(openOn(t, engine.Connect())), start(openOn(t, engine.Connect()))}
	for range 300 {
		tab := &tabs[random.IntN(len(tabs))]
		stream := []string{"in/0", "in/0/under", "in/1", "in/2", "out"}[random.IntN(5)]
		event := []listEvent{added{"x"}, added{"y"}, added{"z"}, cleared{}}[random.IntN(4)]
		switch action := random.IntN(40); {
		case action < 8:
			must(listEvents.Append(ctx, tab.store, stream, core.Any, event))
		case action < 14:
			must(listEvents.Append(ctx, link.server, stream, core.Any, event))
		case action < 22:
			link.settle(action < 20)
		case action < 24:
			check(link.server.TruncateStream(ctx, stream, must(link.server.Head(ctx, stream)).Version*2/3+1))
		case action < 25:
			link.pull(nil, true)
		case action < 27:
			time.Sleep(700 * time.Millisecond)
		case action < 31:
			check(tab.keyed.Close())
			check(tab.one.Close())
			*tab = start(tab.store)
		default:
			want := plainFold(tab.store)
			equal(t, all(tab.keyed), want)
			equal(t, maps.Equal(must(tab.one.Get(ctx)), want["in/0"]), true)
		}
	}
}

func plainFold(store *core.Store) map[string]list {
	states := map[string]list{}
	for event, err := range listEvents.Read(store.ReadAll(ctx, &core.ReadAllOptions{Path: "in"})) {
		data, isAdded := must(event, err).Data.(added)
		switch {
		case !isAdded:
			delete(states, event.Stream)
		case states[event.Stream] == nil:
			states[event.Stream] = list{data.Item: 1}
		default:
			states[event.Stream][data.Item]++
		}
	}
	return states
}

func TestOldCodeRewritesAllKeysAfterNewCodeRemovedItsCheckpoint(t *testing.T) {
	store := open(t)
	start := func(version uint32) *app.Keyed[list] {
		fold := listFold(nil)
		fold.Version = version
		p := must(app.ProjectByStream(store, fold, ""))
		all(p)
		return p
	}
	add(store, "a", "x")
	check(start(1).Close())
	old := start(1)
	check(start(2).Close())
	add(store, "b", "y")
	all(old)
	check(old.Close())
	equal(t, all(start(1)), map[string]list{"a": {"x": 1}, "b": {"y": 1}})
}

func TestWatchGivesEachChangeUntilTheProjectionCloses(t *testing.T) {
	store := open(t)
	add(store, "a", "x")
	p := must(app.Project(store, listFold(new(atomic.Int64)), app.Source{}))
	next, stop := iter.Pull2(p.Watch(ctx))
	defer stop()
	first, err, _ := next()
	check(err)
	add(store, "b", "x", "y")
	second, err, _ := next()
	check(err)
	equal(t, []list{first, second}, []list{{"x": 1}, {"x": 2, "y": 1}})
	check(p.View(ctx, func(state list) { equal(t, state, second) }))

	check(p.Close())
	for err == nil {
		_, err, _ = next()
	}
	equal(t, core.AsError(err).Code, core.ErrClosed)
}
