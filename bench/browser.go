package main

import (
	"slices"
	"sync"
	"time"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

var (
	longSource = source{"long", func(e *env) workload { return e.long(100_000) }}
	wideSource = source{"wide", func(e *env) workload { return e.wide(100_000) }}
	agedSource = source{"aged", func(e *env) workload { return e.interleaved("aged", numbered("cart", e.size(200)), 100) }}
)

// onEngine makes the browser rows of one IndexedDB engine.
type onEngine struct{ engine browser.Engine }

var engineTitles = map[browser.Engine]string{browser.LevelDB: "LevelDB", browser.SQLite: "SQLite"}

func (on onEngine) row(r row) row {
	r.table, r.id, r.title = browserTable, string(on.engine)+"/"+r.id, r.title+" ("+engineTitles[on.engine]+")"
	return r
}

// inputOf publishes what a job of web/races.js fetches.
func (e *env) inputOf(job, side string, w workload) string {
	switch {
	case job == "loadEach":
		return e.publish(w, "streams")
	case job == "importAll" && side == "ferrylog":
		return e.publish(w, "chunk")
	case job == "firstSync" && side == "ferrylog":
		return e.publish(w, "server")
	}
	return e.publish(w, "json")
}

// runJob runs a job of web/races.js, and checks that the store had the workload's events.
func (p page) runJob(e *env, job, side string, w workload) sample {
	want := fixture(e, "page tally "+w.key(), func(e *env) tally { return p.run("races", "expected", e.publish(w, "json")).tally })
	s := p.run("races", job, side, e.inputOf(job, side, w))
	expect("events in "+side, s.tally, want)
	return rate(s.tally, time.Duration(s.values[0]*float64(time.Millisecond)))
}

// filled returns an origin where one side's store holds the workload.
func (on onEngine) filled(e *env, side string, w workload) origin {
	return fixture(e, "origin "+string(on.engine)+side+w.key(), func(table *env) origin {
		o, job := table.newOrigin(on.engine), "importAll"
		if w.name == agedSource.name {
			job = "appendInTurn"
		}
		defer e.scope()()
		o.openPage(e).runJob(e, job, side, w)
		return o
	})
}

// race runs a job on Ferrylog and on Dexie. One that writes starts on empty storage each time.
func (on onEngine) race(id, title, job string, s source, must, goal float64) benchmark {
	if s.name != "" {
		id, title = id+"-"+s.name, title+", "+s.name
	}
	reads := slices.Contains([]string{"readAll", "loadEach", "exportAll"}, job)
	r := on.row(row{id: id, title: title, peer: "Dexie", unit: perSecond, must: must, goal: goal})
	return single(r, func(e *env) (sides, error) {
		w := s.make(e)
		sideOf := func(name string) side {
			tab := sync.OnceValue(func() page {
				if reads {
					return on.filled(e, name, w).openPage(e)
				}
				return e.newOrigin(on.engine).openPage(e)
			})
			return func() (sample, error) {
				result := tab().runJob(e, job, name, w)
				if !reads {
					tab().wipe()
				}
				return result, nil
			}
		}
		return sides{ours: sideOf("ferrylog"), peer: sideOf("dexie")}, nil
	})
}

func (on onEngine) races(logs []source) []benchmark {
	all := []benchmark{on.race("import", "Import", "importAll", longSource, 15, 30)}
	for _, s := range slices.Concat([]source{wideSource}, logs) {
		all = append(all, on.race("import", "Import", "importAll", s, 6, 15))
	}
	for _, s := range slices.Concat([]source{longSource, wideSource}, logs) {
		all = append(all, on.race("read-all", "Read `$all`", "readAll", s, 4, 8))
	}
	appends := func(streams, each int) source {
		return source{"", func(e *env) workload { return e.interleaved("appends", numbered("cart", streams), e.size(each)) }}
	}
	return append(all,
		on.race("read-all", "Read `$all`", "readAll", agedSource, 3, 8),
		on.race("load", "Load each stream", "loadEach", longSource, 1.5, 4),
		on.race("load", "Load each stream", "loadEach", agedSource, 1.5, 4),
		on.race("export", "Export", "exportAll", longSource, 5, 10),
		on.race("append", "One awaited append at a time", "appendInTurn", appends(50, 20), 1, 1.5),
		on.race("in-flight", "500 appends in flight", "appendInFlight", appends(500, 4), 15, 40),
		on.race("first-sync", "First sync", "firstSync", longSource, 10, 25),
	)
}

func browserBenchmarks(s settings) (all []benchmark) {
	for _, engine := range s.engines {
		on := onEngine{engine}
		all = slices.Concat(all, on.races(logSources(s.logs)), on.millions(), on.starts())
	}
	return append(all, downloadBenchmark())
}
