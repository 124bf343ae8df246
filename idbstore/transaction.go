//go:build js && wasm

package idbstore

// This file and write.go alone decide when a transaction has ended, and use syscall/js to do so.
// go-indexeddb hides the IDBTransaction, and its Await reports success for an abort that carries
// no error, so it cannot tell a commit from a lost write. Its listeners also make a small write
// take a third longer, and a small read half as long again.
//
// A transaction commits by itself when the browser regains control with nothing left to do. So
// each one here issues all of its requests in one run, without waiting for anything in between.

import (
	"context"
	"slices"
	"syscall/js"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

const partitionCount = len(packed.PartitionNames)

var errLost error = exception{"AbortError", "the browser closed the connection"}

// scope is a set of partitions, a bit for each.
type scope uint8

func (s *scope) add(partition packed.Partition) { *s |= 1 << partition }

// The arguments that transactions share are made once: each conversion is a call into JavaScript.
var (
	uint8Array = js.Global().Get("Uint8Array")
	keyRange   = js.Global().Get("IDBKeyRange")
	readOnly   = []any{js.ValueOf("readonly")}
	// Chrome does not wait for the disk unless it is asked to.
	readWrite  = []any{js.ValueOf("readwrite"), js.ValueOf(map[string]any{"durability": "strict"})}
	storeNames [partitionCount]js.Value
	scopeNames [1 << partitionCount]js.Value
)

func (s scope) names() js.Value {
	if scopeNames[s].IsUndefined() {
		var names []any
		for partition, name := range packed.PartitionNames {
			if s&(1<<partition) != 0 {
				storeNames[partition] = js.ValueOf(name)
				names = append(names, storeNames[partition])
			}
		}
		scopeNames[s] = js.ValueOf(names)
	}
	return scopeNames[s]
}

// transaction is an IDBTransaction. Its methods panic with what JavaScript throws.
type transaction struct {
	handle js.Value
	stores [partitionCount]js.Value
}

func (c *connection) begin(touched scope, mode []any) transaction {
	return transaction{handle: c.handle.Call("transaction", append([]any{touched.names()}, mode...)...)}
}

func (t *transaction) store(partition packed.Partition) js.Value {
	if t.stores[partition].IsUndefined() {
		t.stores[partition] = t.handle.Call("objectStore", storeNames[partition])
	}
	return t.stores[partition]
}

func (t *transaction) get(key packed.Key) js.Value {
	return t.store(key.Partition).Call("get", key.Number)
}

func (t *transaction) put(put packed.Put) {
	// Each value gets a buffer of its own, because IndexedDB stores the whole buffer behind a view.
	value := uint8Array.New(len(put.Value))
	js.CopyBytesToJS(value, put.Value)
	t.store(put.Partition).Call("put", value, put.Number)
	free(value, len(put.Value))
}

func (t *transaction) delete(span packed.Span) {
	if span.First == span.Last {
		t.store(span.Partition).Call("delete", span.First)
	} else {
		t.store(span.Partition).Call("delete", keyRange.Call("bound", span.First, span.Last))
	}
}

// abort throws only if the transaction has already ended, and then its last event is on its way.
func (t *transaction) abort() { _ = try(func() { t.handle.Call("abort") }) }

// Emptying a large array frees its memory for the next one. Left to the collectors, a long read or
// write would keep touching new memory, which is a tenth of its time. Browsers before 2024 cannot.
const freedBytes = 16 << 10

var canFree = js.Global().Get("ArrayBuffer").Get("prototype").Get("transfer").Truthy()

func free(array js.Value, size int) {
	if size >= freedBytes && canFree {
		array.Get("buffer").Call("transfer", 0)
	}
}

// valueOf returns what a finished get request found.
func valueOf(request js.Value, key packed.Key, scratch *core.Scratch) ([]byte, error) {
	result := request.Get("result")
	if result.IsUndefined() {
		failure := request.Get("error")
		if failure.IsNull() {
			return nil, nil
		}
		err := exceptionOf(failure)
		// Chrome keeps a large value in a file of its own, and has had both names for its loss.
		if err.name == "NotReadableError" || err.name == "NotFoundError" {
			return nil, core.Errorf(core.ErrCorrupt, "the browser has lost record %d of %v: %w", key.Number, key.Partition, err)
		}
		return nil, err
	}
	if result.InstanceOf(uint8Array) {
		size := result.Length()
		if value := slices.Grow(scratch.Room(size), size)[:size]; js.CopyBytesToGo(value, result) > 0 {
			free(result, size)
			return value, nil
		}
	}
	return nil, core.Errorf(core.ErrCorrupt, "record %d of %v does not hold bytes", key.Number, key.Partition)
}

// read gets the keys, of which there is at least one, in one transaction.
//
// It does not call commit, though that is a little faster: when Chromium aborts a transaction that
// is committing, its requests get no event.
func (c *connection) read(ctx context.Context, keys []packed.Key, scratch *core.Scratch) ([][]byte, error) {
	var touched scope
	for _, key := range keys {
		touched.add(key.Partition)
	}
	requests := make([]js.Value, len(keys))
	finished := make(chan struct{})
	err := try(func() {
		tx := c.begin(touched, readOnly)
		for i, key := range keys {
			requests[i] = tx.get(key)
		}
	})
	if err != nil {
		return nil, err
	}
	// Requests finish in order, and an abort fails all that are left, so the last speaks for all.
	finish := callback(func() { close(finished) })
	defer finish.Release()
	last := requests[len(requests)-1]
	last.Set("onsuccess", finish)
	last.Set("onerror", finish)
	select {
	case <-finished:
	case <-c.lost:
		err = errLost
	case <-ctx.Done():
		err = core.AsError(ctx.Err())
	}
	if err != nil {
		unset(last, "onsuccess", "onerror")
		return nil, err
	}
	values := make([][]byte, len(keys))
	for i, request := range requests {
		if values[i], err = valueOf(request, keys[i], scratch); err != nil {
			return nil, err
		}
	}
	return values, nil
}
