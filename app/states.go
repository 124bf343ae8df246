package app

import (
	"iter"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/fold"
)

type keySet = map[string]struct{}

// states is what a fold has computed: by stream if it is keyed, and otherwise under "".
type states[S any] struct {
	*reducer[S]
	keyed     bool
	confirmed map[string]S
	// pending has the keys with pending events, where nil is a key that those have dropped.
	pending map[string]*S
	unsaved keySet
	// watching has a set for each watcher, of the keys that changed since it last looked.
	watching map[*core.Watcher]keySet
}

func (s *states[S]) get(key string) (state S, found bool) {
	if pending, overlaid := s.pending[key]; !overlaid {
		state, found = s.confirmed[key]
	} else if found = pending != nil; found {
		state = *pending
	}
	if !found && !s.keyed {
		return s.initial(), true
	}
	return state, found
}

func (s *states[S]) all() iter.Seq2[string, S] {
	return func(yield func(string, S) bool) {
		for key, state := range s.confirmed {
			if _, overlaid := s.pending[key]; !overlaid && !yield(key, state) {
				return
			}
		}
		for key, state := range s.pending {
			if state != nil && !yield(key, *state) {
				return
			}
		}
	}
}

func (s *states[S]) touch(key string) {
	for _, changed := range s.watching {
		changed[key] = struct{}{}
	}
}

func (s *states[S]) restart(saved []fold.Entry) (err error) {
	for key := range s.confirmed {
		s.touch(key)
	}
	s.confirmed, s.unsaved = make(map[string]S, len(saved)), keySet{}
	for _, entry := range saved {
		if s.confirmed[entry.Key], err = decodePayload[S](entry.State); err != nil {
			return err
		}
		s.touch(entry.Key)
	}
	return nil
}

func (s *states[S]) apply(step *fold.Step) error {
	if step.Rebase {
		for key := range s.pending {
			s.touch(key)
		}
		s.pending = map[string]*S{}
	}
	for i := range step.Events {
		if err := s.confirm(&step.Events[i]); err != nil {
			return err
		}
	}
	for i := range step.Pending {
		if err := s.overlay(&step.Pending[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *states[S]) keyOf(event *core.Event) string {
	if s.keyed {
		return event.Stream
	}
	return ""
}

func (s *states[S]) next(state S, found bool, event *core.Event) (_ S, kept bool, err error) {
	if !found {
		state = s.initial()
	}
	s.touch(s.keyOf(event))
	state, err = s.reduce(state, event)
	return state, err == nil && (!s.keyed || s.gone == nil || !s.gone(state)), err
}

func (s *states[S]) confirm(event *core.Event) error {
	key := s.keyOf(event)
	state, found := s.confirmed[key]
	state, kept, err := s.next(state, found, event)
	if s.unsaved[key] = struct{}{}; kept {
		s.confirmed[key] = state
	} else {
		delete(s.confirmed, key)
	}
	return err
}

func (s *states[S]) overlay(event *core.Event) (err error) {
	key := s.keyOf(event)
	state, found := s.get(key)
	if _, overlaid := s.pending[key]; found && !overlaid {
		// The reducer may change what it is given.
		if state, err = clone(state); err != nil {
			return err
		}
	}
	state, kept, err := s.next(state, found, event)
	if s.pending[key] = nil; kept {
		s.pending[key] = &state
	}
	return err
}

func (s *states[S]) entries(keys iter.Seq[string]) (entries []fold.Entry, err error) {
	for key := range keys {
		entry := fold.Entry{Key: key}
		if state, found := s.confirmed[key]; found {
			if entry.State, err = encode(state); err != nil {
				return nil, err
			}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
