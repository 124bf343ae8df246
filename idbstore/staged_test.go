//go:build js && wasm

package idbstore

// Each test here is one part in a play that browsertests/ directs, and is run only by its name.

import (
	"errors"
	"os"
	"strconv"
	"testing"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

const stagedName = "staged"

func TestStagedQuota(t *testing.T) {
	host(t, "quota?bytes=2000000")
	engine := open(t, stagedName)
	must(t, engine.Commit(step(1)))
	wantError(t, engine.Commit(withPages(step(2), 100, 60_000)), core.ErrQuota)
	wantStep(t, engine, 1)
	// Chromium counts the aborted write against the quota until it tidies its files.
	host(t, "quota?bytes=100000000")
	must(t, engine.Commit(withPages(step(2), 100, 60_000)))
	wantStep(t, engine, 2)
}

func TestStagedWriteALargeValue(t *testing.T) {
	must(t, open(t, stagedName).Commit(withPages(step(1), 1, 1<<20)))
}

func TestStagedLostSideFileIsCorrupt(t *testing.T) {
	engine := open(t, stagedName)
	for _, keys := range [][]packed.Key{{eventsKey(100), packed.RootKey}, {packed.RootKey, eventsKey(100)}} {
		_, err := engine.Get(t.Context(), keys)
		wantError(t, err, core.ErrCorrupt)
	}
	wantStep(t, engine, 1)
}

// TestStagedTakeSteps wins as many steps as it is told to against other tabs, and reports each.
func TestStagedTakeSteps(t *testing.T) {
	engine := open(t, stagedName)
	steps, err := strconv.Atoi(host(t, "steps"))
	must(t, err)
	for steps > 0 {
		n := currentStep(t, engine) + 1
		if err := engine.Commit(withPages(step(n), 4, 60_000)); !errors.Is(err, packed.ErrMoved) {
			must(t, err)
			// Not waiting for the answer lets the browser be killed during the next commit.
			script(t, `n => { fetch('/host/won?step=' + n, { method: 'POST', keepalive: true }) }`, n)
			steps--
		}
	}
}

func TestStagedReportStep(t *testing.T) {
	host(t, "found?step="+strconv.Itoa(currentStep(t, open(t, stagedName))))
}

// TestStagedDieWithUncheckedWrites exits while writes that expect another root are queued.
func TestStagedDieWithUncheckedWrites(t *testing.T) {
	engine := open(t, stagedName)
	go os.Exit(3) // it runs once Commit waits for the browser
	t.Errorf("Commit returned %v", engine.Commit(step(7)))
}
