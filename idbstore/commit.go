//go:build js && wasm

package idbstore

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

const lostSpill packed.Spill = "lost"

// Spill begins the next commit's transaction early, so that the browser stores some pages while Go
// builds the rest. If Go waits for the browser before that Commit, the spills are lost.
func (e *engine) Spill(puts []packed.Put) (packed.Spill, error) {
	e.spilling.Lock()
	defer e.spilling.Unlock()
	if e.spilled == nil {
		e.mu.Lock()
		conn := e.conn
		e.mu.Unlock()
		if conn == nil {
			// Reopening is left to the commit's next plan, which tries a bounded number of times in all.
			return lostSpill, nil
		}
		conn.enter()
		e.spilled = conn.beginWrite(1<<partitionCount - 1)
	}
	e.spilled.put(puts)
	return "", nil
}

func (e *engine) DropSpills() { e.endSpilled((*writing).abandon) }

func (e *engine) endSpilled(end func(*writing)) {
	e.spilling.Lock()
	defer e.spilling.Unlock()
	if w := e.spilled; w != nil {
		e.spilled = nil
		end(w)
		w.conn.leave()
	}
}

// Commit may repeat the change, because the root lets it land only once.
func (e *engine) Commit(change *packed.Change) (err error) {
	<-e.leases.arrived
	// A connection that is lost after the order to commit reports an abort, whatever happened on
	// disk. That doubt lasts until another attempt finds the root unchanged.
	var doubt error
	judge := func(rootHeld bool, err error) error {
		if rootHeld {
			if doubt = err; named(err, "QuotaExceededError") {
				doubt = nil
			}
		}
		return err
	}
	write := func(change *packed.Change) error {
		return e.attempt(func(conn *connection) error { return judge(conn.write(change, nil)) })
	}
	switch {
	case len(change.Spills) == 0:
		err = write(change)
	case slices.Contains(change.Spills, lostSpill):
		e.DropSpills()
		return packed.ErrMoved
	default:
		err = packed.ErrMoved
		e.endSpilled(func(w *writing) { err = judge(w.finish(change, nil)) })
		if failure, fromBrowser := errors.AsType[exception](err); fromBrowser && failure.name != "QuotaExceededError" {
			// Spills cannot be repeated. An empty change settles the doubt, and the caller plans anew.
			err = cmp.Or(write(&packed.Change{Root: change.Root}), packed.ErrMoved)
		} else if fromBrowser {
			err = storageError(e.name, err)
		}
	}
	if doubt != nil {
		return core.Errorf(core.ErrOutcomeUnknown, "IndexedDB failed while committing to the store %q, and the write may or may not have landed: %w", e.name, doubt)
	}
	if err == nil {
		e.hints.announce()
	}
	return err
}
