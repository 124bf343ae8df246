package browsertests

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

// TestIDBStore runs idbstore's own tests, the conformance suite among them.
func TestIDBStore(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine browser.Engine) {
		s := newStage(t, engine)
		tab := s.tab()
		s.offerDevTools(tab)
		output, err := goTest(tab, "-test.skip=^TestStaged", "-test.run="+os.Getenv("FERRYLOG_IDBSTORE_RUN"))
		must(t, err)
		t.Log(output)
	})
}

func TestIDBStoreRunOfNoTestsFails(t *testing.T) {
	if _, ok := errors.AsType[*exitError](play(newStage(t, browser.LevelDB).tab(), "Absent")); !ok {
		t.Error("a run of no tests passed")
	}
}

// The quota override holds only on an origin that has not written yet.
func TestIDBStoreOverQuota(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine browser.Engine) {
		s := newStage(t, engine)
		tab := s.tab()
		s.offerDevTools(tab)
		must(t, play(tab, "Quota"))
	})
}

// Only the LevelDB engine has side files.
func TestIDBStoreLostSideFile(t *testing.T) {
	s := newStage(t, browser.LevelDB)
	must(t, play(s.tab(), "WriteALargeValue"))
	must(t, s.Quit())
	files, err := filepath.Glob(filepath.Join(s.Profile(), "Default", "IndexedDB", "*.blob", "*", "*", "*"))
	if len(files) != 1 {
		t.Fatalf("the side files are %q: %v", files, err)
	}
	must(t, os.Remove(files[0]))
	must(t, s.Restart())
	must(t, play(s.tab(), "LostSideFileIsCorrupt"))
}

// offerSteps has each player take that many steps, and returns the steps that they win.
func (s *stage) offerSteps(count int) <-chan int {
	won := make(chan int, 10_000)
	s.offer("steps", func(int) (string, error) { return strconv.Itoa(count), nil })
	s.offer("won", func(step int) (string, error) {
		won <- step
		return "", nil
	})
	return won
}

// storedStep returns the step that the database is at, which must have landed whole.
func (s *stage) storedStep() int {
	var found atomic.Int64
	s.offer("found", func(step int) (string, error) {
		found.Store(int64(step))
		return "", nil
	})
	must(s.t, play(s.tab(), "ReportStep"))
	return int(found.Load())
}

func nextWin(t *testing.T, won <-chan int) int {
	t.Helper()
	select {
	case step := <-won:
		return step
	case <-time.After(time.Minute):
		t.Fatal("no further step was won")
		return 0
	}
}

func TestIDBStoreOneTabWinsEachStep(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine browser.Engine) {
		const tabs, steps = 4, 15
		s := newStage(t, engine)
		won := s.offerSteps(steps)
		finished := make(chan error, tabs)
		for _, tab := range [tabs]*browser.Tab{s.tab(), s.tab(), s.tab(), s.tab()} {
			go func() { finished <- play(tab, "TakeSteps") }()
		}
		for range tabs {
			must(t, <-finished)
		}
		seen := map[int]bool{}
		for range tabs * steps {
			seen[nextWin(t, won)] = true
		}
		must(t, s.Restart())
		if stored := s.storedStep(); len(seen) != tabs*steps || stored != tabs*steps {
			t.Errorf("%d commits won %d different steps, and step %d is stored", tabs*steps, len(seen), stored)
		}
	})
}

func TestIDBStoreKeepsWhatItAcknowledgedWhenTheBrowserIsKilled(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine browser.Engine) {
		s := newStage(t, engine)
		won := s.offerSteps(5000)
		tab := s.tab()
		killed := make(chan error, 1)
		go func() { killed <- play(tab, "TakeSteps") }()
		acknowledged := 0
		for acknowledged < 25 {
			acknowledged = nextWin(t, won)
		}
		s.Kill()
		if <-killed == nil {
			t.Fatal("the writer finished before the browser was killed")
		}
		for len(won) > 0 {
			acknowledged = max(acknowledged, <-won)
		}
		must(t, s.Restart())
		if stored := s.storedStep(); stored < acknowledged {
			t.Errorf("step %d was acknowledged, but step %d is stored", acknowledged, stored)
		}
	})
}

func TestIDBStoreProgramThatDiesCommitsNothing(t *testing.T) {
	s := newStage(t, browser.LevelDB)
	err := play(s.tab(), "DieWithUncheckedWrites")
	if exit, ok := errors.AsType[*exitError](err); !ok || exit.Code != 3 {
		t.Fatalf("got %v, want exit code 3", err)
	}
	if stored := s.storedStep(); stored != 0 {
		t.Errorf("step %d landed", stored)
	}
}
