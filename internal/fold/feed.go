// Package fold holds the rules of projections and command handlers that need none of the app's
// code: what to fold next, when to start over, when and how to save a checkpoint, and whose turn it
// is on a contested stream. States are bytes here. Package app and the npm package run the reducers.
package fold

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// Spec names a fold and what it reads. Folds with the same Spec share a checkpoint.
type Spec struct {
	Name    string
	Version uint32
	// Stream or Path picks the events, and neither picks all of them.
	Stream, Path string
	// Keyed folds have a state for each stream, and others have one, under the key "".
	Keyed bool
	// Snapshot says that the fold serves commands, of which there may be one for every stream.
	// It is saved only once that spares many events.
	Snapshot bool
}

// Check says whether the name and the source are valid.
func (s *Spec) Check() error {
	switch {
	case s.Name == "" || len(s.Name) > 256 || strings.Contains(s.Name, "\x00"):
		return core.Errorf(core.ErrInvalid, "a fold needs a name of 1 to 256 bytes without NUL, not %q", s.Name)
	case s.Stream != "" && s.Path != "":
		return core.Errorf(core.ErrInvalid, "fold %q takes a stream or a path, not both", s.Name)
	case s.Stream != "" || s.Snapshot:
		return core.CheckStreamID(s.Stream)
	}
	return core.CheckPath(s.Path)
}

// Entry is the encoded state of one key. Without a State, the key has none.
type Entry struct {
	Key   string
	State []byte
}

// Step is what a fold must do next, in the order of the fields.
type Step struct {
	// Restart says to forget all confirmed states, and take those in Saved, which are read-only.
	Restart bool
	Saved   []Entry
	// Rebase says to forget what was folded from pending events.
	Rebase bool
	// Events go onto the confirmed states, and Pending onto copies of those.
	Events, Pending []core.Event
	// More says that the fold is not yet up to date.
	More bool
	// Head is that of Spec.Stream, pending events included, once the fold is up to date.
	Head core.Head
}

// Feed tells one fold what to do. It is not safe for concurrent use.
type Feed struct {
	store *core.Store
	spec  Spec
	turn  turn
	place
}

// place is where a Feed stands. A View may run twice, so each run works on a copy.
type place struct {
	started, upToDate bool
	// distrust says that the stored checkpoint is to be replaced, not read.
	distrust bool
	// cursor is after the last event handed out, and state is the moment that it was read at.
	cursor core.Cursor
	state  core.State
	head   core.Head

	// outbox is the one whose pending events were handed out, and hasPending says there were any.
	outbox     core.OutboxState
	hasPending bool

	// savedAt is the position from which on the fold knows its changed keys.
	savedAt uint64
	// tidy says that older versions' checkpoints are gone.
	tidy     bool
	schedule schedule
}

// New returns a Feed whose first Step is a Restart.
func New(store *core.Store, spec Spec) (*Feed, error) {
	spec.Version = max(spec.Version, 1)
	return &Feed{store: store, spec: spec}, spec.Check()
}

func (f *Feed) filter() core.Filter { return core.Filter{Stream: f.spec.Stream, Path: f.spec.Path} }

// Watch returns a Watcher that signals when Next may have news.
func (f *Feed) Watch() *core.Watcher { return f.store.Watch(core.Scope{f.spec.Stream + f.spec.Path}) }

// Abandon says that the last Step was not folded to its end. Nothing is saved of it, and the next
// Step starts again from the checkpoint or, if that was unreadable, from the first event.
func (f *Feed) Abandon(unreadable bool) { f.place = place{distrust: f.distrust || unreadable} }

// Next returns the next Step. After an error, the Feed stands where it stood.
func (f *Feed) Next(ctx context.Context) (step Step, err error) {
	var next Feed
	err = f.viewInTurn(ctx, func(v *core.View) error {
		next, step = *f, Step{}
		return next.advance(v, &step)
	})
	if err != nil {
		return Step{}, err
	}
	*f = next
	step.More, step.Head = !f.upToDate, f.head
	return step, nil
}

func (f *Feed) advance(v *core.View, step *Step) error {
	if f.upToDate && f.state == v.State() {
		return nil
	}
	outdated, err := f.outdated(v)
	if err == nil && outdated {
		f.place = place{started: true, distrust: f.distrust, schedule: schedule{since: time.Now()}}
		step.Restart = true
		step.Saved, err = f.load(v)
	}
	if err != nil {
		return err
	}
	notices, cursor, err := v.Notices(f.filter(), f.cursor)
	if err != nil {
		return err
	}
	// Any erasure among the notices came before the fold started, and its events were never folded.
	for _, notice := range notices {
		if step.Events == nil {
			step.Events = notice.Events
		} else {
			step.Events = append(step.Events, notice.Events...)
		}
	}
	f.schedule.count(step.Events)
	f.cursor, f.state, f.upToDate = cursor, v.State(), cursor.Position == cursor.Newest
	if err := f.advancePending(v, step); err != nil || !f.upToDate || f.spec.Stream == "" {
		return err
	}
	stream, err := v.Stream(f.spec.Stream)
	f.head = stream.Head
	return err
}

// outdated says whether a reset, or an erasure that concerns the fold, has come since its last Step.
func (f *Feed) outdated(v *core.View) (bool, error) {
	now := v.State()
	if !f.started || now.Resets != f.state.Resets || now.StoreID != f.state.StoreID {
		return true, nil
	}
	cursor := f.cursor
	cursor.Position = cursor.Newest
	_, err := v.Cursor(cursor)
	for err == nil && cursor.Position < now.LastErasure {
		var notices []core.Notice
		notices, cursor, err = v.Notices(f.filter(), cursor)
		for _, notice := range notices {
			if notice.Kind == core.NoticeErasure {
				return true, nil
			}
		}
	}
	if errors.Is(err, core.ErrHistoryChanged) {
		return true, nil
	}
	return false, err
}

// advancePending hands out only the newly queued events, unless the earlier ones may have left or moved.
func (f *Feed) advancePending(v *core.View, step *Step) (err error) {
	var outbox core.OutboxState
	if f.state.Replica {
		if outbox, err = v.OutboxState(); err != nil {
			return err
		}
	}
	left := outbox.Next-outbox.Batches != f.outbox.Next-f.outbox.Batches
	if step.Rebase = step.Restart || f.hasPending && (left || len(step.Events) > 0); step.Rebase {
		f.outbox, f.hasPending = core.OutboxState{}, false
	}
	if !f.upToDate {
		return nil
	}
	if outbox.Batches > 0 && outbox.Next != f.outbox.Next {
		step.Pending, err = v.Pending(f.filter(), f.outbox.Next)
	}
	f.outbox, f.hasPending = outbox, f.hasPending || len(step.Pending) > 0
	return err
}
