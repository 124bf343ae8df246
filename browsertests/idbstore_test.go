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
// FERRYLOG_IDBSTORE_RUN picks some of them, as -run would.
func TestIDBStore(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, engine browser.Engine) {
		t.Parallel()
		s := newStage(t, engine)
		tab := s.tab()
		s.offerDevTools(tab)
		// One of the model's seeds is enough here: the others take long, and run on the other engines.
		const skip = "^TestStaged|^TestConformance/Model/./Seed[^1]"
		output, err := goTest(tab, "-test.skip="+skip, "-test.run="+os.Getenv("FERRYLOG_IDBSTORE_RUN"))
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

// report plays a part that checks the database, and returns how many steps it found there.
func (s *stage) report(part string) int {
	var found atomic.Int64
	s.offer("found", func(step int) (string, error) {
		found.Store(int64(step))
		return "", nil
	})
	must(s.t, play(s.tab(), part))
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

// playInTabs plays the same part in several tabs at once.
func (s *stage) playInTabs(count int, part string) {
	tabs := make([]*browser.Tab, count)
	for i := range tabs {
		tabs[i] = s.tab()
	}
	finished := make(chan error, count)
	for _, tab := range tabs {
		go func() { finished <- play(tab, part) }()
	}
	for range tabs {
		must(s.t, <-finished)
	}
}

func TestIDBStoreTabsAppendPackAndEraseAtOnce(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine browser.Engine) {
		const tabs, appends = 4, 40
		s := newStage(t, engine)
		s.offerSteps(appends)
		s.playInTabs(tabs, "AppendAtTheHead")
		must(t, s.Restart())
		if stored := s.report("ReportAppends"); stored != tabs*appends {
			t.Errorf("%d appends were acknowledged, and %d are stored", tabs*appends, stored)
		}
	})
}

func TestIDBStoreOneTabWinsEachStep(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine browser.Engine) {
		const tabs, steps = 4, 15
		s := newStage(t, engine)
		won := s.offerSteps(steps)
		s.playInTabs(tabs, "TakeSteps")
		seen := map[int]bool{}
		for range tabs * steps {
			seen[nextWin(t, won)] = true
		}
		must(t, s.Restart())
		if stored := s.report("ReportStep"); len(seen) != tabs*steps || stored != tabs*steps {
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
		if stored := s.report("ReportStep"); stored < acknowledged {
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
	if stored := s.report("ReportStep"); stored != 0 {
		t.Errorf("step %d landed", stored)
	}
}
