//go:build js && wasm

package idbstore

import (
	"context"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

func openError(ctx context.Context, name string) error {
	engine, err := openNamed(ctx, name)
	if err == nil {
		return engine.Close()
	}
	return err
}

// layoutOf gives a database's version and object stores, or "absent".
func layoutOf(t *testing.T, name string) string {
	return script(t, `async name => {
		if (!(await indexedDB.databases()).some(db => db.name === name)) return 'absent'
		const db = await openRaw(name)
		db.close()
		return [db.version, ...db.objectStoreNames].join(' ')
	}`, name).String()
}

func TestNamesThatWouldCollideAreRefused(t *testing.T) {
	for _, name := range []string{"", "\ufeffapp", "app\xff"} {
		wantError(t, openError(t.Context(), name), core.ErrInvalid)
		wantError(t, Destroy(t.Context(), name), core.ErrInvalid)
	}
}

func TestAnotherProgramsDatabaseIsRefusedUntouched(t *testing.T) {
	name := freshName()
	script(t, `async name => (await openRaw(name, 10, 'events')).close()`, name)
	wantError(t, openError(t.Context(), name), core.ErrInvalid)
	wantError(t, Destroy(t.Context(), name), core.ErrInvalid)
	if got := layoutOf(t, name); got != "10 events" {
		t.Errorf("the database is now %q", got)
	}
}

func TestANewerLayoutClosesTheEngineAndIsRefused(t *testing.T) {
	name := freshName()
	engine := open(t, name)
	script(t, `async name => (await openRaw(name, 2, 'more')).close()`, name)
	wantError(t, engine.Commit(step(1)), core.ErrClosed)
	wantError(t, openError(t.Context(), name), core.ErrUpgrade)
	if got := layoutOf(t, name); got != "2 events events_global global more records streams" {
		t.Errorf("the database is now %q", got)
	}
}

func TestAFailedUpgradeIsRecoveredFrom(t *testing.T) {
	name := freshName()
	_, restore := patch(t, "IDBDatabase.createObjectStore", `
		if (args[0] === 'events') throw new DOMException('no', 'UnknownError')
		return real()`)
	wantError(t, openError(t.Context(), name), core.ErrUnavailable)
	restore()

	opened := make(chan error)
	for range 3 {
		go func() { opened <- openError(t.Context(), name) }()
	}
	for range 3 {
		must(t, <-opened)
	}
	must(t, open(t, name).Commit(step(1)))
}

func TestACanceledOpenLeavesAGoodDatabaseAndNoConnection(t *testing.T) {
	name := freshName()
	ctx, cancel := context.WithCancel(t.Context())
	go cancel() // it runs once openNamed waits for the browser
	wantError(t, openError(ctx, name), core.ErrCanceled)
	closes, _ := patch(t, "IDBDatabase.close", `return real()`)
	must(t, open(t, name).Commit(step(1)))
	if closes.Length() != 1 {
		t.Errorf("%d connections were closed, want the abandoned one", closes.Length())
	}
}

func TestOpenWithoutAWorkingIndexedDBFails(t *testing.T) {
	for name, descriptor := range map[string]string{
		"absent":      `{ value: undefined }`,
		"forbidden":   `{ get() { throw new DOMException('no', 'SecurityError') } }`,
		"open throws": `{ value: { open() { throw new DOMException('no', 'SecurityError') } } }`,
	} {
		t.Run(name, func(t *testing.T) {
			redefine(t, "indexedDB", descriptor)
			wantError(t, openError(t.Context(), freshName()), core.ErrUnavailable)
		})
	}
}

func TestAFailedOpenDeletesNothing(t *testing.T) {
	name := freshName()
	must(t, open(t, name).Commit(step(1)))
	_, restore := patch(t, "IDBFactory.open", `throw new DOMException('full', 'QuotaExceededError')`)
	wantError(t, openError(t.Context(), name), core.ErrQuota)
	restore()
	wantStep(t, open(t, name), 1)
}

func TestDestroyClosesOtherConnections(t *testing.T) {
	set(t, &pollInterval, time.Hour)
	name := freshName()
	other := open(t, name)
	must(t, other.Commit(step(1)))
	awaitHint := watch(t, other)

	must(t, Destroy(t.Context(), name))
	awaitHint()
	_, err := other.Get(t.Context(), []packed.Key{packed.RootKey}, nil)
	wantError(t, err, core.ErrClosed)
	wantError(t, other.Commit(step(2)), core.ErrClosed)

	must(t, Destroy(t.Context(), name))
	if got := layoutOf(t, name); got != "absent" {
		t.Errorf("the database is %q", got)
	}
	wantStep(t, open(t, name), 0)
}

func TestAHolderThatWillNotLetGoGivesBlocked(t *testing.T) {
	name := freshName()
	must(t, open(t, name).Commit(step(1)))
	holder := script(t, `name => openRaw(name)`, name)
	t.Run("while it holds", func(t *testing.T) {
		set(t, &answerTimeout, 500*time.Millisecond)
		wantError(t, Destroy(t.Context(), name), core.ErrBlocked)
		// The browser queues this behind the deletion, and says nothing.
		wantError(t, openError(t.Context(), name), core.ErrBlocked)
	})
	holder.Call("close")
	wantStep(t, open(t, name), 0)
}
