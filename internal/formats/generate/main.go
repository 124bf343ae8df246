// Command generate writes the test data of a format version that has none yet. It needs PostgreSQL.
//
//	go run ./internal/formats/generate internal/formats/testdata/v3
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/internal/formats"
	"github.com/ferrylog/ferrylog/internal/pgtest"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/pebblestore"
	"github.com/ferrylog/ferrylog/pgstore"
	"github.com/ferrylog/ferrylog/server"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		panic(err) // which lets PostgreSQL be stopped
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate NEW-DIRECTORY")
	}
	if err := os.Mkdir(os.Args[1], 0o755); err != nil {
		log.Fatalf("the data of a version is written once, and never replaced: %v", err)
	}
	out := directory(os.Args[1])
	out.writeServerAndReplicas()
	out.writeIndexedDB("indexeddb", func(store *core.Store) string {
		fill(store)
		return formats.Describe(ctx, store)
	})
	out.writePostgreSQL()
}

type directory string

func (d directory) path(name string) string { return filepath.Join(string(d), name) }

func (d directory) write(name string, data []byte) { check(os.WriteFile(d.path(name), data, 0o644)) }

// writePebble and writeIndexedDB keep the store that build has filled, and build's description of it.
func (d directory) writePebble(name string, build func(*core.Store) string) {
	store := must(pebblestore.Open(d.path(name), nil))
	d.write(name+".txt", []byte(build(store)))
	check(store.Close())
}

func (d directory) writeIndexedDB(name string, build func(*core.Store) string) {
	engine := memstore.NewEngine()
	store := core.New(must(packed.Open(ctx, engine, packed.Options{})), nil)
	d.write(name+".txt", []byte(build(store)))
	check(store.Close())
	d.write(name+".json", must(json.MarshalIndent(formats.RecordsOf(engine), "", " ")))
}

// The Pebble store is the replicas' server, and the backup is of that.
func (d directory) writeServerAndReplicas() {
	d.writePebble("pebble", func(store *core.Store) string {
		fill(store)
		all := core.Scope{""}
		handler := must(server.New(store, func(*http.Request) (server.Grant, error) {
			return server.Grant{Subject: "ann", Read: all, Write: all}, nil
		}, nil))
		site := httptest.NewServer(handler)
		follow := func(local *core.Store) string { return fillReplica(local, store, site.URL) }
		d.writePebble("pebble-replica", follow)
		d.writeIndexedDB("indexeddb-replica", follow)
		check(handler.Close())
		site.Close()

		var backup bytes.Buffer
		check(store.Backup(ctx, &backup, nil))
		d.write("backup.nxch", backup.Bytes())
		return formats.Describe(ctx, store)
	})
}

func (d directory) writePostgreSQL() {
	db := must(pgtest.New())
	defer db.Close()
	store := must(pgstore.Open(ctx, db.URL(), &pgstore.Options{Schema: filepath.Base(string(d))}))
	fill(store)
	d.write("postgresql.txt", []byte(formats.Describe(ctx, store)))
	check(store.Close())
	dump := exec.Command("pg_dump", "--inserts", "--no-owner", db.URL())
	dump.Stderr = os.Stderr
	// Comments, and commands that only psql understands.
	noise := regexp.MustCompile(`(?m)^(--.*|\\.*|)\n`)
	d.write("postgresql.sql", noise.ReplaceAll(must(dump.Output()), nil))
}
