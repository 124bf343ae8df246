//go:build js && wasm

package idbstore

import (
	"errors"
	"syscall/js"

	"github.com/hack-pad/go-indexeddb/idb"

	"github.com/ferrylog/ferrylog/core"
)

// exception is an error that JavaScript threw or reported.
type exception struct{ name, message string }

func (e exception) Error() string { return e.name + ": " + e.message }

// exceptionOf converts a thrown value, or the error of a failed request or transaction.
// That of a transaction is null if the browser aborted it without giving a reason.
func exceptionOf(value js.Value) exception {
	if value.Type() != js.TypeObject {
		return exception{"AbortError", "the browser gave no reason"}
	}
	return exception{value.Get("name").String(), value.Get("message").String()}
}

// named reports whether err is a JavaScript error of that name, by whichever route it came.
func named(err error, name string) bool {
	if thrown, ok := errors.AsType[js.Error](err); ok {
		err = exceptionOf(thrown.Value)
	}
	if known, ok := errors.AsType[exception](err); ok {
		return known.name == name
	}
	return errors.Is(err, idb.NewDOMException(name))
}

// try returns what JavaScript throws during run.
func try(run func()) (err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case js.Error:
			err = exceptionOf(thrown.Value)
		default:
			panic(thrown)
		}
	}()
	run()
	return nil
}

// property reads one whose getter may throw. Go can catch that only from a call.
func property(target js.Value, name string) (value js.Value, err error) {
	err = try(func() { value = js.Global().Get("Reflect").Call("get", target, name) })
	return value, err
}

// storageError gives a failure of the named database its code, unless it has one.
func storageError(name string, err error) error {
	if known, ok := errors.AsType[*core.Error](err); ok {
		return known
	}
	if named(err, "QuotaExceededError") {
		return core.Errorf(core.ErrQuota, "the browser has no more room for the store %q: %w", name, err)
	}
	return core.Errorf(core.ErrUnavailable, "IndexedDB failed on the store %q: %w", name, err)
}

// listeners holds event handlers that are let go of together.
type listeners []func()

// on sets a handler property, such as "onclose". The handler must not block.
func (l *listeners) on(target js.Value, property string, handle func(event js.Value)) {
	handler := js.FuncOf(func(_ js.Value, args []js.Value) any {
		handle(args[0])
		return nil
	})
	target.Set(property, handler)
	*l = append(*l, func() {
		unset(target, property)
		handler.Release()
	})
}

func (l *listeners) release() {
	for _, release := range *l {
		release()
	}
	*l = nil
}

// unset takes handlers off a target whose events may still come.
func unset(target js.Value, properties ...string) {
	for _, property := range properties {
		target.Set(property, nil)
	}
}

// callback wraps a function that needs no event and does not block. The caller releases it.
func callback(run func()) js.Func {
	return js.FuncOf(func(js.Value, []js.Value) any {
		run()
		return nil
	})
}

func newPromise() (promise, resolve js.Value) {
	executor := js.FuncOf(func(_ js.Value, args []js.Value) any {
		resolve = args[0]
		return nil
	})
	defer executor.Release()
	promise = js.Global().Get("Promise").New(executor)
	return promise, resolve
}

// whenSettled calls done with a promise's value, or with undefined if it is rejected. Done must not block.
func whenSettled(promise js.Value, done func(value js.Value)) {
	var fulfilled, rejected js.Func
	settle := func(value js.Value) any {
		fulfilled.Release()
		rejected.Release()
		done(value)
		return nil
	}
	fulfilled = js.FuncOf(func(_ js.Value, args []js.Value) any { return settle(args[0]) })
	rejected = js.FuncOf(func(js.Value, []js.Value) any { return settle(js.Undefined()) })
	promise.Call("then", fulfilled, rejected)
}
