package core

import (
	"context"
	"iter"
)

// SubscribeOptions say what a subscription follows, and from where.
type SubscribeOptions struct {
	Filter
	// After resumes from the cursor of an earlier Notice. The zero value is the beginning.
	After Cursor
	// FromNow leaves out what is stored already.
	FromNow bool
}

// NoticeKind says what a Notice is about.
type NoticeKind string

// The kinds of Notice.
const (
	// NoticeEvents has the next confirmed events.
	NoticeEvents NoticeKind = "events"
	// NoticeCaughtUp comes once, when all that was stored has been delivered, and once after a reset.
	NoticeCaughtUp NoticeKind = "caughtUp"
	// NoticeErasure says that events, which may have been delivered, were erased.
	NoticeErasure NoticeKind = "erasure"
	// NoticeReset says that a replica's log was replaced. Forget what was delivered: the new log
	// follows from its beginning.
	NoticeReset NoticeKind = "reset"
)

// Notice is one step of a subscription.
type Notice struct {
	Kind    NoticeKind
	Events  []Event
	Erasure Erasure
	// Cursor resumes right after this notice.
	Cursor Cursor
}

// Subscribe yields confirmed events in order, with no gap and no repeat, and waits for more.
// It ends with an error: ErrCanceled when ctx ends, ErrClosed when the store does, and
// ErrHistoryChanged if the cursor is not of this history. A slow subscriber holds up no one.
func (s *Store) Subscribe(ctx context.Context, options *SubscribeOptions) iter.Seq2[Notice, error] {
	o := orZero(options)
	return func(yield func(Notice, error) bool) {
		ranges, err := o.ranges()
		if err == nil && o.FromNow && o.After != (Cursor{}) {
			err = Errorf(ErrInvalid, "a subscription starts from a cursor or from now, not both")
		}
		watcher := s.Watch(Scope{o.Stream + o.Path})
		defer watcher.Stop()
		f := follower{ranges: ranges, types: o.Types, cursor: o.After, fromNow: o.FromNow}
		for err == nil {
			var next follower
			var notices []Notice
			notices, err = viewOf(ctx, s, func(v *View) ([]Notice, error) {
				next = f
				return next.step(v)
			})
			if f = next; !yieldAll(yield, notices, err) {
				return
			}
			if f.atEnd {
				err = watcher.Wait(ctx)
			}
		}
		yield(Notice{}, err)
	}
}

// follower is where a subscription stands.
type follower struct {
	ranges                   []Range
	types                    []string
	cursor                   Cursor
	resets                   uint64
	fromNow                  bool
	started, caughtUp, atEnd bool
}

func (f *follower) step(v *View) (notices []Notice, err error) {
	resets := v.State().Resets
	if f.started && resets != f.resets {
		f.cursor, f.caughtUp = Cursor{}, false
		notices = append(notices, Notice{Kind: NoticeReset})
	}
	if f.fromNow && !f.started {
		if f.cursor, err = v.Cursor(); err != nil {
			return nil, err
		}
	}
	f.started, f.resets = true, resets
	if notices, f.cursor, err = v.notices(notices, f.ranges, f.types, f.cursor); err != nil {
		return nil, err
	}
	f.atEnd = f.cursor.Position == f.cursor.Newest
	if f.atEnd && !f.caughtUp {
		f.caughtUp = true
		notices = append(notices, Notice{Kind: NoticeCaughtUp, Cursor: f.cursor})
	}
	return notices, nil
}

// Notices returns one page of the events and erasures after a cursor, and the cursor after that
// page. There is more while its Position is below its Newest.
func (v *View) Notices(filter Filter, after Cursor) ([]Notice, Cursor, error) {
	ranges, err := filter.ranges()
	if err != nil {
		return nil, after, err
	}
	return v.notices(nil, ranges, filter.Types, after)
}

const noticeBytes = 256 << 10

func (v *View) notices(notices []Notice, ranges []Range, types []string, after Cursor) ([]Notice, Cursor, error) {
	cursor, err := v.Cursor(after)
	if err != nil || after.Position == cursor.Newest {
		return notices, cursor, err
	}
	rows, covered, err := v.AllRows(ranges, Window{Low: after.Position + 1, High: cursor.Newest, Bytes: noticeBytes})
	for len(rows) > 0 && err == nil {
		count := 1
		for !rows[0].isErasure() && count < len(rows) && !rows[count].isErasure() {
			count++
		}
		cursor.Position = rows[count-1].Position
		notice := Notice{Kind: NoticeEvents, Cursor: cursor}
		if rows[0].isErasure() {
			notice.Kind = NoticeErasure
			notice.Erasure, err = rows[0].erasure()
		} else {
			notice.Events, err = eventsOf(rows[:count], types)
		}
		if notice.Kind == NoticeErasure || len(notice.Events) > 0 {
			notices = append(notices, notice)
		}
		rows = rows[count:]
	}
	cursor.Position = covered
	return notices, cursor, err
}
