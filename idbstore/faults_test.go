//go:build js && wasm

package idbstore

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

// withPages adds values of the given size that do not compress.
func withPages(change *packed.Change, count, size int) *packed.Change {
	random := rand.NewChaCha8([32]byte{})
	for i := range count {
		page := make([]byte, size)
		_, _ = random.Read(page)
		change.Puts = append(change.Puts, packed.Put{Key: eventsKey(100 + uint64(i)), Value: page})
	}
	return change
}

func TestAPutThatThrowsTakesTheOthersWithIt(t *testing.T) {
	engine := open(t, freshName())
	patch(t, "IDBObjectStore.put", `
		if (this.name === 'events_global') throw new RangeError('out of memory')
		return real()`)
	wantError(t, engine.Commit(step(1)), core.ErrUnavailable)
	wantStep(t, engine, 0)
}

func TestAnAbortWithoutAnErrorIsNotSuccess(t *testing.T) {
	engine := open(t, freshName())
	_, restore := patch(t, "IDBTransaction.commit", `this.abort()`)
	wantError(t, engine.Commit(step(1)), core.ErrOutcomeUnknown)
	restore()
	_, restore = patch(t, "IDBObjectStore.get", `
		const request = real()
		if (this.name === 'records') this.transaction.abort()
		return request`)
	_, err := engine.Get(t.Context(), stepKeys, nil)
	wantError(t, err, core.ErrUnavailable)
	restore()
	wantStep(t, engine, 0)
}

func TestACommitThatWasLostIsRepeated(t *testing.T) {
	engine := open(t, freshName())
	patch(t, "IDBTransaction.commit", `return calls.length === 1 ? this.abort() : real()`)
	must(t, engine.Commit(step(1)))
	wantStep(t, engine, 1)
}

// Answering ErrMoved here would make the caller write the same events again.
func TestACommitWhoseAnswerWasLostHasAnUnknownOutcome(t *testing.T) {
	engine := open(t, freshName())
	patch(t, "IDBTransaction.commit", `this.oncomplete = this.onabort; real()`)
	wantError(t, engine.Commit(step(1)), core.ErrOutcomeUnknown)
	wantStep(t, engine, 1)
}

func TestADroppedConnectionIsReopenedOnce(t *testing.T) {
	engine := open(t, freshName())
	transactions, _ := patch(t, "IDBDatabase.transaction", `return real()`)
	opens, _ := patch(t, "IDBFactory.open", `return real()`)
	drop := func() { transactions.Call("at", -1).Get("target").Call("close") }
	must(t, engine.Commit(step(1)))

	drop()
	must(t, engine.Commit(step(2)))
	drop()
	read := make(chan error)
	for range 10 {
		go func() {
			_, err := engine.Get(t.Context(), stepKeys, nil)
			read <- err
		}()
	}
	for range 10 {
		must(t, <-read)
	}
	wantStep(t, engine, 2)
	if opens.Length() != 2 {
		t.Errorf("two drops led to %d opens", opens.Length())
	}
}

func TestReopeningIsBounded(t *testing.T) {
	engine := open(t, freshName())
	transactions, restore := patch(t, "IDBDatabase.transaction", `throw new DOMException('closing', 'InvalidStateError')`)
	wantError(t, engine.Commit(step(1)), core.ErrUnavailable)
	if transactions.Length() != maxAttempts {
		t.Errorf("it tried %d times", transactions.Length())
	}
	_, restoreOpen := patch(t, "IDBFactory.open", `throw new DOMException('lost', 'UnknownError')`)
	wantError(t, engine.Commit(step(1)), core.ErrUnavailable)
	restore()
	restoreOpen()
	must(t, engine.Commit(step(1)))
}

func TestClearedSiteDataIsNoticed(t *testing.T) {
	set(t, &pollInterval, time.Hour)
	name := freshName()
	engine := open(t, name)
	must(t, engine.Commit(step(1)))
	awaitHint := watch(t, engine)

	host(t, "clear")
	awaitHint()
	_, err := engine.Get(t.Context(), stepKeys[1:], nil)
	wantError(t, err, core.ErrStoreReplaced)

	// Nor does the engine take up with a new store of the same name.
	successor := open(t, name)
	must(t, successor.Commit(step(1)))
	wantError(t, engine.Commit(step(2)), core.ErrStoreReplaced)
	wantStep(t, successor, 1)
}

func TestCallsUnderWayEndWhenSiteDataIsCleared(t *testing.T) {
	for range 40 {
		engine := open(t, freshName())
		ended := make(chan error, 2)
		repeat := func(call func(n int) error) {
			var err error
			for n := 1; err == nil; n++ {
				err = call(n)
			}
			ended <- err
		}
		go repeat(func(n int) error { return engine.Commit(step(n)) })
		go repeat(func(int) error {
			_, err := engine.Get(t.Context(), stepKeys, nil)
			return err
		})
		host(t, "clear")
		for range cap(ended) {
			select {
			case err := <-ended:
				if !errors.Is(err, core.ErrOutcomeUnknown) {
					wantError(t, err, core.ErrStoreReplaced)
				}
			case <-time.After(patience):
				t.Fatal("a call is still waiting for a connection that has gone")
			}
		}
	}
}
