//go:build js && wasm

package idbstore

import (
	"strings"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

var spilledKey = eventsKey(0)

// spillFor spills one page, and adds it to the change.
func spillFor(t *testing.T, engine packed.Engine, change *packed.Change) *packed.Change {
	t.Helper()
	spill, err := engine.(packed.SpillingEngine).Spill([]packed.Put{{Key: spilledKey, Value: []byte("spilled")}})
	must(t, err)
	change.Spills = append(change.Spills, spill)
	return change
}

// wantSpilledStep checks that the spilled page is stored if, and only if, the first step is.
func wantSpilledStep(t *testing.T, engine packed.Engine, want int) {
	t.Helper()
	wantStep(t, engine, want)
	values, err := engine.Get(t.Context(), []packed.Key{spilledKey}, nil)
	must(t, err)
	if stored := values[0] != nil; stored != (want == 1) {
		t.Errorf("at step %d, the spilled page is %q", want, values[0])
	}
}

func TestSpillsLandInTheTransactionOfTheirCommit(t *testing.T) {
	engine := openArrived(t, freshName())
	transactions, restore := patch(t, "IDBDatabase.transaction", `return real()`)
	must(t, engine.Commit(spillFor(t, engine, spillFor(t, engine, step(1)))))
	restore()
	if transactions.Length() != 1 {
		t.Errorf("it took %d transactions", transactions.Length())
	}
	wantSpilledStep(t, engine, 1)
}

func TestSpillsAloneNeverLand(t *testing.T) {
	for name, between := range map[string]func(*testing.T, packed.Engine){
		"a timer": func(*testing.T, packed.Engine) { time.Sleep(50 * time.Millisecond) },
		"a read":  func(t *testing.T, engine packed.Engine) { wantSpilledStep(t, engine, 0) },
		"a drop":  func(_ *testing.T, engine packed.Engine) { engine.(packed.SpillingEngine).DropSpills() },
		"a task":  func(t *testing.T, _ packed.Engine) { script(t, `() => new Promise(done => setTimeout(done))`) },
	} {
		t.Run(name, func(t *testing.T) {
			engine := openArrived(t, freshName())
			change := spillFor(t, engine, step(1))
			between(t, engine)
			if err := engine.Commit(change); err == nil {
				// A transaction that is still active may take the rest.
				wantSpilledStep(t, engine, 1)
			} else {
				wantError(t, err, packed.ErrMoved)
				wantSpilledStep(t, engine, 0)
			}
		})
	}
}

func TestSpillsOnAMovedRootAreUndone(t *testing.T) {
	engine := openArrived(t, freshName())
	wantError(t, engine.Commit(spillFor(t, engine, step(2))), packed.ErrMoved)
	wantSpilledStep(t, engine, 0)
}

func TestASpilledCommitThatWasLostIsPlannedAgain(t *testing.T) {
	engine := openArrived(t, freshName())
	patch(t, "IDBTransaction.commit", `return calls.length === 1 ? this.abort() : real()`)
	wantError(t, engine.Commit(spillFor(t, engine, step(1))), packed.ErrMoved)
	wantSpilledStep(t, engine, 0)
}

func TestASpilledCommitWhoseAnswerWasLostHasAnUnknownOutcome(t *testing.T) {
	engine := openArrived(t, freshName())
	patch(t, "IDBTransaction.commit", `this.oncomplete = this.onabort; real()`)
	wantError(t, engine.Commit(spillFor(t, engine, step(1))), core.ErrOutcomeUnknown)
	wantSpilledStep(t, engine, 1)
}

func TestASpillWithoutAConnectionIsLostThoughLaterOnesHaveOne(t *testing.T) {
	shared := openArrived(t, freshName())
	opens, _ := patch(t, "IDBFactory.open", `return real()`)
	shared.(*engine).drop(shared.(*engine).conn)
	change := spillFor(t, shared, step(1))
	if opens.Length() != 0 {
		t.Error("a spill opened the database")
	}
	wantStep(t, shared, 0)
	wantError(t, shared.Commit(spillFor(t, shared, change)), packed.ErrMoved)
	wantSpilledStep(t, shared, 0)
}

func TestALargeAppendLandsThoughItsSpillsAreLost(t *testing.T) {
	store := openStore(t, freshName())
	// The first write transaction is the one that starts with spills.
	transactions, _ := patch(t, "IDBDatabase.transaction", `
		const transaction = real()
		if (args[1] === 'readwrite' && calls.filter(call => call.args[1] === args[1]).length === 1) transaction.abort()
		return transaction`)
	events := make([]core.NewEvent, 3000)
	for i := range events {
		events[i].Payload = []byte(strings.Repeat("x", 500))
	}
	_, err := store.Append(t.Context(), "large", events, nil)
	must(t, err)
	report, err := store.Verify(t.Context())
	must(t, err)
	if report.Events != 3000 || transactions.Length() < 2 {
		t.Errorf("%d transactions stored %d events", transactions.Length(), report.Events)
	}
}
