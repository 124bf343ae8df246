package main

import (
	"net/http"
	"os"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/server"
)

// stored returns the directory of a closed store that holds the workload. Only read it.
func (e *env) stored(w workload) string {
	return fixture(e, "stored "+w.key(), func(e *env) string {
		dir := e.tempDir()
		store := e.open(dir)
		defer store.close()
		store.importStreaming(w)
		return dir
	})
}

func (s ferrylogStore) importStreaming(w workload) {
	in := w.stream()
	defer in.Close()
	report := must(s.Import(s.ctx, in, &core.ImportOptions{Atomicity: core.PerStream}))
	expect("events imported", report.Imported, uint64(w.count))
}

// copyOf returns the directory of a store of one's own that holds the workload.
func (e *env) copyOf(w workload) string {
	dir := e.tempDir()
	check(os.CopyFS(dir, os.DirFS(e.stored(w))))
	return dir
}

// keepOpen opens a store until the benchmark, or its scope, is over.
func (e *env) keepOpen(dir string) ferrylogStore {
	store := e.open(dir)
	e.cleanup(store.Close)
	return store
}

func (e *env) openCopy(w workload) ferrylogStore { return e.keepOpen(e.copyOf(w)) }

// handler serves a store on which each token is a subject that may do everything.
func (e *env) handler(store *core.Store) http.Handler {
	everything := core.Scope{""}
	handler := must(server.New(store, func(r *http.Request) (server.Grant, error) {
		return server.Grant{Subject: r.Header.Get("Authorization"), Read: everything, Write: everything, Admin: everything}, nil
	}, nil))
	e.cleanup(handler.Close)
	return handler
}
