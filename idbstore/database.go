//go:build js && wasm

package idbstore

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"syscall/js"
	"time"
	"unicode/utf8"

	"github.com/hack-pad/go-indexeddb/idb"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

// answerTimeout bounds the wait for the browser to open or delete a database.
var answerTimeout = 10 * time.Second

// openMode says what connect does where there is no store.
type openMode bool

const (
	createIfMissing openMode = true
	mustExist       openMode = false
)

// connection is one open IDBDatabase.
type connection struct {
	db        *idb.Database
	handle    js.Value
	listeners listeners
	// lost is closed when the browser drops the connection. Chromium then gives no last event to
	// a transaction that had not yet reached its storage process.
	lost chan struct{}
	// users counts the owner and the transactions under way, which need the listeners after close.
	users atomic.Int32
}

func (c *connection) enter() { c.users.Add(1) }

func (c *connection) leave() {
	if c.users.Add(-1) == 0 {
		c.listeners.release()
	}
}

// close is the owner's leaving. Transactions under way still finish.
func (c *connection) close() {
	_ = c.db.Close() // IDBDatabase.close does not throw
	c.leave()
}

// connect opens the database and checks that it is a store.
func connect(ctx context.Context, name string, mode openMode) (*connection, error) {
	// On its way to JavaScript, any other name would turn into that of a different database.
	if name == "" || !utf8.ValidString(name) || strings.HasPrefix(name, "\ufeff") {
		return nil, core.Errorf(core.ErrInvalid, "the store name %q must be non-empty UTF-8 that does not start with a byte order mark", name)
	}
	var version uint // whichever the database has, so that opening changes nothing
	for range maxAttempts {
		conn, err := openDatabase(ctx, name, version, mode)
		if err != nil {
			return nil, err
		}
		stores, err := conn.db.ObjectStoreNames()
		if err == nil && len(stores) > 0 {
			if err = checkObjectStores(name, stores); err == nil {
				return conn, nil
			}
		} else if err == nil {
			version, err = conn.db.Version()
		}
		conn.close()
		if err != nil {
			return nil, storageError(name, err)
		}
		if mode == mustExist {
			return nil, core.Errorf(core.ErrStoreReplaced, "the browser's data for the store %q was cleared while it was open; open it again", name)
		}
		version++ // a failed upgrade left the database empty, and only another upgrade can fill it
	}
	return nil, core.Errorf(core.ErrUnavailable, "the browser would not create the object stores of %q", name)
}

func checkObjectStores(name string, stores []string) error {
	for _, partition := range packed.PartitionNames {
		if !slices.Contains(stores, partition) {
			return core.Errorf(core.ErrInvalid, "the IndexedDB database %q is not a Ferrylog store (it holds %s); choose another name", name, strings.Join(stores, ", "))
		}
	}
	if len(stores) > len(packed.PartitionNames) {
		return core.Errorf(core.ErrUpgrade, "the store %q was written by a newer version of Ferrylog", name)
	}
	return nil
}

// createObjectStores fills an empty database, or leaves it empty. It reports no failure, because
// go-indexeddb answers an upgrader's error by ending the program and committing the upgrade.
func createObjectStores(db *idb.Database) {
	if stores, err := db.ObjectStoreNames(); err != nil || len(stores) > 0 {
		return
	}
	for i, partition := range packed.PartitionNames {
		if _, err := db.CreateObjectStore(partition, idb.ObjectStoreOptions{}); err != nil {
			for _, created := range packed.PartitionNames[:i] {
				_ = db.DeleteObjectStore(created) // if this fails too, the upgrade has been aborted
			}
			return
		}
	}
}

func openDatabase(ctx context.Context, name string, version uint, mode openMode) (*connection, error) {
	return ask(ctx, name, "it may be waiting for another page to let go of the database", func(factory *idb.Factory) (*connection, error) {
		listening, stop := context.WithCancel(context.Background())
		defer stop()
		request, err := factory.Open(listening, name, version, func(db *idb.Database, _, _ uint) error {
			if mode == createIfMissing {
				createObjectStores(db)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		db, err := request.Await(listening)
		if err != nil {
			return nil, err
		}
		handle, err := request.Request.Result()
		conn := &connection{db: db, handle: handle, lost: make(chan struct{})}
		conn.enter()
		return conn, err
	})
}

// ask makes a request of the browser's IDBFactory and waits a bounded time for the answer.
// Such a request cannot be withdrawn, so a connection that it yields too late is closed.
// The request never sees ctx, whose end go-indexeddb would report as success.
func ask(ctx context.Context, name, ifSilent string, request func(*idb.Factory) (*connection, error)) (*connection, error) {
	if err := ctx.Err(); err != nil {
		return nil, core.AsError(err)
	}
	factory, err := findFactory()
	if err != nil {
		return nil, storageError(name, err)
	}
	type answer struct {
		conn *connection
		err  error
	}
	answered, abandoned := make(chan answer), make(chan struct{})
	defer close(abandoned)
	go func() {
		conn, err := request(factory)
		select {
		case answered <- answer{conn, err}:
		case <-abandoned:
			if conn != nil {
				conn.close()
			}
		}
	}()
	timeout := time.NewTimer(answerTimeout)
	defer timeout.Stop()
	select {
	case a := <-answered:
		if a.err != nil {
			return nil, storageError(name, a.err)
		}
		return a.conn, nil
	case <-timeout.C:
		return nil, core.Errorf(core.ErrBlocked, "IndexedDB has not answered about %q in %v: %s", name, answerTimeout, ifSilent)
	case <-ctx.Done():
		return nil, core.AsError(ctx.Err())
	}
}

// findFactory stands in for idb.Global, which panics where IndexedDB is absent or forbidden.
func findFactory() (*idb.Factory, error) {
	factory, err := property(js.Global(), "indexedDB")
	if err != nil {
		return nil, err
	}
	if !factory.Truthy() {
		return nil, errors.New("this environment has no IndexedDB")
	}
	return idb.WrapFactory(factory)
}
