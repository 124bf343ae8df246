package packed

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/ferrylog/ferrylog/core"
)

// Backend is a core.Backend on an Engine.
type Backend struct {
	engine Engine
	// shared is the engine, if others write to it too.
	shared  SharedEngine
	options Options
	cache   pageCache
	// current holds only what is durable. It changes only under writing.
	current atomic.Pointer[state]
	writing sync.Mutex
	// doubtful says that a commit may have landed without current showing it.
	doubtful atomic.Bool
	// confirmedIn is the lease in which current was last found to be the engine's.
	confirmedIn atomic.Uint64
	commits     atomic.Int64
	maintenance maintenance
}

// Open reads the store in an engine, or creates one if the engine is empty. The backend then owns
// the engine. If Open fails, it closes the engine, and has changed nothing in it.
func Open(ctx context.Context, engine Engine, options Options) (*Backend, error) {
	b := &Backend{engine: engine, options: options.withDefaults()}
	b.shared, _ = engine.(SharedEngine)
	b.cache.limit, b.maintenance.stop = b.options.CacheBytes, make(chan struct{})
	current, err := load(ctx, engine, nil)
	for current == nil && (err == nil || errors.Is(err, ErrMoved)) {
		if err == nil {
			current, err = b.create(ctx)
		} else {
			current, err = load(ctx, engine, nil)
		}
	}
	if err != nil {
		_ = engine.Close() // the first error says more
		return nil, err
	}
	b.current.Store(current)
	// An erasure that was cut short goes on. If it cannot, reads still leave its events out.
	_ = b.finishErasing(ctx)
	return b, nil
}

func (b *Backend) create(ctx context.Context) (*state, error) {
	// Starting afresh over what is left of a store would hide that it was damaged.
	values, err := b.engine.Get(ctx, []Key{manifestKey, RootKey}, nil)
	switch {
	case err != nil:
		return nil, err
	case values[1] != nil:
		return nil, ErrMoved
	case values[0] != nil:
		return nil, damaged(RootKey, "is missing")
	}
	id := core.NewID(rand.Uint64)
	empty := &state{instance: id, tail: newTail(), manifest: &manifest{StoreID: cmp.Or(b.options.StoreID, id), NextNumber: 1}}
	change, created := newEdit(&reader{state: empty}).finish()
	if err := b.engine.Commit(change); err != nil {
		return nil, err
	}
	return created, nil
}

// refresh waits for a commit of our own that is under way, and loads those of other writers.
// The caller holds b.writing.
func (b *Backend) refresh(ctx context.Context) error {
	if b.shared == nil && !b.doubtful.Load() {
		return nil
	}
	current, err := load(ctx, b.engine, b.current.Load())
	if err == nil {
		b.current.Store(current)
		b.doubtful.Store(false)
	}
	return err
}

// lockFreeAttempts is how often a read may lose its pages to writers before it holds them off.
const lockFreeAttempts = 2

// read runs use on the newest state, and again whenever that turns out to have been replaced.
func (b *Backend) read(ctx context.Context, use func(*reader) error) error {
	var lease uint64
	if b.shared != nil {
		lease = b.shared.Lease()
	}
	unconfirmed := b.shared != nil && (lease == 0 || lease != b.confirmedIn.Load() || b.doubtful.Load())
	for attempt := 1; attempt <= lockFreeAttempts; attempt++ {
		r := &reader{ctx: ctx, backend: b, state: b.current.Load(), unconfirmed: unconfirmed}
		err := use(r)
		if r.unconfirmed && !r.stale {
			if _, rootErr := r.get(nil, nil); rootErr != nil {
				err = rootErr
			}
		}
		if unconfirmed && !r.unconfirmed {
			b.confirmedIn.Store(lease)
		}
		if !r.stale && !r.missed {
			return err
		}
		b.writing.Lock()
		refreshErr := b.refresh(ctx)
		b.writing.Unlock()
		if refreshErr != nil {
			return refreshErr
		}
		unconfirmed = false
	}
	return b.write(ctx, func(r *reader) (*transition, error) { return nil, use(r) })
}

