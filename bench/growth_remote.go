package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
)

func init() {
	grows(20_000, "events", overHTTP,
		job{"http/import", "HTTP: `perStream` import, per event"},
		job{"http/read-all", "HTTP: read `$all`, per event"},
		job{"http/subscribe", "HTTP: subscription catching up, per event"},
		job{"http/list", "HTTP: list, per stream"},
		job{"http/export", "HTTP: export, per event"},
		job{"http/load", "HTTP: load a stream, per call"})
	grows(20_000, "events", onCommandLine,
		job{"cli/append", "CLI: `append`, per event"},
		job{"cli/read", "CLI: `read`, per event"},
		job{"cli/streams", "CLI: `streams`, per stream"},
		job{"cli/export", "CLI: `export`, per event"},
		job{"cli/import", "CLI: `import`, per event"},
		job{"cli/verify", "CLI: `verify`, per event"})
}

func overHTTP(e *env, size int) []float64 {
	w := e.wide(size)
	remote := e.listen(e.handler(e.keepOpen(e.tempDir()).Store))
	in, streams := e.chunkReader(w), e.shuffled(w)
	var exported bytes.Buffer
	costs := []float64{
		e.each(w.count, func() int {
			return int(must(remote.Import(e.ctx, in, &client.ImportOptions{Atomicity: core.PerStream})).Imported)
		}),
		e.each(w.count, func() int { return tallyOf(remote.ReadAll(e.ctx, nil)).Events }),
		e.each(w.count, func() int { return caughtUp(remote.Subscribe(e.ctx, nil)) }),
		e.each(len(w.streams), func() int { return count(remote.ListStreams(e.ctx, nil)) }),
		e.repeat(1, func(int) { check(remote.Export(e.ctx, &exported, nil)) }) / float64(w.count),
		e.repeat(min(200, len(streams)), func(i int) { expect("events loaded", count(remote.ReadStream(e.ctx, streams[i], nil)), 5) }),
	}
	expect("events exported", int(must(e.keepOpen(e.tempDir()).Import(e.ctx, &exported, nil)).Imported), w.count)
	return costs
}

func onCommandLine(e *env, size int) []float64 {
	w := e.wide(size)
	log := fixture(e, "lines "+w.key(), func(e *env) string {
		var lines bytes.Buffer
		for v := range w.events {
			check(json.NewEncoder(&lines).Encode(map[string]any{"stream": v.stream, "type": v.kind, "data": json.RawMessage(v.data)}))
		}
		path := filepath.Join(e.tempDir(), "log.jsonl")
		check(os.WriteFile(path, lines.Bytes(), 0o644))
		return path
	})
	cli, first, second, exported := e.cli(), e.tempDir(), e.tempDir(), filepath.Join(e.tempDir(), "all.nxch")
	perEvent := func(args ...string) float64 {
		return e.repeat(1, func(int) { e.command(cli, args...) }) / float64(w.count)
	}
	perLine := func(lines int, args ...string) float64 {
		return e.each(lines, func() int { return bytes.Count(e.command(cli, args...), []byte("\n")) })
	}
	costs := []float64{
		perEvent("append", first, log),
		perLine(w.count, "read", first),
		perLine(len(w.streams), "streams", first),
		perEvent("export", first, "-o", exported),
		perEvent("import", second, exported),
		perEvent("verify", second),
	}
	expect("events imported", e.keepOpen(second).readAll(), e.tallyOf(w))
	return costs
}
