package main

import (
	"context"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

const usualEvents = 50_000

// caughtUp counts a subscription's events until it has caught up.
func caughtUp(notices iter.Seq2[core.Notice, error]) (events int) {
	for notice, err := range notices {
		check(err)
		if events += len(notice.Events); notice.Kind == core.NoticeCaughtUp {
			break
		}
	}
	return events
}

// appendAll appends an event at a time, with many in flight.
func appendAll(ctx context.Context, store *core.Store, events []event) int {
	for group := range slices.Chunk(events, 500) {
		var waits []func(context.Context) (core.AppendResult, error)
		for _, v := range group {
			waits = append(waits, store.StartAppend([]core.Run{{Stream: v.stream, Events: v.asNew()}}, nil))
		}
		for _, wait := range waits {
			must(wait(ctx))
		}
	}
	return len(events)
}

// growsRead adds a job that reads a store which has just been opened.
func growsRead(j job, source func(*env, int) workload, read func(*env, ferrylogStore, workload) float64) {
	grows(usualEvents, "events", func(e *env, size int) []float64 {
		w := source(e, size)
		return []float64{read(e, e.keepOpen(e.stored(w)), w)}
	}, j)
}

func init() {
	growsRead(job{"go/list", "Go: list, per stream"}, (*env).wide, func(e *env, s ferrylogStore, w workload) float64 {
		return e.each(len(w.streams), func() int { return count(s.ListStreams(e.ctx, nil)) })
	})
	growsRead(job{"go/all-backward", "Go: `$all` backwards, per event"}, (*env).scoped, func(e *env, s ferrylogStore, w workload) float64 {
		return e.each(w.count, func() int { return tallyOf(s.ReadAll(e.ctx, &core.ReadAllOptions{Backward: true})).Events })
	})
	growsRead(job{"go/stream-backward", "Go: one stream backwards, per event"}, (*env).oneStream, func(e *env, s ferrylogStore, w workload) float64 {
		return e.each(w.count, func() int {
			return tallyOf(s.ReadStream(e.ctx, w.streams[0], &core.ReadOptions{Backward: true})).Events
		})
	})
	growsRead(job{"go/all-by-path", "Go: `$all` by a path of 1,000 events, per event read"}, (*env).scoped, func(e *env, s ferrylogStore, _ workload) float64 {
		options := &core.ReadAllOptions{Path: smallScope}
		return e.each(1000, func() int { return tallyOf(s.ReadAll(e.ctx, options)).Events })
	})
	growsRead(job{"go/all-by-type", "Go: `$all` by one type in five, per event read"}, (*env).scoped, func(e *env, s ferrylogStore, w workload) float64 {
		ofType := slices.DeleteFunc(slices.Collect(w.events), func(v event) bool { return v.kind != eventKinds[0] })
		options := &core.ReadAllOptions{Types: eventKinds[:1]}
		return e.each(len(ofType), func() int { return tallyOf(s.ReadAll(e.ctx, options)).Events })
	})
	growsRead(job{"go/subscribe", "Go: subscription catching up, per event"}, (*env).scoped, func(e *env, s ferrylogStore, w workload) float64 {
		return e.each(w.count, func() int { return caughtUp(s.Subscribe(e.ctx, nil)) })
	})
	growsRead(job{"go/export", "Go: export, per event"}, (*env).scoped, func(e *env, s ferrylogStore, w workload) float64 {
		var last core.Progress
		return e.each(w.count, func() int {
			check(s.Export(e.ctx, io.Discard, &core.ExportOptions{OnProgress: func(p core.Progress) { last = p }}))
			return int(last.Events)
		})
	})
	growsRead(job{"go/verify", "Go: verify, per event"}, (*env).scoped, func(e *env, s ferrylogStore, w workload) float64 {
		return e.each(w.count, func() int { return int(must(s.Verify(e.ctx)).Events) })
	})
	grows(usualEvents, "events", erasure,
		job{"go/delete", "Go: delete a stream of 100 events, per stream"}, job{"go/purge", "Go: purge after it, per event stored"})
	grows(usualEvents, "events", deleteHalf, job{"go/delete-many", "Go: delete half of all streams at once, per stream"})
	grows(usualEvents, "events", streamingImport((*env).long), job{"go/import-long", "Go: `perStream` import, long, per event"})
	grows(usualEvents, "events", streamingImport((*env).randomIDs), job{"go/import-random", "Go: `perStream` import, random stream ids, per event"})
	grows(10_000, "events", func(e *env, size int) []float64 {
		store, events := e.keepOpen(e.tempDir()), slices.Collect(e.randomIDs(size).events)
		return []float64{e.each(len(events), func() int { return appendAll(e.ctx, store.Store, events) })}
	}, job{"go/append-random", "Go: appends in flight, random stream ids, per append"})
	grows(10, "events", largePayloads,
		job{"go/megabyte-append", "Go: append a 1 MB payload, per event"}, job{"go/megabyte-read", "Go: read a 1 MB payload, per event"})
	growsBetween(0, 1_000_000, "events stored", singleAppends,
		job{"go/append-p50", "Go: one append, p50"}, job{"go/append-p99", "Go: one append, p99"})
}

func erasure(e *env, size int) []float64 {
	w := e.scoped(size)
	store, doomed := e.openCopy(w), numbered(smallScope, 10)
	deleting := e.repeat(len(doomed), func(i int) { check(store.DeleteStream(e.ctx, doomed[i])) })
	purging := e.timed(func() { check(store.Purge(e.ctx)) })
	expect("events left", store.readAll().Events, w.count-1000)
	return []float64{deleting, inMicroseconds(purging) / float64(w.count)}
}

func deleteHalf(e *env, size int) []float64 {
	w := e.wide(size)
	store := e.openCopy(w)
	var erasures []core.Erasure
	for _, stream := range e.shuffled(w)[:len(w.streams)/2] {
		erasures = append(erasures, core.Erasure{Stream: stream, Deleted: true})
	}
	took := e.timed(func() { check(store.Erase(e.ctx, erasures...)) })
	expect("events left", store.readAll().Events, w.count-5*len(erasures))
	return []float64{inMicroseconds(took) / float64(len(erasures))}
}

func streamingImport(source func(*env, int) workload) func(*env, int) []float64 {
	return func(e *env, size int) []float64 {
		w, store := source(e, size), e.keepOpen(e.tempDir())
		in := e.chunkReader(w)
		return []float64{e.each(w.count, func() int {
			return int(must(store.Import(e.ctx, in, &core.ImportOptions{Atomicity: core.PerStream})).Imported)
		})}
	}
}

func largePayloads(e *env, size int) []float64 {
	noise := rand.NewChaCha8([32]byte{byte(e.seed)})
	events := make([]event, e.size(size))
	for i := range events {
		events[i] = event{"file/0", uint64(i + 1), "Saved", make([]byte, 1_000_000)}
		must(noise.Read(events[i].data))
	}
	dir := e.tempDir()
	writer := e.keepOpen(dir)
	appending := e.repeat(len(events), func(i int) { writer.append(events[i]) })
	writer.close()
	reader := e.keepOpen(dir)
	return []float64{appending, e.each(len(events), func() int { return reader.readAll().Events })}
}

// singleAppends go to streams all over the store, and are enough to meet several pauses for packing.
func singleAppends(e *env, stored int) []float64 {
	dir := e.tempDir()
	if stored > 0 {
		dir = e.copyOf(e.long(stored))
	}
	store := e.keepOpen(dir)
	var delays figures
	streams := e.shuffled(e.million())
	e.timed(func() {
		for v := range e.interleaved("appends", streams[:e.size(3000)], 1).events {
			start := time.Now()
			must(store.Append(e.ctx, v.stream, v.asNew(), nil))
			delays = append(delays, inMicroseconds(time.Since(start)))
		}
	})
	return []float64{delays.percentile(0.5), delays.percentile(0.99)}
}
