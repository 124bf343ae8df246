package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/replica"
	"github.com/ferrylog/ferrylog/server"
)

const token = "the-token-of-a-benchmark-on-loopback"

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

// handler serves a store on which anyone may do everything.
func (e *env) handler(store *core.Store) http.Handler {
	everything := core.Scope{""}
	handler := must(server.New(store, func(*http.Request) (server.Grant, error) {
		return server.Grant{Subject: "bench", Read: everything, Write: everything, Admin: everything}, nil
	}, nil))
	e.cleanup(handler.Close)
	return handler
}

// listen serves a handler on loopback, and returns a client for it.
func (e *env) listen(handler http.Handler) *client.Client {
	listening := httptest.NewServer(handler)
	e.cleanup(func() error { listening.Close(); return nil })
	return e.connect(listening.URL)
}

// serveApart runs "ferrylog serve" on a new store, and returns a client for it.
func (e *env) serveApart() *client.Client {
	cmd := exec.CommandContext(e.ctx, e.cli(), "serve", e.tempDir(), "--listen", "127.0.0.1:0",
		"--log-level", "error", "--max-requests-per-subject", "10000")
	cmd.Env, cmd.Stderr = append(os.Environ(), "FERRYLOG_TOKEN="+token), os.Stderr
	printed := must(cmd.StdoutPipe())
	check(cmd.Start())
	e.cleanup(func() error {
		err := cmd.Process.Kill()
		_ = cmd.Wait() // it can only say that it was killed
		return err
	})
	var url string
	must(fmt.Fscanf(printed, "listening on %s\n", &url))
	return e.connect(url)
}

func (e *env) connect(url string) *client.Client {
	// Each replica keeps its connection, as it would on a device of its own.
	transport := &http.Transport{MaxIdleConnsPerHost: 2 * liveReplicas}
	e.cleanup(func() error { transport.CloseIdleConnections(); return nil })
	return must(client.New(url, &client.Options{Token: token, HTTPClient: &http.Client{Transport: transport}}))
}

// follow makes the store a paused replica of a server.
func (e *env) follow(store *core.Store, remote *client.Client, scope core.Scope) *replica.Replica {
	signIn := func(context.Context) (string, error) { return token, nil }
	r := must(replica.Open(e.ctx, store, &replica.Options{Transport: remote, Token: signIn, Scope: scope, Paused: true}))
	e.cleanup(r.Close)
	return r
}

func (e *env) catchUp(r *replica.Replica) replica.Flushed {
	r.Resume()
	return must(r.Flush(e.ctx))
}

// cli returns the path of the ferrylog command, built from this checkout.
func (e *env) cli() string {
	return fixture(e, "cli", func(e *env) string {
		path := filepath.Join(e.tempDir(), "ferrylog")
		e.command("go", "build", "-C", "..", "-o", path, "./cmd/ferrylog")
		return path
	})
}
