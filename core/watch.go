package core

import (
	"context"
	"sync"
)

// Watcher signals that a store may have changed. It is only a hint: read to find out.
type Watcher struct {
	// C gets a value after each change, unless it holds one already, and when the store closes.
	C <-chan struct{}

	signal chan struct{}
	paths  Scope
	from   *watchers
}

// anyCommit stands in for a path, which it cannot be.
const anyCommit = "\x00"

// Watch returns a Watcher for the confirmed and pending events in a scope or, with a nil scope, for
// every commit. Start it before the read that it guards, and Stop it when done.
func (s *Store) Watch(scope Scope) *Watcher {
	if scope == nil {
		scope = Scope{anyCommit}
	}
	w := &Watcher{signal: make(chan struct{}, 1), paths: scope, from: &s.watchers}
	w.C = w.signal
	s.watchers.mutex.Lock()
	defer s.watchers.mutex.Unlock()
	if s.watchers.byPath == nil {
		s.watchers.byPath = map[string]map[*Watcher]struct{}{}
	}
	for _, path := range scope {
		if s.watchers.byPath[path] == nil {
			s.watchers.byPath[path] = map[*Watcher]struct{}{}
		}
		s.watchers.byPath[path][w] = struct{}{}
	}
	return w
}

// Wait returns after a signal, or with ErrCanceled when ctx ends.
func (w *Watcher) Wait(ctx context.Context) error {
	select {
	case <-w.C:
		return nil
	case <-ctx.Done():
		return AsError(ctx.Err())
	}
}

// Stop releases the Watcher.
func (w *Watcher) Stop() {
	w.from.mutex.Lock()
	defer w.from.mutex.Unlock()
	for _, path := range w.paths {
		if delete(w.from.byPath[path], w); len(w.from.byPath[path]) == 0 {
			delete(w.from.byPath, path)
		}
	}
}

type watchers struct {
	mutex  sync.Mutex
	byPath map[string]map[*Watcher]struct{}

	// Hints about other writers are followed up by one goroutine at a time, which owns seen.
	following, hinted bool
	seen              State
}

func wake(set map[*Watcher]struct{}) {
	for w := range set {
		select {
		case w.signal <- struct{}{}:
		default:
		}
	}
}

func (ws *watchers) wakeAll() {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	for _, set := range ws.byPath {
		wake(set)
	}
}

func (ws *watchers) wakeFor(tx *Tx) {
	switch commit := &tx.staged; {
	case commit.Shadow&ShadowSwap != 0:
		ws.wakeAll()
	case len(commit.Rows)+len(commit.Records) > 0:
		ws.wakeStreams(func(visit func(string)) {
			for _, stream := range tx.changed {
				visit(stream.ID)
			}
			for _, stream := range tx.touched {
				visit(stream)
			}
		})
	}
}

func (ws *watchers) wakeStreams(streams func(visit func(string))) {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	if len(ws.byPath) == 0 {
		return
	}
	wake(ws.byPath[anyCommit])
	woken := map[string]bool{}
	streams(func(stream string) {
		for path := range coveringPaths(stream) {
			if set := ws.byPath[path]; set != nil && !woken[path] {
				woken[path] = true
				wake(set)
			}
		}
	})
}

func (s *Store) hintOfOtherWriter() {
	ws := &s.watchers
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	ws.hinted = len(ws.byPath) > 0
	if ws.hinted && !ws.following {
		ws.following = true
		go func() {
			for ws.takeHint() {
				s.wakeForOtherWriter()
			}
		}()
	}
}

func (ws *watchers) takeHint() bool {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	ws.following, ws.hinted = ws.hinted, false
	return ws.following
}

// wakeForOtherWriter reads what is new, so that only the watchers that it concerns need to read.
func (s *Store) wakeForOtherWriter() {
	seen := s.watchers.seen
	var rows []Row
	var complete bool
	state, err := viewOf(context.Background(), s, func(v *View) (state State, err error) {
		state = v.State()
		rows, complete = nil, state.Last == seen.Last
		if state.Last > seen.Last && seen.Revision > 0 && !state.Replica {
			var covered uint64
			rows, covered, err = v.AllRows(nil, Window{Low: seen.Last + 1, High: state.Last, Bytes: pageBytes})
			complete = covered == state.Last
		}
		return state, err
	})
	s.watchers.seen = state
	switch {
	case err == nil && state == seen:
	case err != nil || !complete || state.Replica:
		s.watchers.wakeAll()
	default:
		s.watchers.wakeStreams(func(visit func(string)) {
			for i := range rows {
				visit(rows[i].Stream)
			}
		})
	}
}
