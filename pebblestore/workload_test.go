package pebblestore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/memstore"
)

var ctx = context.Background()

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scale picks between a quick run and that of `make soak`.
func scale(quick, soak int) int {
	if os.Getenv("FERRYLOG_SOAK") != "" {
		return soak
	}
	return quick
}

// workload makes the same commits from the same seed, on any engine.
type workload struct {
	open   func() (packed.Engine, error)
	random *rand.Rand
	// store is the one that is open now. Other goroutines may look at it.
	store atomic.Pointer[core.Store]
	// acknowledged counts the commits that have succeeded, and afterCommit follows each.
	acknowledged atomic.Int64
	afterCommit  func()
	afterOpen    func(*core.Store)
}

func newWorkload(seed uint64, open func() (packed.Engine, error)) *workload {
	return &workload{open: open, random: rand.New(rand.NewPCG(seed, 0)), afterCommit: func() {}, afterOpen: func(*core.Store) {}}
}

type countingBackend struct {
	core.Backend
	*workload
}

func (b countingBackend) Update(ctx context.Context, decide func(core.Snapshot) (*core.Commit, error)) error {
	var commit *core.Commit
	err := b.Backend.Update(ctx, func(snapshot core.Snapshot) (_ *core.Commit, err error) {
		commit, err = decide(snapshot)
		return commit, err
	})
	if err == nil && commit != nil {
		b.acknowledged.Add(1)
		b.afterCommit()
	}
	return err
}

func (w *workload) close() error {
	if store := w.store.Load(); store != nil {
		return store.Close()
	}
	return nil
}

func (w *workload) reopen() error {
	if err := w.close(); err != nil {
		return err
	}
	engine, err := w.open()
	if err != nil {
		return err
	}
	backend, err := packed.Open(ctx, engine, packed.TinyOptions())
	if err != nil {
		return err
	}
	now := func() time.Time { return time.UnixMilli(1e12) }
	w.store.Store(core.New(countingBackend{backend, w}, &core.Options{Now: now, Random: w.random.Uint64}))
	w.afterOpen(w.store.Load())
	return nil
}

