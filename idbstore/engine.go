//go:build js && wasm

package idbstore

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall/js"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

// maxAttempts bounds how many connections one call may try.
const maxAttempts = 3

// engine is a packed.SharedEngine and a packed.SpillingEngine. It replaces its connection when the
// browser drops it.
type engine struct {
	name   string
	hints  *hints
	leases *leases
	// destroyed says that a read which is still under way may find the database emptied.
	destroyed atomic.Bool

	// spilled is the transaction that has the next commit's spills, and spilling guards it.
	spilling sync.Mutex
	spilled  *writing

	// mu is never held while waiting for the browser.
	mu        sync.Mutex
	conn      *connection  // nil once dropped
	reconnect func() error // the reopening under way, which all callers share
	ended     *core.Error  // why the engine can no longer be used
}

func newEngine(name string, conn *connection) *engine {
	e := &engine{name: name, hints: newHints(name), leases: newLeases(name)}
	e.adopt(conn)
	return e
}

func (e *engine) adopt(conn *connection) {
	e.conn = conn
	markLost := sync.OnceFunc(func() { close(conn.lost) })
	conn.listeners.on(conn.handle, "onclose", func(js.Value) {
		markLost()
		e.drop(conn)
		e.hints.fire()
	})
	conn.listeners.on(conn.handle, "onversionchange", func(event js.Value) {
		what := "is being upgraded by another page; reload this one"
		if event.Get("newVersion").IsNull() {
			what = "was destroyed"
			e.destroyed.Store(true)
		}
		e.end(core.Errorf(core.ErrClosed, "the store %q %s", e.name, what))
		e.hints.fire()
	})
}

// connection returns a connection that is not known to be dead.
func (e *engine) connection() (*connection, error) {
	for {
		e.mu.Lock()
		if e.conn == nil && e.ended == nil && e.reconnect == nil {
			e.reconnect = sync.OnceValue(e.reopen)
		}
		conn, reconnect, ended := e.conn, e.reconnect, e.ended
		e.mu.Unlock()
		switch {
		case ended != nil:
			return nil, new(*ended)
		case conn != nil:
			return conn, nil
		}
		if err := reconnect(); err != nil {
			return nil, err
		}
	}
}

func (e *engine) reopen() error {
	conn, err := connect(context.Background(), e.name, mustExist)
	if errors.Is(err, core.ErrStoreReplaced) {
		e.end(core.AsError(err))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.reconnect = nil
	switch {
	case err != nil:
		return err
	case e.ended != nil:
		conn.close()
	default:
		e.adopt(conn)
	}
	return nil
}

func (e *engine) drop(conn *connection) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.conn == conn {
		conn.close()
		e.conn = nil
	}
}

// end lets go of the database for good. Transactions under way still finish.
func (e *engine) end(reason *core.Error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended == nil {
		e.ended = reason
	}
	if e.conn != nil {
		e.conn.close()
		e.conn = nil
	}
}

// attempt runs use, and runs it again on a new connection if the browser fails it for a reason
// that a dropped connection could explain. Browsers have no one name for that.
func (e *engine) attempt(use func(*connection) error) error {
	for attempt := 1; ; attempt++ {
		conn, err := e.connection()
		if errors.Is(err, core.ErrUnavailable) && attempt < maxAttempts {
			continue // whatever dropped the connection can take the next open with it
		}
		if err != nil {
			return err
		}
		conn.enter()
		err = use(conn)
		conn.leave()
		failure, fromBrowser := err.(exception) //nolint:errorlint // one that is wrapped has been judged already
		if !fromBrowser {
			return err
		}
		if failure.name == "QuotaExceededError" || attempt == maxAttempts {
			return storageError(e.name, err)
		}
		e.drop(conn)
	}
}

func (e *engine) Get(ctx context.Context, keys []packed.Key, scratch *core.Scratch) (values [][]byte, err error) {
	if err := ctx.Err(); err != nil {
		return nil, core.AsError(err)
	}
	if len(keys) == 0 {
		return nil, nil
	}
	err = e.attempt(func(conn *connection) (err error) {
		values, err = conn.read(ctx, keys, scratch)
		return err
	})
	if e.destroyed.Load() {
		_, err = e.connection()
		return nil, err
	}
	return values, err
}

func (e *engine) Watch(hint func()) { e.hints.watch(hint) }

func (e *engine) Lease() uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	// Once site data has been cleared, Chromium shows old pages and new ones different locks.
	if e.conn == nil || e.hints.heardOthers() {
		return 0
	}
	return e.leases.current()
}

func (e *engine) Close() error {
	e.end(core.Errorf(core.ErrClosed, "the store %q is closed", e.name))
	e.hints.close()
	e.leases.close()
	return nil
}
