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
	wantError(t, engine.Commit(spillFor(t, engine, withPages(step(2), 100, 60_000))), core.ErrQuota)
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
		_, err := engine.Get(t.Context(), keys, nil)
		wantError(t, err, core.ErrCorrupt)
	}
	wantStep(t, engine, 1)
}

func stepsToTake(t *testing.T) int {
	steps, err := strconv.Atoi(host(t, "steps"))
	must(t, err)
	return steps
}

// TestStagedTakeSteps wins as many steps as it is told to against other tabs, and reports each.
func TestStagedTakeSteps(t *testing.T) {
	engine := open(t, stagedName)
	for steps := stepsToTake(t); steps > 0; {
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

// TestStagedAppendAtTheHead wins versions of shared streams against other tabs. The pages are tiny,
// so that packing, merging and erasing run all the while.
func TestStagedAppendAtTheHead(t *testing.T) {
	backend, err := packed.Open(t.Context(), open(t, stagedName), packed.TinyOptions())
	must(t, err)
	store := core.New(backend, nil)
	defer store.Close()
	for steps := stepsToTake(t); steps > 0; {
		stream := "shared/" + strconv.Itoa(steps%3)
		head, err := store.Head(t.Context(), stream)
		must(t, err)
		runs := []core.Run{{Stream: stream, Expected: core.AtHead(head), Events: oneEvent}, {Stream: "count", Events: oneEvent}}
		if _, err := store.AppendMany(t.Context(), runs, nil); errors.Is(err, core.ErrConflict) {
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		if steps--; steps%10 == 0 {
			must(t, store.TruncateStream(t.Context(), stream, head.Version+1))
		}
	}
}

func TestStagedReportAppends(t *testing.T) {
	store := openStore(t, stagedName)
	_, err := store.Verify(t.Context())
	must(t, err)
	var shared, counted uint64
	for stream, err := range store.ListStreams(t.Context(), nil) {
		must(t, err)
		if stream.Stream == "count" {
			counted = stream.Head.Version
		} else {
			shared += stream.Head.Version
		}
	}
	if shared != counted {
		t.Errorf("appends to two streams left %d events in one and %d in the other", shared, counted)
	}
	host(t, "found?step="+strconv.FormatUint(counted, 10))
}
