//go:build js && wasm

package idbstore

import (
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

func TestDestroyIfChecksAgainAfterAWrite(t *testing.T) {
	name := freshName()
	other := open(t, name)
	must(t, other.Commit(step(1)))
	checked := false
	wantError(t, DestroyIf(t.Context(), name, func() error {
		if checked {
			return core.ErrUnsent
		}
		checked = true
		return other.Commit(step(2))
	}), core.ErrUnsent)
	wantStep(t, other, 2)

	must(t, DestroyIf(t.Context(), name, func() error { return nil }))
	wantError(t, other.Commit(step(3)), core.ErrClosed)
	if got := layoutOf(t, name); got != "absent" {
		t.Errorf("the database is %q", got)
	}
}

func TestDestroyIfKeepsAStoreThatIsNeverStill(t *testing.T) {
	name := freshName()
	store := openStore(t, name)
	set(t, &answerTimeout, time.Second)
	wantError(t, DestroyIf(t.Context(), name, func() error {
		_, err := store.Append(t.Context(), "cart/1", oneEvent, nil)
		return err
	}), core.ErrBlocked)
	_, err := store.Append(t.Context(), "cart/1", oneEvent, &core.AppendOptions{Expected: core.Exists})
	must(t, err)
}
