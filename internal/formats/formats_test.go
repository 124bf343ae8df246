package formats_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/internal/formats"
	"github.com/ferrylog/ferrylog/internal/pgtest"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/pebblestore"
	"github.com/ferrylog/ferrylog/pgstore"
	"github.com/ferrylog/ferrylog/replica"
	"github.com/ferrylog/ferrylog/server"
)

// version is the name of a directory in testdata. Its methods open copies.
type version string

func eachVersion(t *testing.T, test func(*testing.T, version)) {
	require.DirExists(t, fmt.Sprint("testdata/v", packed.FormatVersion), "run the command in generate")
	entries, err := os.ReadDir("testdata")
	require.NoError(t, err)
	for _, entry := range entries {
		t.Run(entry.Name(), func(t *testing.T) { test(t, version(entry.Name())) })
	}
}

func (v version) read(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", string(v), name))
	require.NoError(t, err)
	return data
}

func closing(t *testing.T, store *core.Store, err error) *core.Store {
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

func (v version) pebble(t *testing.T, name string) *core.Store {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", string(v), name))))
	store, err := pebblestore.Open(dir, &pebblestore.Options{MustExist: true})
	return closing(t, store, err)
}

// The browser tests put the same records into a real IndexedDB.
func (v version) indexedDB(t *testing.T, name string) *core.Store {
	var records formats.Records
	require.NoError(t, json.Unmarshal(v.read(t, name+".json"), &records))
	values := map[packed.Key][]byte{}
	for partition, numbered := range records {
		for number, value := range numbered {
			values[packed.Key{Partition: packed.Partition(slices.Index(packed.PartitionNames[:], partition)), Number: number}] = value
		}
	}
	backend, err := packed.Open(t.Context(), memstore.EngineOf(values), packed.Options{})
	require.NoError(t, err)
	return closing(t, core.New(backend, nil), nil)
}

func (v version) postgreSQL(t *testing.T, name string) *core.Store {
	db := pgtest.Start(t)
	conn, err := pgx.Connect(t.Context(), db.URL())
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), string(v.read(t, name+".sql")))
	require.NoError(t, err)
	store, err := pgstore.Open(t.Context(), db.URL(), &pgstore.Options{Schema: string(v), MustExist: true})
	return closing(t, store, err)
}

func (v version) restored(t *testing.T) *core.Store {
	store := memstore.Open()
	_, err := store.Restore(t.Context(), bytes.NewReader(v.read(t, "backup.nxch")), nil)
	return closing(t, store, err)
}

func verify(t *testing.T, store *core.Store) {
	t.Helper()
	_, err := store.Verify(t.Context())
	require.NoError(t, err)
}

// checkStore checks what a store shows, that it knows its outcomes, and that it takes more.
func checkStore(t *testing.T, store *core.Store, description []byte) {
	require.Equal(t, string(description), formats.Describe(t.Context(), store))
	verify(t, store)
	again, err := formats.AppendOnce(t.Context(), store)
	require.NoError(t, err)
	require.True(t, again.Duplicate)
	require.EqualValues(t, 1, again.Position)
	_, err = formats.Events.Append(t.Context(), store, "gone", core.Any, formats.Added{})
	require.ErrorIs(t, err, core.ErrDeleted)
	_, err = formats.Events.Append(t.Context(), store, "cut", core.AtVersion(6), formats.Added{})
	require.NoError(t, err)
	require.NoError(t, store.TruncateStream(t.Context(), "cut", 5))
	verify(t, store)
}

func checkCheckpoint(t *testing.T, store *core.Store, eventsAfterIt int) {
	folded := 0
	projection, err := formats.Total(store, func() { folded++ })
	require.NoError(t, err)
	total, err := projection.Get(t.Context())
	require.NoError(t, err)
	require.NoError(t, projection.Close())
	require.Equal(t, 1111, total)
	require.Equal(t, eventsAfterIt, folded)
}

type opener func(version, *testing.T, string) *core.Store

func TestKeptStoresReadExactly(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		for name, open := range map[string]opener{"pebble": version.pebble, "indexeddb": version.indexedDB, "postgresql": version.postgreSQL} {
			t.Run(name, func(t *testing.T) {
				store := open(v, t, name)
				checkStore(t, store, v.read(t, name+".txt"))
				checkCheckpoint(t, store, 1)
			})
		}
	})
}

func TestKeptBackupsRestore(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) { checkStore(t, v.restored(t), v.read(t, "pebble.txt")) })
}

// transportTo serves the store, as its replicas knew it, until the test ends.
func transportTo(t *testing.T, store *core.Store) replica.Transport {
	all := core.Scope{""}
	handler, err := server.New(store, func(*http.Request) (server.Grant, error) {
		return server.Grant{Subject: "ann", Read: all, Write: all}, nil
	}, nil)
	require.NoError(t, err)
	site := httptest.NewServer(handler)
	t.Cleanup(func() {
		require.NoError(t, handler.Close())
		site.Close()
	})
	transport, err := client.New(site.URL, nil)
	require.NoError(t, err)
	return transport
}

func TestKeptReplicasSendTheirWork(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		for name, open := range map[string]opener{"pebble-replica": version.pebble, "indexeddb-replica": version.indexedDB} {
			t.Run(name, func(t *testing.T) {
				serverStore := v.restored(t)
				r, err := replica.Open(t.Context(), open(v, t, name), &replica.Options{Transport: transportTo(t, serverStore), Paused: true})
				require.NoError(t, err)
				defer r.Close()
				require.Equal(t, string(v.read(t, name+".txt")), formats.DescribeReplica(t.Context(), r))
				verify(t, r.Store)

				conflicts, err := r.Conflicts(t.Context())
				require.NoError(t, err)
				require.Len(t, conflicts, 1)
				r.Resume()
				flushed, err := r.Flush(t.Context())
				require.NoError(t, err)
				require.Equal(t, replica.Flushed{Accepted: 2}, flushed)
				require.NoError(t, r.Retry(t.Context(), conflicts[0].ID))
				require.NoError(t, r.Verdict(t.Context(), conflicts[0].ID))
				require.NoError(t, r.CheckAllSent(t.Context()))
				head, err := serverStore.Head(t.Context(), "unsent")
				require.NoError(t, err)
				require.EqualValues(t, 2, head.Version)
				// A cursor that was not understood would have caused a rebuild, which drops checkpoints.
				checkCheckpoint(t, r.Store, 0)
				verify(t, r.Store)
			})
		}
	})
}
