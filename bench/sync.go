package main

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
)

const (
	liveReplicas     = 2000
	replicasPerScope = 10
	appendsPerSecond = 500
	liveAppends      = 3 * appendsPerSecond

	// smallScope has 1,000 events of a scoped workload.
	smallScope = "team/a"
)

func init() {
	const live = "2,000 live replicas in 200 scopes, 500 appends/s: append to delivery, "
	registered = append(registered, benchmark{prepare: liveDelivery, rows: []row{
		{table: serverTable, id: "live-p99", title: live + "p99", unit: milliseconds, target: atMost, must: 100, goal: 25},
		{table: serverTable, id: "live-p50", title: live + "p50", unit: milliseconds, target: atMost},
	}})
	register(row{
		table: serverTable, id: "small-scope", title: "First sync of a 1,000-event scope, server of 10M events", peer: "100k events",
		unit: milliseconds, target: timesSmallCase, must: 2, goal: 1,
	}, func(e *env) (sides, error) {
		return sides{
			ours: func() (sample, error) { return e.syncSmallScope(10_000_000), nil },
			peer: func() (sample, error) { return e.syncSmallScope(100_000), nil },
		}, nil
	})
}

// scoped is the long workload with ten of its streams, far apart, under smallScope.
func (e *env) scoped(events int) workload {
	streams := numbered("cart", max(10, e.size(events/100)))
	for i, stream := range numbered(smallScope, 10) {
		streams[i*len(streams)/10] = stream
	}
	return e.interleaved("scoped", streams, 100)
}

// syncSmallScope opens the server anew, so that an earlier run has left nothing in its caches.
func (e *env) syncSmallScope(serverEvents int) sample {
	dir := e.stored(e.scoped(serverEvents))
	defer e.scope()()
	remote := e.listen(e.handler(e.keepOpen(dir).Store))
	// Pebble surveys all of its tables after opening, which is no part of a sync.
	time.Sleep(500 * time.Millisecond)
	r := e.follow(memstore.Open(), remote, core.Scope{smallScope})
	took := e.timed(func() { e.catchUp(r) })
	expect("events synced", tallyOf(r.ReadAll(e.ctx, nil)).Events, 1000)
	return sample{values: []float64{inMilliseconds(took)}}
}

// delivery is an event's arrival at a replica's subscriber.
type delivery struct {
	event core.Event
	at    time.Time
	err   error
}

// liveDelivery runs real replicas, on memory stores, against a server in a process of its own.
func liveDelivery(e *env) (sides, error) {
	scopes := numbered("team", e.size(liveReplicas/replicasPerScope))
	remote := e.serveApart()
	deliveries := make(chan delivery, (liveAppends+len(scopes))*replicasPerScope)
	for i := range len(scopes) * replicasPerScope {
		r := e.follow(memstore.Open(), remote, core.Scope{scopes[i%len(scopes)]})
		e.catchUp(r)
		go func() {
			for notice, err := range r.Subscribe(e.ctx, nil) {
				if err != nil {
					deliveries <- delivery{err: err}
				}
				for _, v := range notice.Events {
					deliveries <- delivery{event: v, at: time.Now()}
				}
			}
		}()
	}
	events := slices.Collect(e.interleaved("live", numbered("cart", liveAppends), 1).events)

	return sides{ours: func() (sample, error) {
		ctx, cancel := context.WithTimeout(e.ctx, time.Minute)
		defer cancel()
		// Real devices share no garbage collector, so the replicas' one runs only between runs.
		defer debug.SetGCPercent(debug.SetGCPercent(-1))
		// Appends keep to their schedule however slow the server is, and a delay counts from there.
		due := map[string]time.Time{}
		var delays figures
		e.timed(func() {
			start := time.Now().Add(50 * time.Millisecond)
			streams := make([]string, len(events))
			for i, v := range events {
				streams[i] = scopes[i%len(scopes)] + "/" + v.stream
				due[streams[i]] = start.Add(time.Duration(i) * time.Second / appendsPerSecond)
			}
			concurrently(len(events), func(i int) {
				time.Sleep(time.Until(due[streams[i]]))
				must(remote.Append(ctx, streams[i], events[i].asNew(), nil))
			})
			for len(delays) < len(events)*replicasPerScope {
				select {
				case d := <-deliveries:
					check(d.err)
					delays = append(delays, inMilliseconds(d.at.Sub(due[d.event.Stream])))
				case <-ctx.Done():
					check(fmt.Errorf("only %d deliveries: %w", len(delays), ctx.Err()))
				}
			}
		})
		return sample{values: []float64{delays.percentile(0.99), delays.percentile(0.5)}}, nil
	}}, nil
}
