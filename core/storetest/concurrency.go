package storetest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sync/errgroup"

	"github.com/ferrylog/ferrylog/core"
)

var concurrencyTests = []test{
	{"HistoriesAreLinearizable", linearizable},
	{"OneWriterWinsEachVersion", oneWriterWins},
	{"EveryEventKeepsItsStream", everyEventKeepsItsStream},
	{"ReadsSurviveErasures", readsSurviveErasures},
}

// together runs workers at once, and spreads them over the store's connections.
func (s *subject) together(workers int, work func(worker int, store *core.Store) error) {
	s.t.Helper()
	stores := [2]*core.Store{s.Store, s.peer().Store}
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() error { return work(worker, stores[worker%2]) })
	}
	s.ok(group.Wait())
}

// versions has the version of each of the streams "0", "1" and "2".
type versions [3]uint64

// transfer appends one event to a stream and two to the next, where it expects a version.
type transfer struct {
	first    int
	expected uint64
}

// The input of an operation is a transfer, with whether it landed as output, or nil for a read.
var transferModel = porcupine.Model{
	Init: func() any { return versions{} },
	Step: func(state, input, output any) (bool, any) {
		heads := state.(versions)
		move, writes := input.(transfer)
		if !writes {
			return output == heads, heads
		}
		second := (move.first + 1) % len(heads)
		lands := heads[second] == move.expected
		if lands {
			heads[move.first]++
			heads[second] += 2
		}
		return output == lands, heads
	},
}

func linearizable(s *subject) {
	const clients, steps = 6, 60
	var clock atomic.Int64
	histories := make([][]porcupine.Operation, clients)
	s.together(clients, func(client int, store *core.Store) (err error) {
		random := rand.New(rand.NewPCG(1, uint64(client)))
		var seen versions
		for i := 0; i < steps && err == nil; i++ {
			operation := porcupine.Operation{ClientId: client, Call: clock.Add(1)}
			if first := random.IntN(len(seen)); i%2 == 0 {
				seen, err = s.observe(store, random.IntN(2) == 0)
				operation.Output = seen
			} else {
				move := transfer{first, seen[(first+1)%len(seen)]}
				operation.Input = move
				operation.Output, err = s.transfer(store, move)
			}
			operation.Return = clock.Add(1)
			histories[client] = append(histories[client], operation)
			runtime.Gosched()
		}
		return err
	})
	history := slices.Concat(histories...)
	equal(s, "some appends landed", slices.ContainsFunc(history, func(o porcupine.Operation) bool { return o.Output == true }), true)
	equal(s, "the check of the history", porcupine.CheckOperationsTimeout(transferModel, history, patience), porcupine.Ok)
}

func (s *subject) transfer(store *core.Store, move transfer) (landed bool, err error) {
	_, err = store.AppendMany(s.ctx, []core.Run{
		{Stream: strconv.Itoa(move.first), Events: events("out")},
		{Stream: strconv.Itoa((move.first + 1) % len(versions{})), Expected: core.AtVersion(move.expected), Events: events("in", "in")},
	}, nil)
	if errors.Is(err, core.ErrConflict) {
		return false, nil
	}
	return true, err
}

// observe reads the versions from the list of streams, or counts them in $all.
func (s *subject) observe(store *core.Store, byListing bool) (seen versions, err error) {
	if byListing {
		streams, err := collect(store.ListStreams(s.ctx, nil))
		for _, info := range streams {
			seen[info.Stream[0]-'0'] = info.Head.Version
		}
		return seen, err
	}
	all, err := collect(store.ReadAll(s.ctx, nil))
	for _, event := range all {
		seen[event.Stream[0]-'0']++
	}
	return seen, err
}

func oneWriterWins(s *subject) {
	const writers, rounds = 6, 25
	var wins [rounds]atomic.Int32
	s.together(writers, func(_ int, store *core.Store) error {
		for version := range uint64(rounds) {
			_, err := store.Append(s.ctx, "prize", events("mine"), &core.AppendOptions{Expected: core.AtVersion(version)})
			if err == nil {
				wins[version].Add(1)
			} else if !errors.Is(err, core.ErrConflict) {
				return err
			}
		}
		return nil
	})
	for version := range wins {
		equal(s, "the number of winners", wins[version].Load(), 1)
	}
	equal(s, "the number of events", len(s.all()), rounds)
}

func everyEventKeepsItsStream(s *subject) {
	const writers, subscribers, appends, perAppend = 6, 2, 40, 3
	for round := 1; round <= 2; round++ {
		delivered := make([][]core.Event, subscribers)
		s.together(subscribers+writers, func(worker int, store *core.Store) (err error) {
			if worker < subscribers {
				delivered[worker], err = s.awaitEvents(store, round*writers*appends*perAppend)
				return err
			}
			for i := 0; i < appends && err == nil; i++ {
				runs := make([]core.Run, perAppend)
				for r := range runs {
					// Each id is a prefix of some others.
					stream := "w/1234567890"[:3+(worker+i*r)%10]
					runs[r] = core.Run{Stream: stream, Events: events(stream)}
				}
				_, err = store.AppendMany(s.ctx, runs, nil)
			}
			return err
		})
		s.reopen()
		all := s.all()
		s.risingPositions(all)
		heads := map[string]uint64{}
		for i, event := range all {
			heads[event.Stream]++
			equal(s, "an event", label(event.Stream, event.Version), label(string(event.Payload), heads[event.Stream]))
			equal(s, "an event's id", event.ID, core.EventID{Append: all[i-i%perAppend].ID.Append, Index: uint64(i % perAppend)})
		}
		for _, got := range delivered {
			same(s, "a subscriber's events", got, all)
		}
	}
}

func (s *subject) awaitEvents(store *core.Store, count int) (events []core.Event, _ error) {
	for notice, err := range store.Subscribe(s.ctx, nil) {
		if events = append(events, notice.Events...); err != nil || len(events) >= count {
			return events, err
		}
	}
	return events, nil
}

// Erasures rewrite stored pages, which must never look like damage to a reader.
func readsSurviveErasures(s *subject) {
	const streams, length, erasures = 4, 150, 25
	s.fill(streams, length)
	var erased atomic.Bool
	s.together(3, func(worker int, store *core.Store) (err error) {
		if worker == 0 {
			defer erased.Store(true)
			for before := uint64(2); before < erasures && err == nil; before++ {
				err = store.TruncateStream(s.ctx, "bulk/0", before)
				runtime.Gosched()
			}
			return err
		}
		for reads := 0; reads < 4*erasures && !erased.Load(); reads++ {
			loaded, _, loadErr := store.Load(s.ctx, "bulk/1")
			all, err := collect(store.ReadAll(s.ctx, nil))
			kept := slices.DeleteFunc(all, func(e core.Event) bool { return e.Stream == "bulk/0" })
			if err = errors.Join(loadErr, err); err != nil || len(loaded) != length || len(kept) != (streams-1)*length {
				return errors.Join(fmt.Errorf("read %d events of a stream and %d of $all", len(loaded), len(kept)), err)
			}
			runtime.Gosched()
		}
		return nil
	})
}
