package main

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/pebblestore"
)

// nativeStore is the work that Ferrylog and SQLite race on. Writes return once they are durable.
type nativeStore interface {
	append(event)
	importChunk([]byte)
	readAll() tally
	load(stream string, into *tally)
	close()
}

type ferrylogStore struct {
	*core.Store
	ctx context.Context
}

func (e *env) open(dir string) ferrylogStore {
	return ferrylogStore{must(pebblestore.Open(dir, nil)), e.ctx}
}

func (s ferrylogStore) append(v event) {
	must(s.Append(s.ctx, v.stream, v.asNew(), &core.AppendOptions{Expected: core.AtVersion(v.version - 1)}))
}

func (s ferrylogStore) importChunk(encoded []byte) {
	must(s.Import(s.ctx, bytes.NewReader(encoded), nil))
}
func (s ferrylogStore) readAll() tally { return tallyOf(s.ReadAll(s.ctx, nil)) }
func (s ferrylogStore) close()         { check(s.Close()) }

func (s ferrylogStore) load(stream string, into *tally) {
	events, _, err := s.Load(s.ctx, stream)
	check(err)
	into.addEvents(events)
}

// contender opens one side's store in a directory.
type contender struct {
	name string
	open func(dir string) nativeStore
}

// nativeRace runs the same function on Ferrylog and on SQLite, which is tuned for bulk work or for small commits.
func nativeRace(r row, bulk bool, run func(*env, contender) sample) benchmark {
	r.table, r.peer, r.unit = nativeTable, "SQLite", perSecond
	return single(r, func(e *env) (sides, error) {
		ours := contender{"ferrylog", func(dir string) nativeStore { return e.open(dir) }}
		peer := contender{"sqlite", func(dir string) nativeStore { return openSQLite(dir, bulk) }}
		return sides{
			ours: func() (sample, error) { return run(e, ours), nil },
			peer: func() (sample, error) { return run(e, peer), nil },
		}, nil
	})
}

func (e *env) chunkOf(w workload) []byte {
	return fixture(e, "chunk "+w.key(), func(*env) []byte { return w.chunk() })
}

func (e *env) tallyOf(w workload) tally {
	return fixture(e, "tally "+w.key(), func(*env) tally { return w.tally() })
}

// timeWrite times writing a workload to a new store, and then checks what the store holds.
func (c contender) timeWrite(e *env, w workload, write func(nativeStore)) sample {
	defer e.scope()()
	store := c.open(e.tempDir())
	defer store.close()
	took := e.timed(func() { write(store) })
	expect("stored events", store.readAll(), e.tallyOf(w))
	return rate(e.tallyOf(w), took)
}

// timeRead times a read of a store that holds the workload and has just been opened.
func (c contender) timeRead(e *env, w workload, read func(nativeStore) tally) sample {
	store := c.open(fixture(e, c.name+" "+w.key(), func(e *env) string {
		dir := e.tempDir()
		store := c.open(dir)
		defer store.close()
		store.importChunk(e.chunkOf(w))
		return dir
	}))
	defer store.close()
	var got tally
	took := e.timed(func() { got = read(store) })
	expect("events read", got, e.tallyOf(w))
	return rate(got, took)
}

// shuffled returns the workload's streams in a seeded order, as an app has no use for that of the ids.
func (e *env) shuffled(w workload) []string {
	streams := slices.Clone(w.streams)
	rand.New(rand.NewPCG(e.seed, 2)).Shuffle(len(streams), func(i, j int) { streams[i], streams[j] = streams[j], streams[i] })
	return streams
}

// source is a workload under a name that is known before there is an env to make it.
type source struct {
	name string
	make func(*env) workload
}

func logSources(logs []workload) (sources []source) {
	for _, log := range logs {
		sources = append(sources, source{log.name, func(*env) workload { return log }})
	}
	return sources
}

func nativeBulk(s source, hasTargets bool) []benchmark {
	line := func(id, title string, must, goal float64) row {
		if !hasTargets {
			must, goal = 0, 0
		}
		return row{id: id + "-" + s.name, title: title + ", " + s.name, must: must, goal: goal}
	}
	return []benchmark{
		nativeRace(line("import", "Import", 2, 4), true, func(e *env, c contender) sample {
			w := s.make(e)
			encoded := e.chunkOf(w)
			return c.timeWrite(e, w, func(store nativeStore) { store.importChunk(encoded) })
		}),
		nativeRace(line("read-all", "Read `$all`", 3, 6), true, func(e *env, c contender) sample {
			return c.timeRead(e, s.make(e), nativeStore.readAll)
		}),
		nativeRace(line("load", "Load each stream", 1.5, 3), true, func(e *env, c contender) sample {
			w := s.make(e)
			streams := e.shuffled(w)
			return c.timeRead(e, w, func(store nativeStore) (t tally) {
				for _, stream := range streams {
					store.load(stream, &t)
				}
				return t
			})
		}),
	}
}

// nativeWriters has each writer append to its own streams, an event at a time.
func nativeWriters(r row, writers, events int) benchmark {
	return nativeRace(r, false, func(e *env, c contender) sample {
		w := e.interleaved("writers", numbered("cart", 256), e.size(events/256))
		all := slices.Collect(w.events)
		return c.timeWrite(e, w, func(store nativeStore) {
			concurrently(writers, func(writer int) {
				for i := writer; i < len(all); i += writers {
					store.append(all[i])
				}
			})
		})
	})
}

func nativeBenchmarks(logs []workload) []benchmark {
	all := nativeBulk(source{"long", func(e *env) workload { return e.long(1_000_000) }}, true)
	for _, log := range logSources(logs) {
		all = append(all, nativeBulk(log, false)...)
	}
	return append(all,
		nativeWriters(row{id: "one-writer", title: "One writer", must: 1, goal: 1.3}, 1, 5120),
		nativeWriters(row{id: "64-writers", title: "64 writers", must: 15, goal: 30}, 64, 20_480),
	)
}

func (e *env) chunkReader(w workload) *bytes.Reader { return bytes.NewReader(e.chunkOf(w)) }
