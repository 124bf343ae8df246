package main

import (
	"iter"

	"github.com/ferrylog/ferrylog/app"
	"github.com/ferrylog/ferrylog/core"
)

type cartEvent struct{ Quantity int }

// The workloads' five types of event.
type (
	itemAdded       cartEvent
	itemRemoved     cartEvent
	quantityChanged cartEvent
	noteEdited      cartEvent
	priceQuoted     cartEvent
)

func counted[T any]() app.Case[int] {
	return app.On(func(events int, _ app.Event[T]) int { return events + 1 })
}

var countEvents = app.Fold[any, int]{
	Name: "count",
	Events: app.Declare[any](
		app.Type[itemAdded]("ItemAdded"), app.Type[itemRemoved]("ItemRemoved"), app.Type[quantityChanged]("QuantityChanged"),
		app.Type[noteEdited]("NoteEdited"), app.Type[priceQuoted]("PriceQuoted")),
	Cases: []app.Case[int]{counted[itemAdded](), counted[itemRemoved](), counted[quantityChanged](), counted[noteEdited](), counted[priceQuoted]()},
}

func init() {
	grows(20_000, "events", projections,
		job{"go/project", "Go: build a projection, per event"},
		job{"go/project-reopen", "Go: reopen it from its checkpoint, per call"},
		job{"go/project-keyed", "Go: build a projection keyed by stream, per event"},
		job{"go/project-keyed-change", "Go: append and read one of its keys, per change"})
	grows(20_000, "events", commands,
		job{"go/handle-first", "Go: first `Handle` on a long stream, per event"},
		job{"go/handle", "Go: later ones, from a new handler, per command"})
}

func projections(e *env, size int) []float64 {
	w := e.wide(size)
	store := e.openCopy(w)
	project := func() int {
		p := must(app.Project(store.Store, countEvents, app.Source{}))
		defer func() { check(p.Close()) }()
		return must(p.Get(e.ctx))
	}
	keyed := func() *app.Keyed[int] { return must(app.ProjectByStream(store.Store, countEvents, "")) }
	countAll := func(p *app.Keyed[int]) (total int) {
		check(p.View(e.ctx, func(states iter.Seq2[string, int]) {
			for _, events := range states {
				total += events
			}
		}))
		return total
	}
	costs := []float64{
		e.each(w.count, project),
		e.repeat(10, func(int) { expect("events in the checkpoint", project(), w.count) }),
		// Closing waits for the checkpoint, which is part of building.
		e.each(w.count, func() int {
			p := keyed()
			defer func() { check(p.Close()) }()
			return countAll(p)
		}),
	}
	reopened := keyed()
	e.cleanup(reopened.Close)
	expect("events in the keyed checkpoint", countAll(reopened), w.count)
	return append(costs,
		e.repeat(min(200, len(w.streams)), func(i int) {
			must(countEvents.Events.Append(e.ctx, store.Store, w.streams[i], core.Exists, itemAdded{1}))
			events, _, err := reopened.Get(e.ctx, w.streams[i])
			expect("events of the key", must(events, err), 6)
		}))
}

func commands(e *env, size int) []float64 {
	w := e.oneStream(size)
	store := e.openCopy(w)
	var seen int
	newHandler := func() *app.Handler[any, int] {
		return must(app.NewHandler(store.Store, countEvents, app.Decide("add", func(events int, command cartEvent) ([]any, error) {
			seen = events
			return []any{itemAdded(command)}, nil
		})))
	}
	handle := func(h *app.Handler[any, int]) int {
		must(h.Handle(e.ctx, w.streams[0], cartEvent{1}, nil))
		return seen
	}
	later := newHandler()
	return []float64{
		e.each(w.count, func() int { return handle(newHandler()) }),
		e.repeat(200, func(i int) { expect("events in the state", handle(later), w.count+1+i) }),
	}
}
