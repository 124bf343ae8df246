package app

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"sync"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/fold"
	"github.com/ferrylog/ferrylog/replica"
)

// Decider is a Handler's answer to one type of command. Make one with Decide.
type Decider[E, S any] struct {
	name   string
	goType reflect.Type
	decide func(state S, command []byte) ([]E, error)
}

// Decide declares a command. Its function gets a copy of the stream's state, and returns the events
// to append, if any, or an error to refuse. It may run several times, so it must have no effects.
// A replica stores commands as JSON under their names, so later code must still read old ones.
func Decide[E, S, C any](name string, decide func(S, C) ([]E, error)) Decider[E, S] {
	return Decider[E, S]{name, reflect.TypeFor[C](), func(state S, encoded []byte) ([]E, error) {
		command, err := decodePayload[C](encoded)
		if err != nil {
			return nil, core.Errorf(core.ErrMalformed, "command %q cannot be decoded: %w", name, err)
		}
		return decide(state, command)
	}}
}

// storedCommand is the form of core.Batch.Command.
type storedCommand struct {
	Fold string          `json:"fold"`
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

// Handler turns commands into events, for any number of streams. Make one and share it: it is safe
// for concurrent use, and its commands for one stream take turns, in the order of their arrival.
type Handler[E, S any] struct {
	store   *core.Store
	fold    Fold[E, S]
	reducer *reducer[S]
	byName  map[string]Decider[E, S]
	names   map[reflect.Type]string

	mutex sync.Mutex
	// streams has those in use, and up to idleStreams others, whose next command is then cheap.
	streams map[string]*handledStream[S]
	idle    keySet
}

const idleStreams = 256

type handledStream[S any] struct {
	*runner[S]
	users int
}

// NewHandler makes a Handler. It checks the fold as Project does, and the commands' types likewise.
func NewHandler[E, S any](store *core.Store, f Fold[E, S], deciders ...Decider[E, S]) (*Handler[E, S], error) {
	r, err := f.compile()
	if err != nil {
		return nil, err
	}
	h := &Handler[E, S]{
		store: store, fold: f, reducer: r, byName: map[string]Decider[E, S]{}, names: map[reflect.Type]string{},
		streams: map[string]*handledStream[S]{}, idle: keySet{},
	}
	for _, d := range deciders {
		h.byName[d.name], h.names[d.goType] = d, d.name
		if err := checkLossless(d.goType); err != nil {
			return nil, err
		}
	}
	if len(h.byName) != len(deciders) || len(h.names) != len(deciders) {
		return nil, core.Errorf(core.ErrInvalid, "each command of fold %q needs a name and a Go type of its own", f.Name)
	}
	return h, (&fold.Spec{Name: f.Name}).Check()
}

// HandleOptions are the optional parts of a command's append.
type HandleOptions struct {
	// Author and Note are as in core.AppendOptions.
	Author string
	Note   []byte
	// Metadata goes onto each event.
	Metadata []byte
}

// Handle loads a stream's state, decides the command and appends its events at the head that it
// loaded. If another writer comes first it decides again, up to 64 times, and then gives
// ErrConflict. A decider's error is returned as it is. With no events, the result has only the head.
func (h *Handler[E, S]) Handle(ctx context.Context, stream string, command any, options *HandleOptions) (core.AppendResult, error) {
	name, declared := h.names[reflect.TypeOf(command)]
	if !declared {
		return core.AppendResult{}, core.Errorf(core.ErrInvalid, "%T is not a command of fold %q", command, h.fold.Name)
	}
	data, err := encode(command)
	if err != nil {
		return core.AppendResult{}, err
	}
	if options == nil {
		options = &HandleOptions{}
	}
	stored := storedCommand{h.fold.Name, name, data}
	encoded, err := encode(stored)
	if err != nil {
		return core.AppendResult{}, err
	}
	appending := core.AppendOptions{Author: options.Author, Note: options.Note, Command: encoded}
	return h.run(ctx, stream, stored, options.Metadata, func(runs []core.Run, head core.Head) (core.AppendResult, error) {
		if len(runs[0].Events) == 0 {
			return core.AppendResult{Head: head, Heads: []core.Head{head}}, nil
		}
		return h.store.AppendMany(ctx, runs, &appending)
	})
}

// Redecide decides a conflict's command again, on the state that the replica shows now, and appends
// the events in the transaction that removes the conflict. If the decider refuses, the conflict
// stays. It gives ErrInvalid for a conflict that this handler's commands did not make.
func (h *Handler[E, S]) Redecide(ctx context.Context, r *replica.Replica, conflict replica.Conflict) (core.AppendResult, error) {
	stored, err := decodePayload[storedCommand](conflict.Command)
	if _, known := h.byName[stored.Type]; err != nil || !known || stored.Fold != h.fold.Name || len(conflict.Runs) != 1 {
		return core.AppendResult{}, core.Errorf(core.ErrInvalid, "conflict %q has no command of fold %q", conflict.ID, h.fold.Name)
	}
	if r.Store != h.store {
		return core.AppendResult{}, core.Errorf(core.ErrInvalid, "the handler was made for another store than the replica's")
	}
	run := conflict.Runs[0]
	var metadata []byte
	if len(run.Events) > 0 {
		metadata = run.Events[0].Metadata
	}
	return h.run(ctx, run.Stream, stored, metadata, func(runs []core.Run, _ core.Head) (core.AppendResult, error) {
		return r.Replace(ctx, conflict.ID, runs, &core.AppendOptions{Note: conflict.Note, Command: conflict.Command})
	})
}

func (h *Handler[E, S]) run(ctx context.Context, stream string, command storedCommand, metadata []byte,
	commit func([]core.Run, core.Head) (core.AppendResult, error),
) (result core.AppendResult, err error) {
	r, err := h.borrow(stream)
	if err != nil {
		return result, err
	}
	defer h.giveBack(stream)
	err = r.inTurn(ctx, func() error {
		defer r.feed.Finish(ctx)
		for {
			events, err := h.decide(ctx, r, command)
			if err != nil {
				return err
			}
			for i := range events {
				events[i].Metadata = metadata
			}
			result, err = commit([]core.Run{{Stream: stream, Expected: core.AtHead(r.head), Events: events}}, r.head)
			if !errors.Is(err, core.ErrConflict) {
				return err
			}
			if err := r.feed.Lost(ctx); err != nil {
				return err
			}
		}
	})
	return result, err
}

func (h *Handler[E, S]) decide(ctx context.Context, r *runner[S], command storedCommand) ([]core.NewEvent, error) {
	if err := r.catchUp(ctx); err != nil {
		return nil, err
	}
	if err := r.saveIfDue(ctx); err != nil {
		return nil, err
	}
	state, _, err := r.copyOf("")
	if err != nil {
		return nil, err
	}
	values, err := h.byName[command.Type].decide(state, command.Data)
	if err != nil {
		return nil, err
	}
	return h.fold.Events.Encode(values...)
}

func (h *Handler[E, S]) borrow(stream string) (*runner[S], error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.streams[stream] == nil {
		r, err := newRunner(h.store, h.reducer, fold.Spec{Name: h.fold.Name, Version: h.fold.Version, Stream: stream, Snapshot: true})
		if err != nil {
			return nil, err
		}
		h.streams[stream] = &handledStream[S]{runner: r}
	}
	delete(h.idle, stream)
	h.streams[stream].users++
	return h.streams[stream].runner, nil
}

func (h *Handler[E, S]) giveBack(stream string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.streams[stream].users--; h.streams[stream].users > 0 {
		return
	}
	for random := range h.idle {
		if len(h.idle) < idleStreams {
			break
		}
		delete(h.idle, random)
		delete(h.streams, random)
	}
	h.idle[stream] = struct{}{}
}
