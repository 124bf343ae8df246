package main

import (
	"slices"

	"github.com/ferrylog/ferrylog/core"
)

func init() {
	grows(20_000, "events", pulls,
		job{"go/first-sync", "Go: first sync, per event"}, job{"go/rebuild", "Go: rebuild after a scope change, per event"})
	grows(10_000, "unsent appends", outbox,
		job{"go/unsent-open", "Go: open a replica, per call"},
		job{"go/unsent-load", "Go: the first 200 loads of a stream of 5 pending events, per call"},
		job{"go/unsent-append", "Go: append behind them, per append"},
		job{"go/unsent-load-each", "Go: load each of their streams, per event"},
		job{"go/unsent-read-all", "Go: read them through `$all`, per event"},
		job{"go/unsent-push", "Go: push them, per append"})
}

func pulls(e *env, size int) []float64 {
	w := e.scoped(size)
	remote := e.listen(e.handler(e.keepOpen(e.stored(w)).Store))
	r := e.follow(e.open(e.tempDir()).Store, remote, core.Scope{"cart"})
	pull := func(events int, start func()) float64 {
		took := e.timed(func() { start(); e.catchUp(r) })
		expect("events in the replica", tallyOf(r.ReadAll(e.ctx, nil)).Events, events)
		return inMicroseconds(took) / float64(w.count)
	}
	return []float64{
		pull(w.count-1000, func() {}),
		pull(w.count, func() { check(r.SetScope(e.ctx, core.Scope{"cart", smallScope})) }),
	}
}

func outbox(e *env, size int) []float64 {
	w, dir, origin := e.wide(size), e.tempDir(), e.keepOpen(e.tempDir())
	remote, events := e.listen(e.handler(origin.Store)), slices.Collect(w.events)
	r := e.follow(e.open(dir).Store, remote, nil)
	appendAll(e.ctx, r.Store, events)
	check(r.Close())

	streams, calls := e.shuffled(w), min(200, len(w.streams))
	total := w.count + calls
	costs := []float64{
		e.repeat(1, func(int) { r = e.follow(e.open(dir).Store, remote, nil) }),
		e.repeat(calls, func(i int) { expect("pending events", count(r.ReadStream(e.ctx, streams[i], nil)), 5) }),
		e.repeat(calls, func(i int) { must(r.Append(e.ctx, streams[i], events[i].asNew(), nil)) }),
		e.each(total, func() (pending int) {
			for _, stream := range streams {
				pending += count(r.ReadStream(e.ctx, stream, nil))
			}
			return pending
		}),
		e.each(total, func() int { return tallyOf(r.ReadAll(e.ctx, nil)).Events }),
		e.each(total, func() int { return int(e.catchUp(r).Accepted) }),
	}
	expect("events on the server", origin.readAll(), tallyOf(r.ReadAll(e.ctx, nil)))
	return costs
}
