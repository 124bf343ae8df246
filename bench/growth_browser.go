package main

// inPage runs a function of web/growth.js in a new origin, on the first of the chosen engines.
func (e *env) inPage(function string, args ...any) []float64 {
	p := e.newOrigin(e.engines[0]).openPage(e)
	defer p.wipe()
	return p.run("growth", function, args...).values
}

func init() {
	grows(10_000, "events", func(e *env, size int) []float64 {
		w := e.scoped(size)
		return e.inPage("reads", e.publish(w, "chunk"), w.count)
	},
		job{"js/import-long", "JS: `perStream` import, long, per event"},
		job{"js/all-backward", "JS: `$all` backwards, per event"},
		job{"js/all-by-path", "JS: `$all` by a path of 1,000 events, per event read"},
		job{"js/subscribe", "JS: subscription catching up, per event"},
		job{"js/project", "JS: build a projection, per event"},
		job{"js/project-reopen", "JS: reopen it from its checkpoint, per call"},
		job{"js/verify", "JS: verify, per event"},
		job{"js/delete", "JS: delete a stream of 100 events, per stream"})
	grows(10_000, "events", func(e *env, size int) []float64 {
		w := e.randomIDs(size)
		return e.inPage("manyStreams", e.publish(w, "chunk"), w.count, len(w.streams))
	},
		job{"js/import-random", "JS: `perStream` import, random stream ids, per event"},
		job{"js/list", "JS: list, per stream"},
		job{"js/project-keyed", "JS: build a projection keyed by stream, per event"})
	grows(10_000, "events", func(e *env, size int) []float64 {
		w := e.oneStream(size)
		return e.inPage("commands", e.publish(w, "chunk"), w.count)
	},
		job{"js/handle-first", "JS: first `handle` on a long stream, per event"},
		job{"js/handle", "JS: later ones, after a reopen, per command"})
	grows(5000, "events", func(e *env, size int) []float64 {
		w := e.scoped(size)
		return e.inPage("rebuild", e.publish(w, "server"), w.count)
	}, job{"js/rebuild", "JS: rebuild after a scope change, per event"})
	grows(3000, "unsent appends", func(e *env, size int) []float64 {
		w := e.wide(size)
		return e.inPage("outbox", e.publish(w, "json"), e.publishEmptyServer())
	},
		job{"js/unsent-open", "JS: open a replica, per call"},
		job{"js/unsent-load", "JS: load a stream of 5 pending events, per call"},
		job{"js/unsent-append", "JS: append behind them, per append"},
		job{"js/unsent-push", "JS: push them, per append"})
	grows(3, "events", func(e *env, size int) []float64 { return e.inPage("largePayloads", size) },
		job{"js/megabyte-append", "JS: append a 1 MB payload, per event"}, job{"js/megabyte-read", "JS: read a 1 MB payload, per event"})
	growsBetween(0, 1_000_000, "events stored", func(e *env, stored int) []float64 {
		streams := e.shuffled(e.million())[:e.size(1000)]
		if stored == 0 {
			return e.inPage("singleAppends", streams)
		}
		return onEngine{e.engines[0]}.importMillion(e).origin.openPage(e).run("growth", "singleAppends", streams).values
	}, job{"js/append-p50", "JS: one append, p50"}, job{"js/append-p99", "JS: one append, p99"})
}
