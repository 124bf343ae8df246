//go:build js && wasm

package idbstore

import (
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

func awaitLease(t *testing.T, engine packed.SharedEngine) uint64 {
	t.Helper()
	for began := time.Now(); time.Since(began) < patience; time.Sleep(time.Millisecond) {
		if lease := engine.Lease(); lease != 0 {
			return lease
		}
	}
	t.Fatal("no lease came")
	return 0
}

func wantNoLease(t *testing.T, engine packed.SharedEngine) {
	t.Helper()
	for began := time.Now(); time.Since(began) < 2*leaseTime; time.Sleep(time.Millisecond) {
		if lease := engine.Lease(); lease != 0 {
			t.Fatalf("the engine has lease %d", lease)
		}
	}
}

func TestALeaseEndsBeforeANewcomerCommits(t *testing.T) {
	redefine(t, "BroadcastChannel", `{ value: undefined }`)
	name := freshName()
	holder := open(t, name)
	awaitLease(t, holder)
	newcomer := open(t, name)
	must(t, newcomer.Commit(step(1)))
	wantNoLease(t, holder)
	wantNoLease(t, newcomer)
	must(t, newcomer.Close())
	awaitLease(t, holder)
}

func TestNothingIsLeasedWithoutWebLocks(t *testing.T) {
	for _, navigator := range []string{`{ value: {} }`, `{ value: { locks: { request: () => Promise.reject(new Error('denied')) } } }`} {
		redefine(t, "navigator", navigator)
		engine := open(t, freshName())
		must(t, engine.Commit(step(1)))
		wantNoLease(t, engine)
	}
}

func TestADestroyedStoreHasNoLease(t *testing.T) {
	name := freshName()
	engine := open(t, name)
	awaitLease(t, engine)
	must(t, Destroy(t.Context(), name))
	wantNoLease(t, engine)
}

func TestOnlyAStoreThatIsAloneReadsWithoutATransaction(t *testing.T) {
	t.Run("without broadcasts", func(t *testing.T) {
		redefine(t, "BroadcastChannel", `{ value: undefined }`)
		readBesideANewcomer(t)
	})
	t.Run("with locks that hide the other store", func(t *testing.T) {
		patch(t, "LockManager.query", `return real().then(({ held }) => ({ held: held.filter((lock, i) => held.findIndex(other => other.name === lock.name) === i) }))`)
		readBesideANewcomer(t)
	})
}

func readBesideANewcomer(t *testing.T) {
	name := freshName()
	openStore := func() *core.Store {
		store, err := Open(t.Context(), name)
		must(t, err)
		t.Cleanup(func() { must(t, store.Close()) })
		return store
	}
	reader := openStore()
	transactions, _ := patch(t, "IDBDatabase.transaction", "return real()")
	version := func() (_ uint64, neededTransaction bool) {
		before := transactions.Length()
		head, err := reader.Head(t.Context(), "a")
		must(t, err)
		return head.Version, transactions.Length() > before
	}
	for began, needed := time.Now(), true; needed; _, needed = version() {
		if time.Since(began) > patience {
			t.Fatal("every read needs a transaction")
		}
	}
	writer := openStore()
	for want := uint64(1); want <= 3; want++ {
		_, err := writer.Append(t.Context(), "a", []core.NewEvent{{Type: "Added"}}, nil)
		must(t, err)
		if got, _ := version(); got != want {
			t.Fatalf("the reader sees version %d after the other store wrote %d", got, want)
		}
	}
}