// transition is a change to the engine, and the state after it.
type transition struct {
	change *Change
	next   *state
	// complete, if set, finishes next while the change is being committed. landed runs once it has been.
	complete func() error
	landed   func()
}

func (b *Backend) commit(t *transition) error {
	var completing sync.WaitGroup
	var completeErr error
	if t.complete != nil && b.options.InstantCommits {
		completeErr = t.complete()
	} else if t.complete != nil {
		completing.Go(func() { completeErr = t.complete() })
	}
	err := b.engine.Commit(t.change)
	completing.Wait()
	if err == nil && t.landed != nil {
		t.landed()
	}
	return cmp.Or(err, completeErr)
}

func (e *edit) transition(err error) (*transition, error) {
	if err != nil {
		if len(e.spills) > 0 {
			e.backend.engine.(SpillingEngine).DropSpills()
		}
		return nil, err
	}
	change, next := e.finish()
	return &transition{change: change, next: next, landed: e.cacheNewPages}, nil
}

// write commits what plan makes of the newest state. It plans on the state that it knows, and lets
// the commit find out whether another tab has moved on, which saves a round trip when none has.
func (b *Backend) write(ctx context.Context, plan func(*reader) (*transition, error)) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	for fresh, moved := false, false; ; fresh = true {
		if fresh || b.doubtful.Load() {
			if err := b.refresh(ctx); err != nil {
				return err
			}
		}
		r := &reader{ctx: ctx, backend: b, state: b.current.Load(), maySpill: !moved}
		t, err := plan(r)
		if t == nil || err != nil {
			// A refusal is only right if it was made on the newest state.
			if !fresh || r.missed {
				if refreshErr := b.refresh(ctx); refreshErr != nil {
					return refreshErr
				}
			}
			if b.current.Load() == r.state {
				return err
			}
			continue
		}
		// Another tab can read the commit before it returns, and reads here must not be behind that one.
		b.doubtful.Store(true)
		err = b.commit(t)
		if moved = errors.Is(err, ErrMoved); moved {
			continue
		}
		if err != nil {
			return err
		}
		b.current.Store(t.next)
		b.doubtful.Store(false)
		return nil
	}
}

// View implements core.Backend.
func (b *Backend) View(ctx context.Context, read func(core.Snapshot) error) error {
	return b.read(ctx, func(r *reader) error { return read(newSnapshot(r)) })
}

// Update implements core.Backend.
func (b *Backend) Update(ctx context.Context, decide func(core.Snapshot) (*core.Commit, error)) error {
	b.commits.Add(1)
	var packing *edit
	err := b.write(ctx, func(r *reader) (*transition, error) {
		s := newSnapshot(r)
		packing = nil
		commit, err := decide(s)
		if commit == nil || err != nil {
			return nil, err
		}
		checked, err := s.check(commit)
		if err != nil {
			return nil, err
		}
		if t := s.toTail(checked); t != nil {
			return t, nil
		}
		packing = newEdit(r)
		return packing.transition(packing.pack(checked))
	})
	if err == nil && packing != nil {
		b.afterPacking(ctx, packing.bytes)
	}
	return err
}

// Watch implements core.Backend.
func (b *Backend) Watch(hint func()) {
	if b.shared != nil {
		b.shared.Watch(hint)
	}
}

// Purge implements core.Backend.
func (b *Backend) Purge(ctx context.Context) error {
	if err := b.finishErasing(ctx); err != nil {
		return err
	}
	if engine, ok := b.engine.(PurgingEngine); ok {
		return engine.Purge(ctx)
	}
	return nil
}

// Close implements core.Backend.
func (b *Backend) Close() error {
	close(b.maintenance.stop)
	b.maintenance.stopped.Wait()
	return b.engine.Close()
}
