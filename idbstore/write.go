//go:build js && wasm

package idbstore

import (
	"bytes"
	"cmp"
	"syscall/js"

	"github.com/ferrylog/ferrylog/core/packed"
)

// writing is a write transaction.
//
// It starts with a read of the root, and the writes go out right behind that, not after its answer.
// The answer's handler aborts them if the root has moved, or if finish has not issued the last of
// them yet: the browser would else commit those that it has. Should the program die before then,
// its dead handler throws, which aborts too.
type writing struct {
	conn *connection
	tx   transaction
	// change and beforeCommit are set by finish.
	change       *packed.Change
	beforeCommit func() error
	// refusal is why the transaction was aborted from here.
	refusal   error
	rootHeld  bool
	completed chan bool
	handlers  [3]js.Func
}

// write applies the change in one transaction. For the rest, see finish.
func (c *connection) write(change *packed.Change, beforeCommit func() error) (rootHeld bool, err error) {
	touched := scope(1 << packed.RootKey.Partition)
	for _, span := range change.Deletes {
		touched.add(span.Partition)
	}
	for _, put := range change.Puts {
		touched.add(put.Partition)
	}
	return c.beginWrite(touched).finish(change, beforeCommit)
}

// beginWrite leaves any failure for finish or abandon, one of which the caller must call.
func (c *connection) beginWrite(touched scope) *writing {
	w := &writing{conn: c, completed: make(chan bool, 1)}
	if w.refusal = try(func() { w.tx = c.begin(touched, readWrite) }); w.refusal != nil {
		w.completed <- false
		return w
	}
	var root js.Value
	w.handlers = [...]js.Func{
		callback(func() { w.decide(root) }), callback(func() { w.completed <- true }), callback(func() { w.completed <- false }),
	}
	w.issue(func() {
		root = w.tx.get(packed.RootKey)
		root.Set("onsuccess", w.handlers[0])
	})
	w.tx.handle.Set("oncomplete", w.handlers[1])
	w.tx.handle.Set("onabort", w.handlers[2])
	return w
}

func (w *writing) issue(requests func()) {
	if w.refusal == nil {
		w.refuse(try(requests))
	}
}

// refuse aborts the transaction, unless reason is nil or there was an earlier one.
func (w *writing) refuse(reason error) {
	if w.refusal == nil && reason != nil {
		w.refusal = reason
		w.tx.abort()
	}
}

func (w *writing) put(puts []packed.Put) {
	w.issue(func() {
		for _, put := range puts {
			w.tx.put(put)
		}
	})
}

// decide commits or aborts, given the finished request for the root.
func (w *writing) decide(root js.Value) {
	found, err := valueOf(root, packed.RootKey, nil)
	if err == nil && (w.change == nil || !bytes.Equal(found, w.change.Root)) {
		err = packed.ErrMoved
	}
	if err == nil && w.beforeCommit != nil {
		err = w.beforeCommit()
	}
	w.refuse(err)
	w.issue(func() {
		w.rootHeld = true
		w.tx.handle.Call("commit")
	})
}

// finish adds the change and waits for the transaction's last event. rootHeld says that the root
// was as expected and the browser was told to commit; without it, nothing was written.
//
// beforeCommit, unless nil, runs once the root has held, while no one else can write. It must not block.
func (w *writing) finish(change *packed.Change, beforeCommit func() error) (rootHeld bool, err error) {
	w.issue(func() {
		for _, span := range change.Deletes {
			w.tx.delete(span)
		}
	})
	w.put(change.Puts)
	w.change, w.beforeCommit = change, beforeCommit
	err = w.wait()
	return w.rootHeld, err
}

func (w *writing) abandon() {
	w.refuse(packed.ErrMoved)
	_ = w.wait()
}

func (w *writing) wait() error {
	defer func() {
		for _, handler := range w.handlers {
			handler.Release()
		}
	}()
	select {
	case completed := <-w.completed:
		if completed {
			return nil
		}
		if w.refusal != nil {
			return w.refusal
		}
		return exceptionOf(w.tx.handle.Get("error"))
	case <-w.conn.lost:
		if w.tx.handle.Truthy() {
			unset(w.tx.handle, "oncomplete", "onabort")
		}
		return cmp.Or(w.refusal, errLost)
	}
}
