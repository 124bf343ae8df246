//go:build js && wasm

package idbstore

// These tests need a real browser: browsertests/ builds them and runs them in a worker.

import (
	"bytes"
	"errors"
	"strconv"
	"syscall/js"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/core/packed"
)

// patience bounds waits for what must happen. Only a failing test uses it up.
const patience = 30 * time.Second

var databases int

// freshName names a database that no other test uses.
func freshName() string {
	databases++
	return "test-" + strconv.Itoa(databases)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func open(t testing.TB, name string) packed.SharedEngine {
	t.Helper()
	engine, err := openNamed(t.Context(), name)
	must(t, err)
	t.Cleanup(func() { must(t, engine.Close()) })
	return engine
}

// openArrived gives an engine whose first commit does not wait, and so does not lose its spills.
func openArrived(t testing.TB, name string) packed.SharedEngine {
	t.Helper()
	opened := open(t, name)
	<-opened.(*engine).leases.arrived
	return opened
}

// set changes a variable until the test ends.
func set[T any](t *testing.T, variable *T, value T) {
	old := *variable
	*variable = value
	t.Cleanup(func() { *variable = old })
}

func revision(n int) []byte {
	if n == 0 {
		return nil
	}
	return []byte(strconv.Itoa(n))
}

// stepKeys are the root and a key of every other partition.
var stepKeys = []packed.Key{
	packed.RootKey,
	{Partition: packed.Streams, Number: 1},
	{Partition: packed.Events, Number: 1},
	{Partition: packed.EventsGlobal, Number: 1},
	{Partition: packed.Records, Number: 1},
}

// step is the change that takes all of stepKeys from revision n-1 to n.
func step(n int) *packed.Change {
	change := &packed.Change{Root: revision(n - 1)}
	for _, key := range stepKeys {
		change.Puts = append(change.Puts, packed.Put{Key: key, Value: revision(n)})
	}
	return change
}

// currentStep returns the last step that landed, and checks that it landed whole.
func currentStep(t *testing.T, engine packed.Engine) int {
	t.Helper()
	values, err := engine.Get(t.Context(), stepKeys, nil)
	must(t, err)
	for _, value := range values {
		if !bytes.Equal(value, values[0]) {
			t.Fatalf("the partitions disagree: %q", values)
		}
	}
	if values[0] == nil {
		return 0
	}
	n, err := strconv.Atoi(string(values[0]))
	must(t, err)
	return n
}

func wantStep(t *testing.T, engine packed.Engine, want int) {
	t.Helper()
	if got := currentStep(t, engine); got != want {
		t.Fatalf("the database is at step %d, want %d", got, want)
	}
}

// watch returns a function that waits for the engine's next hint.
func watch(t *testing.T, engine packed.SharedEngine) (awaitHint func()) {
	hinted := make(chan struct{}, 1)
	engine.Watch(func() {
		select {
		case hinted <- struct{}{}:
		default:
		}
	})
	return func() {
		t.Helper()
		select {
		case <-hinted:
		case <-time.After(patience):
			t.Fatal("no hint came")
		}
	}
}

const scriptPrelude = `
	const done = request => new Promise((resolve, reject) => {
		request.onsuccess = request.oncomplete = () => resolve(request.result)
		request.onerror = () => reject(request.error)
	})
	const openRaw = (name, version, ...stores) => {
		const request = indexedDB.open(name, version)
		request.onupgradeneeded = () => stores.forEach(store => request.result.createObjectStore(store))
		return done(request)
	}
`

// script calls a JavaScript function, which may use scriptPrelude, and waits for its result.
func script(t *testing.T, function string, args ...any) js.Value {
	t.Helper()
	run := js.Global().Get("Function").New(scriptPrelude + `return (async () => (` + function + `)(...arguments))()
		.then(value => ({ value }), error => ({ error: String(error) }))`)
	settled := make(chan js.Value, 1)
	settle := js.FuncOf(func(_ js.Value, args []js.Value) any {
		settled <- args[0]
		return nil
	})
	defer settle.Release()
	run.Invoke(args...).Call("then", settle)
	outcome := <-settled
	if failure := outcome.Get("error"); !failure.IsUndefined() {
		t.Fatal(failure.String())
	}
	return outcome.Get("value")
}

// patch replaces a method, such as "IDBDatabase.transaction", until restore or the end of the test.
// The replacement is the body of a function that sees this, args, real() for the original call,
// and calls, the list of each call's {target, args} so far, this one included.
func patch(t *testing.T, method, replacement string) (calls js.Value, restore func()) {
	patched := script(t, `method => {
		const [type, name] = method.split('.'), owner = self[type].prototype, original = owner[name], calls = []
		owner[name] = function (...args) {
			const real = () => original.apply(this, args)
			calls.push({ target: this, args })
			`+replacement+`
		}
		return { calls, restore() { owner[name] = original } }
	}`, method)
	restore = func() { patched.Call("restore") }
	t.Cleanup(restore)
	return patched.Get("calls"), restore
}

// redefine gives a global another property descriptor until the test ends.
func redefine(t *testing.T, global, descriptor string) {
	restore := script(t, `name => {
		const original = self[name], define = descriptor => Object.defineProperty(self, name, { ...descriptor, configurable: true })
		define(`+descriptor+`)
		return () => define({ value: original })
	}`, global)
	t.Cleanup(func() { restore.Invoke() })
}

// host asks the program that runs the browser to do something to it, and returns the answer.
func host(t *testing.T, action string) string {
	t.Helper()
	return script(t, `async action => {
		const response = await fetch('/host/' + action, { method: 'POST' }), text = await response.text()
		if (!response.ok) throw new Error(action + ': ' + text)
		return text
	}`, action).String()
}
