package app

import (
	"reflect"

	"github.com/ferrylog/ferrylog/core"
)

// Fold says how events make a state. Projections and handlers run it.
//
// S must come back from JSON unchanged: it may have no unexported field and no interface, except
// within a type that has its own JSON or text form.
type Fold[E, S any] struct {
	// Name and Version identify the checkpoints. Raise Version, which is 1 if left zero, whenever
	// the same events would give another state.
	Name    string
	Version uint32
	Events  *Events[E]
	// Initial makes a new state. Nil gives the zero S.
	Initial func() S
	// Cases has one On or Ignore for each of the declared types.
	Cases []Case[S]
	// Gone, if set, drops a stream from a keyed projection when it says so of the stream's state.
	// A later event starts from Initial again.
	Gone func(S) bool
}

// Case is a Fold's answer to one type of event.
type Case[S any] struct {
	goType reflect.Type
	reduce func(S, *core.Event) (S, error)
}

// On folds the events that hold a T. Reduce may change the state that it is given, and must depend
// on nothing but its arguments.
func On[S, T any](reduce func(S, Event[T]) S) Case[S] {
	return Case[S]{reflect.TypeFor[T](), func(state S, event *core.Event) (S, error) {
		data, err := decodePayload[T](event.Payload)
		if err != nil {
			return state, errPayload(event, err)
		}
		return reduce(state, Event[T]{*event, data}), nil
	}}
}

// Ignore says that the events that hold a T leave the state as it is.
func Ignore[S, T any]() Case[S] {
	return Case[S]{reflect.TypeFor[T](), func(state S, _ *core.Event) (S, error) { return state, nil }}
}

// reducer is a Fold that has passed its checks.
type reducer[S any] struct {
	initial func() S
	reduce  func(S, *core.Event) (S, error)
	gone    func(S) bool
}

func (f *Fold[E, S]) compile() (*reducer[S], error) {
	if f.Events == nil {
		return nil, core.Errorf(core.ErrInvalid, "fold %q has no Events", f.Name)
	}
	cases := map[*EventType]Case[S]{}
	for _, c := range f.Cases {
		t := f.Events.byGoType[c.goType]
		if _, again := cases[t]; t == nil || again {
			return nil, core.Errorf(core.ErrInvalid, "fold %q has a case for %v, which is undeclared or has one already", f.Name, c.goType)
		}
		cases[t] = c
	}
	for i := range f.Events.types {
		if t := &f.Events.types[i]; cases[t].reduce == nil {
			return nil, core.Errorf(core.ErrInvalid, "fold %q has no case for event type %q (%v)", f.Name, t.name, t.goType)
		}
	}
	r := &reducer[S]{initial: f.Initial, gone: f.Gone, reduce: func(state S, event *core.Event) (S, error) {
		t, err := f.Events.upcast(event)
		if err != nil {
			return state, err
		}
		return cases[t].reduce(state, event)
	}}
	if r.initial == nil {
		r.initial = func() (zero S) { return zero }
	}
	return r, checkLossless(reflect.TypeFor[S]())
}