// run stops at the first error. The store turns into a replica for the last third.
func (w *workload) run() error {
	plain := []func() error{w.append, w.append, w.append, w.append, w.append, w.importWhole, w.importPerStream, w.erase}
	replica := []func() error{w.append, w.append, w.importWhole, w.settle}
	pick := func(steps []func() error, count int) (picked []func() error) {
		for range count {
			picked = append(picked, steps[w.random.IntN(len(steps))])
		}
		return append(picked, steps...)
	}
	for _, steps := range [][]func() error{
		{w.reopen}, pick(plain, 4), {w.purge, w.reopen}, pick(plain, 4), {w.becomeReplica}, pick(replica, 6), {w.close},
	} {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *workload) stream() string { return fmt.Sprint("stream/", w.random.IntN(6)) }

func (w *workload) payload() []byte { return noise(w.random, 10+w.random.IntN(200)) }

// noise does not compress.
func noise(random *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

func (w *workload) append() error {
	runs := make([]core.Run, 1+w.random.IntN(3))
	for i := range runs {
		runs[i] = core.Run{Stream: w.stream(), Events: []core.NewEvent{{Type: "Noted", Payload: w.payload()}}}
	}
	_, err := w.store.Load().AppendMany(ctx, runs, &core.AppendOptions{ID: core.NewID(w.random.Uint64)})
	return err
}

func (w *workload) importWhole() error     { return w.importChunk(core.WholeChunk) }
func (w *workload) importPerStream() error { return w.importChunk(core.PerStream) }

// importChunk is large enough to be ingested.
func (w *workload) importChunk(atomicity core.Atomicity) error {
	var data bytes.Buffer
	writer := chunk.NewWriter(&data, chunk.Header{})
	prefix := core.NewID(w.random.Uint64)
	for n := range uint64(24) {
		body := chunk.Body{Version: n/3 + 1, SchemaVersion: 1, Payload: w.payload()}
		_ = writer.Heading(chunk.Heading{Stream: fmt.Append(nil, prefix, "/", n%3)})
		_ = writer.Block(body.Encode(nil))
	}
	_ = writer.Close() // a buffer takes everything
	_, err := w.store.Load().Import(ctx, &data, &core.ImportOptions{Atomicity: atomicity})
	return err
}

func (w *workload) erase() error {
	truncated := core.Erasure{Stream: w.stream(), Before: 2 + w.random.Uint64N(8)}
	return w.store.Load().Erase(ctx, truncated, core.Erasure{Stream: core.NewID(w.random.Uint64), Deleted: true})
}

func (w *workload) purge() error { return w.store.Load().Purge(ctx) }

func (w *workload) becomeReplica() error { return w.store.Load().Update(ctx, (*core.Tx).BecomeReplica) }

func (w *workload) settle() error {
	return w.store.Load().Update(ctx, func(tx *core.Tx) error {
		state, err := tx.OutboxState()
		if err == nil {
			_, err = tx.Settle([]core.Settlement{{Sequence: state.First}})
		}
		return err
	})
}

// fingerprint sums up all that a store shows: events, pending ones too, heads and records.
func fingerprint(store *core.Store) (_ uint64, err error) {
	sum := fnv.New64a()
	for event, readErr := range store.ReadAll(ctx, nil) {
		err = errors.Join(err, readErr)
		fmt.Fprintf(sum, "%s %d %d %s %s", event.Stream, event.Version, event.Position, event.ID, event.Payload)
	}
	for info, readErr := range store.ListStreams(ctx, nil) {
		err = errors.Join(err, readErr)
		fmt.Fprint(sum, info)
	}
	err = errors.Join(err, store.View(ctx, func(v *core.View) error {
		for record, err := range v.EachRecord(core.Range{}, false) {
			if err != nil {
				return err
			}
			fmt.Fprintf(sum, "%s %s", record.Key, record.Value)
		}
		return nil
	}))
	return sum.Sum64(), err
}

// statesOf runs a workload in memory, and returns the fingerprint after each number of commits.
func statesOf(t *testing.T, seed uint64) (states []uint64) {
	engine := memstore.NewEngine()
	w := newWorkload(seed, func() (packed.Engine, error) { return engine, nil })
	note := func(store *core.Store) {
		state, err := fingerprint(store)
		check(t, err)
		states = append(states, state)
	}
	note(memstore.Open())
	w.afterCommit = func() { note(w.store.Load()) }
	check(t, w.run())
	return states
}

func storeIn(t *testing.T, disk vfs.FS) *core.Store {
	t.Helper()
	engine, err := openIn(disk)
	check(t, err)
	backend, err := packed.Open(ctx, engine, packed.TinyOptions())
	check(t, err)
	return core.New(backend, nil)
}

func appendTo(store *core.Store, stream string, payload []byte) error {
	_, err := store.Append(ctx, stream, []core.NewEvent{{Payload: payload}}, nil)
	return err
}

// checkRecovered checks that a store is in one of the states, is sound and takes writes.
func checkRecovered(t *testing.T, store *core.Store, states []uint64) {
	t.Helper()
	state, err := fingerprint(store)
	check(t, err)
	if !slices.Contains(states, state) {
		t.Fatal("the store has lost an acknowledged commit, or has part of one, or has one that failed")
	}
	check(t, appendTo(store, "afterwards", nil))
	_, err = store.Verify(ctx)
	check(t, err)
}

// onWrites calls hook before each change or sync of the disk, which fails if hook does.
func onWrites(disk vfs.FS, hook func(errorfs.Op) error) vfs.FS {
	injector := errorfs.InjectorFunc(func(op errorfs.Op) error {
		switch op.Kind {
		case errorfs.OpCreate, errorfs.OpLink, errorfs.OpRemove, errorfs.OpRename, errorfs.OpReuseForWrite, errorfs.OpMkdirAll,
			errorfs.OpFileWrite, errorfs.OpFileWriteAt, errorfs.OpFileSync, errorfs.OpFileSyncData, errorfs.OpFileSyncTo:
			return hook(op)
		default:
			return nil
		}
	})
	return reusedLogsToo{errorfs.Wrap(disk, injector), injector}
}

// reusedLogsToo makes up for errorfs, which does not wrap the files that it reuses.
type reusedLogsToo struct {
	vfs.FS
	injector errorfs.Injector
}

func (r reusedLogsToo) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := r.FS.ReuseForWrite(old, name, category)
	if err != nil {
		return nil, err
	}
	return errorfs.WrapFile(file, r.injector), nil
}
