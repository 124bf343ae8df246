package app

import (
	"context"
	"iter"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/fold"
)

// Source picks the events of one stream, or of all streams under a path. The zero Source is $all.
type Source struct{ Stream, Path string }

// Projection is one state, folded from confirmed events and then pending ones. Each read shows all
// that was committed before it. It keeps a checkpoint in the store, and rebuilds after an erasure,
// a reset or a new Fold.Version. It is safe for concurrent use.
type Projection[S any] struct{ *runner[S] }

// Project makes a Projection, which does its work when it is read. It gives ErrInvalid if the fold
// lacks a case, or if JSON would change its state.
func Project[E, S any](store *core.Store, f Fold[E, S], source Source) (*Projection[S], error) {
	r, err := f.run(store, fold.Spec{Stream: source.Stream, Path: source.Path})
	if err != nil {
		return nil, err
	}
	return &Projection[S]{r}, nil
}

func (f *Fold[E, S]) run(store *core.Store, spec fold.Spec) (*runner[S], error) {
	r, err := f.compile()
	if err != nil {
		return nil, err
	}
	spec.Name, spec.Version = f.Name, f.Version
	return newRunner(store, r, spec)
}

func (r *runner[S]) copyOf(key string) (state S, found bool, err error) {
	if state, found = r.states.get(key); found {
		state, err = clone(state)
	}
	return state, found, err
}

// Get returns a copy of the state. An event that is newer than the code gives ErrUpgrade.
func (p *Projection[S]) Get(ctx context.Context) (state S, err error) {
	err = p.read(ctx, func() (err error) {
		state, _, err = p.copyOf("")
		return err
	})
	return state, err
}

// View spares the copy of a large state. Look must not change or keep it, nor call the projection.
func (p *Projection[S]) View(ctx context.Context, look func(S)) error {
	return p.read(ctx, func() error {
		state, _ := p.states.get("")
		look(state)
		return nil
	})
}

// Watch yields a copy of the state, and another after each change; a slow reader gets the latest.
// It ends with an error: ErrCanceled when ctx ends, ErrClosed when the projection or the store does.
func (p *Projection[S]) Watch(ctx context.Context) iter.Seq2[S, error] {
	return watch(ctx, p.runner, func([]string) (S, error) {
		state, _, err := p.copyOf("")
		return state, err
	})
}

// Keyed is a Projection with a state for each stream. A checkpoint writes only the changed ones.
type Keyed[S any] struct{ *runner[S] }

// ProjectByStream is Project for a state for each stream under a path, where "" is all streams.
func ProjectByStream[E, S any](store *core.Store, f Fold[E, S], path string) (*Keyed[S], error) {
	r, err := f.run(store, fold.Spec{Path: path, Keyed: true})
	if err != nil {
		return nil, err
	}
	return &Keyed[S]{r}, nil
}

// Get returns a copy of one stream's state, and whether it has one.
func (k *Keyed[S]) Get(ctx context.Context, stream string) (state S, found bool, err error) {
	err = k.read(ctx, func() (err error) {
		state, found, err = k.copyOf(stream)
		return err
	})
	return state, found, err
}

// View shows all states, in no order. Look must not change or keep them, nor call the projection.
func (k *Keyed[S]) View(ctx context.Context, look func(iter.Seq2[string, S])) error {
	return k.read(ctx, func() error {
		look(k.states.all())
		return nil
	})
}

// Watch yields the ids of all streams with a state, and then of those whose state may have changed
// or gone, in order. It ends as Projection.Watch does.
func (k *Keyed[S]) Watch(ctx context.Context) iter.Seq2[[]string, error] {
	return watch(ctx, k.runner, func(changed []string) ([]string, error) { return changed, nil })
}
