package pebblestore

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

// cut is the disk after a power loss, and what callers had been told by then.
type cut struct {
	disk *vfs.MemFS
	name string
	// The commit after the last acknowledged one may have landed too.
	atLeast, atMost int64
	visible         core.State
	delivered       core.Cursor
}

// guardedLinks keeps links apart from cuts, since a MemFS can deadlock if the two meet.
type guardedLinks struct {
	vfs.FS
	cutting *sync.Mutex
}

func (g guardedLinks) Link(old, name string) error {
	g.cutting.Lock()
	defer g.cutting.Unlock()
	return g.FS.Link(old, name)
}

// runWithCuts runs a workload, and cuts the power before one in so many of its writes and syncs.
func runWithCuts(seed uint64, oneIn int, cuts chan<- cut) error {
	disk := vfs.NewCrashableMem()
	var w *workload
	var delivered atomic.Pointer[core.Cursor]
	delivered.Store(&core.Cursor{})
	var cutting sync.Mutex
	random := rand.New(rand.NewPCG(seed, 1))
	watched := onWrites(guardedLinks{disk, &cutting}, func(op errorfs.Op) error {
		cutting.Lock()
		defer cutting.Unlock()
		if random.IntN(oneIn) > 0 {
			return nil
		}
		next := cut{atLeast: w.acknowledged.Load(), delivered: *delivered.Load()}
		if store := w.store.Load(); store != nil {
			next.visible, _ = store.State(ctx) // zero while the store is closed
		}
		unsynced := 50 * random.IntN(3)
		next.disk = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsynced, RNG: random})
		next.atMost = w.acknowledged.Load() + 1
		next.name = fmt.Sprintf("before operation %d on %s, keeping %d%% of what was not synced", op.Kind, op.Path, unsynced)
		cuts <- next
		return nil
	})
	w = newWorkload(seed, func() (packed.Engine, error) { return openIn(watched) })
	var subscribers sync.WaitGroup
	w.afterOpen = func(store *core.Store) {
		subscribers.Go(func() {
			for notice, err := range store.Subscribe(ctx, nil) {
				if err == nil {
					delivered.Store(&notice.Cursor)
				}
			}
		})
	}
	defer subscribers.Wait()
	return errors.Join(w.run(), w.close())
}

func TestPowerLoss(t *testing.T) {
	count := 0
	for seed := uint64(0); count < scale(200, 10_000) && !t.Failed(); seed++ {
		states, cuts := statesOf(t, seed), make(chan cut, 16)
		go func() {
			defer close(cuts)
			if err := runWithCuts(seed, scale(12, 1), cuts); err != nil {
				t.Error(err)
			}
		}()
		for cut := range cuts {
			count++
			t.Run(fmt.Sprint("Seed", seed, "Cut", count), func(t *testing.T) {
				t.Log(cut.name)
				store := storeIn(t, cut.disk)
				defer store.Close()
				check(t, store.View(ctx, func(v *core.View) (err error) {
					if state := v.State(); state.Revision < cut.visible.Revision {
						return fmt.Errorf("readers saw %+v, and the store is back at %+v", cut.visible, state)
					} else if !state.Replica {
						_, err = v.Cursor(cut.delivered)
					}
					return err
				}))
				checkRecovered(t, store, states[cut.atLeast:min(int(cut.atMost)+1, len(states))])
			})
		}
	}
	t.Logf("%d cuts", count)
}
