package pebblestore

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

func wantCode(t *testing.T, err error, want core.Code) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want one with code %q", err, want)
	}
}

func TestAnyWriteMayFail(t *testing.T) {
	const seed = 7
	states := statesOf(t, seed)
	random := rand.New(rand.NewPCG(seed, 2))
	// The last round is the one whose workload ends before its fault.
	for nth, reached := int64(1), true; reached && !t.Failed(); nth += 1 + random.Int64N(int64(scale(300, 3))) {
		fault := []syscall.Errno{syscall.EIO, syscall.ENOSPC}[random.IntN(2)]
		lasting, thenPowerLoss := random.IntN(2) == 0, random.IntN(2) == 0
		t.Run(fmt.Sprint("Write", nth), func(t *testing.T) {
			disk := vfs.NewCrashableMem()
			var writes atomic.Int64
			failing := onWrites(disk, func(op errorfs.Op) error {
				if n := writes.Add(1); n == nth || n > nth && lasting {
					return &fs.PathError{Op: fmt.Sprint("operation ", op.Kind), Path: op.Path, Err: fault}
				}
				return nil
			})
			w := newWorkload(seed, func() (packed.Engine, error) { return openIn(failing) })
			err := w.run()
			_ = w.close()
			reached = writes.Load() >= nth
			t.Logf("after %d commits: %v (power loss afterwards: %t)", w.acknowledged.Load(), err, thenPowerLoss)

			possible := states[w.acknowledged.Load():][:1]
			switch {
			case err == nil:
			case !errors.Is(err, fault):
				t.Fatalf("the error does not name its cause, %v: %v", fault, err)
			case errors.Is(err, core.ErrOutcomeUnknown) && int(w.acknowledged.Load())+1 < len(states):
				possible = possible[:2]
			case fault == syscall.ENOSPC:
				wantCode(t, err, core.ErrQuota)
			default:
				wantCode(t, err, core.ErrUnavailable)
			}
			if thenPowerLoss {
				disk = disk.CrashClone(vfs.CrashCloneCfg{})
			}
			store := storeIn(t, disk)
			defer store.Close()
			checkRecovered(t, store, possible)
		})
	}
}

// switchedFault fails the chosen operations while it is on.
func switchedFault(chosen func(errorfs.Op) bool, fault error) (vfs.FS, *atomic.Bool) {
	var on atomic.Bool
	return errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if on.Load() && chosen(op) {
			return fault
		}
		return nil
	})), &on
}

func TestAFailedSyncStopsTheStore(t *testing.T) {
	disk, failing := switchedFault(func(op errorfs.Op) bool { return op.Kind == errorfs.OpFileSyncData && isLog(op.Path) }, syscall.EIO)
	store := storeIn(t, disk)
	check(t, appendTo(store, "a", nil))
	failing.Store(true)
	wantCode(t, appendTo(store, "a", nil), core.ErrOutcomeUnknown)
	failing.Store(false)
	wantCode(t, appendTo(store, "a", nil), core.ErrUnavailable)
	if head, _ := store.Head(ctx, "a"); head.Version > 1 {
		t.Error("a reader sees the commit that was not synced")
	}
	wantCode(t, store.Purge(ctx), core.ErrUnavailable)
	wantCode(t, store.Close(), core.ErrUnavailable)
}

func TestALargeCommitThatFillsTheDiskLeavesTheStoreRunning(t *testing.T) {
	disk, full := switchedFault(func(op errorfs.Op) bool {
		return op.Kind == errorfs.OpFileWrite && strings.Contains(op.Path, stagedPrefix)
	}, syscall.ENOSPC)
	store := storeIn(t, disk)
	defer store.Close()
	full.Store(true)
	wantCode(t, appendTo(store, "a", noise(rand.New(rand.NewPCG(1, 1)), 10_000)), core.ErrQuota)
	if names, _ := disk.List(testDir); strings.Contains(strings.Join(names, " "), stagedPrefix) {
		t.Errorf("its files still take up room: %v", names)
	}
	full.Store(false)
	_, err := store.Append(ctx, "a", []core.NewEvent{{Payload: make([]byte, 10_000)}}, &core.AppendOptions{Expected: core.NoStream})
	check(t, err)
}

type fillingDisk struct {
	vfs.FS
	free atomic.Uint64
}

func (d *fillingDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: d.free.Load(), TotalBytes: 1 << 40}, nil
}

func TestANearlyFullDiskRefusesWritesAndServesReads(t *testing.T) {
	disk := &fillingDisk{FS: vfs.NewMem()}
	disk.free.Store(tinyTuning.minFree + 5000)
	store := storeIn(t, disk)
	check(t, appendTo(store, "a", nil))
	wantCode(t, appendTo(store, "a", noise(rand.New(rand.NewPCG(1, 1)), 10_000)), core.ErrQuota)
	disk.free.Store(tinyTuning.minFree)
	wantCode(t, appendTo(store, "a", nil), core.ErrQuota)

	check(t, store.Close())
	store = storeIn(t, disk)
	defer store.Close()
	if report, err := store.Verify(ctx); err != nil || report.Events != 1 {
		t.Fatalf("the store has %d events, and %v", report.Events, err)
	}
	disk.free.Store(1 << 30)
	check(t, appendTo(store, "a", noise(rand.New(rand.NewPCG(1, 1)), 10_000)))
}

func TestAFailedReadIsNeitherDamageNorAnEmptyStream(t *testing.T) {
	disk, failing := switchedFault(func(op errorfs.Op) bool { return op.Kind == errorfs.OpFileReadAt }, syscall.EIO)
	store := storeIn(t, disk)
	check(t, errors.Join(appendTo(store, "a", noise(rand.New(rand.NewPCG(1, 1)), 10_000)), store.Close()))
	store = storeIn(t, disk)
	defer store.Close()
	failing.Store(true)
	_, _, err := store.Load(ctx, "a")
	wantCode(t, err, core.ErrUnavailable)
	failing.Store(false)
	events, _, err := store.Load(ctx, "a")
	// Pebble opens tables in the background too, and a read shares the failure of an opening that it joins.
	for tries := 0; errors.Is(err, core.ErrUnavailable) && tries < 100; tries++ {
		time.Sleep(time.Millisecond)
		events, _, err = store.Load(ctx, "a")
	}
	if err != nil || len(events) != 1 {
		t.Errorf("afterwards the stream has %d events, and %v", len(events), err)
	}
}

func TestALargeCommitNeedsNoHardLinks(t *testing.T) {
	disk, refusing := switchedFault(func(op errorfs.Op) bool { return op.Kind == errorfs.OpLink }, errors.ErrUnsupported)
	refusing.Store(true)
	store := storeIn(t, disk)
	defer store.Close()
	check(t, appendTo(store, "a", noise(rand.New(rand.NewPCG(1, 1)), 10_000)))
	_, err := store.Verify(ctx)
	check(t, err)
}
