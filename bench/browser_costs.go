package main

import (
	"strconv"
)

func (e *env) million() workload { return e.long(1_000_000) }

// millionImport is an origin whose store holds a million events, and what importing them cost.
type millionImport struct {
	origin origin
	cost   sample
}

func (on onEngine) importMillion(e *env) millionImport {
	return fixture(e, "million "+string(on.engine), func(table *env) millionImport {
		o := table.newOrigin(on.engine)
		defer e.scope()()
		return millionImport{o, o.openPage(e).run("million", "importAll", e.publish(e.million(), "chunk"))}
	})
}

// millions watch the jobs of web/million.js.
func (on onEngine) millions() []benchmark {
	watch := func(id, work string, run func(*env) sample) benchmark {
		return benchmark{mostRuns: 1, rows: []row{
			on.row(row{id: "million-" + id + "-memory", title: "wasm memory, " + work, unit: megabytes, target: atMost, must: 128, goal: 48}),
			on.row(row{id: "million-" + id + "-main-thread", title: "Longest main-thread gap, " + work, unit: milliseconds, target: atMost, must: 50, goal: 16}),
			on.row(row{id: "million-" + id + "-time", title: "Time, " + work, unit: milliseconds, target: atMost}),
		}, prepare: func(e *env) (sides, error) {
			return sides{ours: func() (sample, error) {
				s := run(e)
				expect("events stored", s.tally.Events, e.million().count)
				return s, nil
			}}, nil
		}}
	}
	return []benchmark{
		watch("import", "`perStream` import of 1M events", func(e *env) sample { return on.importMillion(e).cost }),
		watch("export", "export of 1M events", func(e *env) sample {
			return on.importMillion(e).origin.openPage(e).run("million", "exportAll")
		}),
		watch("sync", "first sync of 1M events", func(e *env) sample {
			p := e.newOrigin(on.engine).openPage(e)
			defer p.wipe()
			return p.run("million", "firstSync", e.publish(e.million(), "server"))
		}),
	}
}

// liveStoreBundle builds the peer's app, serves it, and returns its directory.
func (e *env) liveStoreBundle() string {
	return fixture(e, "livestore", func(e *env) string {
		dir := e.tempDir()
		e.command("node", "web/livestore/build.js", dir)
		serveDir(e.site(), "/livestore/", dir)
		return dir
	})
}

// starts time a new tab up to its first read. LiveStore is always empty.
func (on onEngine) starts() []benchmark {
	start := func(id, title string, place func(*env) (o origin, eventsInStream int)) benchmark {
		r := on.row(row{id: id, title: title, peer: "LiveStore", unit: milliseconds, must: 1.5, goal: 3})
		return single(r, func(e *env) (sides, error) {
			return sides{
				ours: func() (sample, error) {
					defer e.scope()()
					o, events := place(e)
					s := o.openPage(e).run("start", "ferrylog", "cart/0")
					expect("events loaded", s.tally.Events, events)
					return sample{values: s.values}, nil
				},
				peer: func() (sample, error) {
					defer e.scope()()
					e.liveStoreBundle()
					return e.newOrigin(on.engine).openPage(e).run("start", "livestore"), nil
				},
			}, nil
		})
	}
	return []benchmark{
		start("open-first", "First `open`", func(e *env) (origin, int) { return e.newOrigin(on.engine), 0 }),
		start("open-million", "`open` with 1M events stored", func(e *env) (origin, int) { return on.importMillion(e).origin, 100 }),
	}
}

func downloadBenchmark() benchmark {
	r := row{table: browserTable, id: "download", title: "Download with brotli, wasm and JS", peer: "LiveStore", unit: kilobytes, target: atMost, must: 1150, goal: 680}
	return benchmark{mostRuns: 1, rows: []row{r}, prepare: func(e *env) (sides, error) {
		size := func(dir string) (sample, error) {
			total, err := strconv.ParseFloat(string(e.command("node", "web/download.js", dir)), 64)
			return sample{values: []float64{total / 1000}}, err
		}
		return sides{
			ours: func() (sample, error) { return size(e.dist) },
			peer: func() (sample, error) { return size(e.liveStoreBundle()) },
		}, nil
	}}
}
