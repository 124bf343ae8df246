package app

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/fold"
)

// runner keeps states up to date. It has no goroutine: whoever reads does the folding.
type runner[S any] struct {
	// turn guards the rest. It is a channel because those serve waiters in order, and heed contexts.
	turn   chan struct{}
	closed chan struct{}
	feed   *fold.Feed
	states states[S]
	head   core.Head
	timer  *time.Timer
}

func newRunner[S any](store *core.Store, r *reducer[S], spec fold.Spec) (*runner[S], error) {
	feed, err := fold.New(store, spec)
	return &runner[S]{
		turn: make(chan struct{}, 1), closed: make(chan struct{}), feed: feed,
		states: states[S]{reducer: r, keyed: spec.Keyed, watching: map[*core.Watcher]keySet{}},
	}, err
}

func (r *runner[S]) inTurn(ctx context.Context, work func() error) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return core.AsError(ctx.Err())
	}
	select {
	case <-r.closed:
		return core.Errorf(core.ErrClosed, "the projection is closed")
	default:
		return work()
	}
}

// read calls look once the states have all that was committed before the call.
func (r *runner[S]) read(ctx context.Context, look func() error) error {
	return r.inTurn(ctx, func() error {
		if err := r.catchUp(ctx); err != nil {
			return err
		}
		r.saveLater()
		return look()
	})
}

func (r *runner[S]) catchUp(ctx context.Context) error {
	for {
		step, err := r.feed.Next(ctx)
		if err != nil {
			return err
		}
		if step.Restart && r.states.restart(step.Saved) != nil {
			r.feed.Abandon(true)
			continue
		}
		if err := r.apply(&step); err != nil || !step.More {
			r.head = step.Head
			return err
		}
		if err := r.saveIfDue(ctx); err != nil {
			return err
		}
	}
}

// apply abandons a step that fails or panics, since it may have changed the states in part.
func (r *runner[S]) apply(step *fold.Step) error {
	whole := false
	defer func() {
		if !whole {
			r.feed.Abandon(false)
		}
	}()
	err := r.states.apply(step)
	whole = err == nil
	return err
}

// saveIfDue reports only a state that JSON cannot hold. A store that cannot take a checkpoint just
// now, such as a full one, can still be read.
func (r *runner[S]) saveIfDue(ctx context.Context) error {
	if wait, unsaved := r.feed.Due(); unsaved && wait == 0 {
		if err := r.save(ctx); errors.Is(err, core.ErrInvalid) {
			return err
		}
	}
	return nil
}

func (r *runner[S]) saveLater() {
	wait, unsaved := r.feed.Due()
	if r.timer != nil {
		r.timer.Stop()
	}
	if unsaved {
		r.timer = time.AfterFunc(wait, func() {
			ctx := context.Background()
			// A state that cannot be saved is reported by the reads that copy it, and by Close.
			_ = r.inTurn(ctx, func() error { return r.saveIfDue(ctx) })
		})
	}
}

func (r *runner[S]) save(ctx context.Context) error {
	for keys, whole := maps.Keys(r.states.unsaved), false; ; keys, whole = maps.Keys(r.states.confirmed), true {
		entries, err := r.states.entries(keys)
		if err != nil {
			return err
		}
		needsAll, err := r.feed.Save(ctx, entries, whole)
		if err != nil {
			return err
		}
		if !needsAll {
			r.states.unsaved = keySet{}
			return nil
		}
	}
}

// Close saves a last checkpoint and ends every Watch. Call it before closing the store.
// Without it, nothing is lost but the time to fold the latest events again.
func (r *runner[S]) Close() (err error) {
	ctx := context.Background()
	_ = r.inTurn(ctx, func() error {
		close(r.closed)
		if _, unsaved := r.feed.Due(); unsaved {
			err = r.save(ctx)
		}
		return nil
	})
	return err
}

// watch yields what look makes of the changed keys: at once for all keys, and then after changes.
func watch[S, T any](ctx context.Context, r *runner[S], look func(changed []string) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		r.turn <- struct{}{}
		watcher := r.feed.Watch()
		<-r.turn
		defer func() {
			watcher.Stop()
			r.turn <- struct{}{}
			delete(r.states.watching, watcher)
			<-r.turn
		}()
		for {
			var value T
			var news bool
			err := r.read(ctx, func() (err error) {
				changed, again := r.states.watching[watcher]
				if !again {
					changed = keySet{}
					for key := range r.states.all() {
						changed[key] = struct{}{}
					}
				}
				r.states.watching[watcher] = keySet{}
				if news = !again || len(changed) > 0; news {
					value, err = look(slices.Sorted(maps.Keys(changed)))
				}
				return err
			})
			if (news || err != nil) && !yield(value, err) || err != nil {
				return
			}
			select {
			case <-watcher.C:
			case <-r.closed:
			case <-ctx.Done():
			}
		}
	}
}
