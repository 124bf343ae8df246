package core

import (
	"context"
	"iter"

	"github.com/ferrylog/ferrylog/chunk"
)

// ReadOptions say which part of a stream to read.
type ReadOptions struct {
	// From is the first version to read, in either direction. Zero is that direction's start.
	From     uint64
	Backward bool
	// Limit is the most events to read. Zero is no limit.
	Limit int
}

// ReadAllOptions say which part of $all to read.
type ReadAllOptions struct {
	Filter
	// After and Before are positions, and are left out themselves. Zero is no bound.
	// A read with Before has no pending events.
	After, Before uint64
	Backward      bool
	// Limit is the most events to read. Zero is no limit.
	Limit int
}

// ReadStream lazily yields a stream's events. On a replica, pending events follow confirmed ones.
// It ends with ErrInterrupted if an erasure or a reset takes away what it was about to read.
func (s *Store) ReadStream(ctx context.Context, stream string, options *ReadOptions) iter.Seq2[Event, error] {
	return s.streamReader(stream, options).events(ctx)
}

// ReadAll lazily yields events in the order of their commits. On a replica, pending events follow
// confirmed ones. It ends with ErrInterrupted if a replica's log is reset meanwhile.
func (s *Store) ReadAll(ctx context.Context, options *ReadAllOptions) iter.Seq2[Event, error] {
	return s.allReader(options).events(ctx)
}

// ReadStreamRaw is ReadStream without the copies.
func (s *Store) ReadStreamRaw(ctx context.Context, stream string, options *ReadOptions) iter.Seq2[*RawEvent, error] {
	return s.streamReader(stream, options).rawEvents(ctx)
}

// ReadAllRaw is ReadAll without the copies.
func (s *Store) ReadAllRaw(ctx context.Context, options *ReadAllOptions) iter.Seq2[*RawEvent, error] {
	return s.allReader(options).rawEvents(ctx)
}

func (s *Store) streamReader(stream string, options *ReadOptions) eventReader {
	o := orZero(options)
	versions := Window{Low: max(o.From, 1), High: chunk.MaxNumber}
	if o.Backward {
		versions = Window{Low: 1, High: chunk.MaxNumber, Backward: true}
		if o.From > 0 {
			versions.High = o.From
		}
	}
	start := reading{window: versions, limit: o.Limit, ranges: []Range{onlyStream(stream)}, stream: stream, pending: true}
	return s.newReader(start, CheckStreamID(stream))
}

func (s *Store) allReader(options *ReadAllOptions) eventReader {
	o := orZero(options)
	positions := Window{Low: min(o.After, chunk.MaxNumber) + 1, High: chunk.MaxNumber, Backward: o.Backward}
	if o.Before > 0 {
		positions.High = o.Before - 1
	}
	ranges, err := o.ranges()
	return s.newReader(reading{window: positions, limit: o.Limit, ranges: ranges, types: o.Types, pending: o.Before == 0}, err)
}

// reading is where a lazy read stands between two pages.
type reading struct {
	// stream is set for a read by version, and empty for one by position.
	stream string
	ranges []Range
	types  []string
	window Window
	limit  int
	// pending says that the pending events are still to be read. They are read at the same moment
	// as the newest confirmed page, so that a confirmation can neither hide nor repeat one.
	pending       bool
	started, done bool
	resets        uint64
}

func (r *reading) page(v *View) (f fetched, err error) {
	state := v.State()
	if r.started && state.Resets != r.resets {
		return f, errReset()
	}
	stored, err := r.storedWindow(v)
	if err != nil {
		return f, err
	}
	r.pending = r.pending && state.Replica
	asked := r.window
	if !r.started && (!r.pending || asked.Backward) {
		// Without an end of its own, a read could chase writers for ever.
		r.window.High = stored.High
	}
	r.started, r.resets = true, state.Resets

	var newest []Row
	if r.pending && asked.Backward {
		if newest, err = r.pendingRows(v, asked); err != nil {
			return f, err
		}
	}
	if !stored.empty() {
		var covered uint64
		if f, covered, err = r.confirmed(v, stored); err != nil {
			return f, err
		}
		stored.advancePast(covered)
		r.window.advancePast(covered)
		r.window.grow()
	}
	// Only a first page has these, and that is never left unopened.
	f.rows = appendRows(newest, f.rows)
	if r.done = stored.empty(); r.done && r.pending {
		var pending []Row
		pending, err = r.pendingRows(v, asked)
		f.rows = appendRows(f.rows, pending)
	}
	return f, err
}

func appendRows(rows, more []Row) []Row {
	if len(rows) == 0 {
		return more
	}
	return append(rows, more...)
}

// storedWindow cuts the read's window down to what the confirmed log has.
func (r *reading) storedWindow(v *View) (Window, error) {
	stored := r.window
	if r.stream == "" {
		stored.High = min(stored.High, v.State().Last)
		return stored, nil
	}
	stream, err := v.streamState(r.stream)
	if err != nil {
		return stored, err
	}
	if first := stream.Mark.Through + 1; stored.Low < first {
		if r.started {
			return stored, Errorf(ErrInterrupted, "events of stream %q were erased during the read", r.stream).in(r.stream)
		}
		stored.Low, r.window.Low = first, first
	}
	stored.High = min(stored.High, stream.Head.Version)
	return stored, nil
}

func (r *reading) confirmed(v *View, window Window) (f fetched, covered uint64, err error) {
	if r.stream == "" {
		return v.fetchAll(r.ranges, window)
	}
	if f.rows, err = v.streamRows(r.stream, window); err != nil {
		return f, 0, err
	}
	return f, f.rows[len(f.rows)-1].Version, nil
}

func (r *reading) pendingRows(v *View, asked Window) ([]Row, error) {
	r.pending = false
	query := pendingQuery{ranges: r.ranges, backward: asked.Backward}
	if len(r.types) == 0 {
		query.limit = max(r.limit, 0)
	}
	if r.stream != "" {
		query.stream, query.versions = r.stream, asked
	}
	return v.pendingRows(query)
}

func errReset() error {
	return Errorf(ErrInterrupted, "the replica's log was replaced during the read")
}
