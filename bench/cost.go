package main

import (
	"io/fs"
	"net/http"
	"path/filepath"
	"sync/atomic"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/memstore"
)

// registerCost adds a row of bytes for each event of the long workload. Size gives one side's total.
func registerCost(id, title, peer string, size func(e *env, w workload, ours bool) float64) {
	r := row{table: costTable, id: id, title: title, peer: peer, unit: bytesEach, target: atMost}
	registered = append(registered, benchmark{rows: []row{r}, mostRuns: 1, prepare: func(e *env) (s sides, err error) {
		w := longSource.make(e)
		sideOf := func(ours bool) side {
			return func() (sample, error) { return sample{values: []float64{size(e, w, ours) / float64(w.count)}}, nil }
		}
		if s.ours = sideOf(true); peer != "" {
			s.peer = sideOf(false)
		}
		return s, nil
	}})
}

func init() {
	registerCost("disk", "On disk, Pebble", "SQLite", func(e *env, w workload, ours bool) float64 {
		if ours {
			return directoryBytes(e.stored(w))
		}
		dir := e.tempDir()
		peer := openSQLite(dir, true)
		peer.importChunk(e.chunkOf(w))
		peer.close()
		return directoryBytes(dir)
	})
	registerCost("indexeddb", "Quota used in IndexedDB", "Dexie", func(e *env, w workload, ours bool) float64 {
		side := map[bool]string{true: "ferrylog", false: "dexie"}[ours]
		return onEngine{e.engines[0]}.filled(e, side, w).openPage(e).run("races", "usage").values[0]
	})
	registerCost("chunk", "In a chunk", "", func(e *env, w workload, _ bool) float64 { return float64(len(e.chunkOf(w))) })
	registerCost("wire-sync", "On the wire, first sync", "", onTheWire(func(e *env, remote *client.Client) tally {
		r := e.follow(memstore.Open(), remote, nil)
		e.catchUp(r)
		return tallyOf(r.ReadAll(e.ctx, nil))
	}))
	registerCost("wire-read", "On the wire, `$all` over HTTP", "", onTheWire(func(e *env, remote *client.Client) tally {
		return tallyOf(remote.ReadAll(e.ctx, nil))
	}))
}

func directoryBytes(dir string) (total float64) {
	check(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			total += float64(must(entry.Info()).Size())
		}
		return err
	}))
	return total
}

// countingWriter counts the bytes of response bodies, after compression.
type countingWriter struct {
	http.ResponseWriter
	total *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.total.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

func (w countingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func onTheWire(fetch func(*env, *client.Client) tally) func(*env, workload, bool) float64 {
	return func(e *env, w workload, _ bool) float64 {
		var total atomic.Int64
		handler := e.handler(e.keepOpen(e.stored(w)).Store)
		remote := e.listen(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			handler.ServeHTTP(countingWriter{out, &total}, r)
		}))
		expect("events fetched", fetch(e, remote), e.tallyOf(w))
		return float64(total.Load())
	}
}
