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
	o := orZero(options)
	versions := Window{Low: max(o.From, 1), High: chunk.MaxNumber}
	if o.Backward {
		versions = Window{Low: 1, High: chunk.MaxNumber, Backward: true}
		if o.From > 0 {
			versions.High = o.From
		}
	}
	start := reading{window: versions, limit: o.Limit, ranges: []Range{onlyStream(stream)}, stream: stream, pending: true}
	return s.read(ctx, start, CheckStreamID(stream))
}

// ReadAll lazily yields events in the order of their commits. On a replica, pending events follow
// confirmed ones. It ends with ErrInterrupted if a replica's log is reset meanwhile.
func (s *Store) ReadAll(ctx context.Context, options *ReadAllOptions) iter.Seq2[Event, error] {
	o := orZero(options)
	positions := Window{Low: min(o.After, chunk.MaxNumber) + 1, High: chunk.MaxNumber, Backward: o.Backward}
	if o.Before > 0 {
		positions.High = o.Before - 1
	}
	ranges, err := o.ranges()
	return s.read(ctx, reading{window: positions, limit: o.Limit, ranges: ranges, types: o.Types, pending: o.Before == 0}, err)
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

func (s *Store) read(ctx context.Context, start reading, err error) iter.Seq2[Event, error] {
	if start.limit < 0 {
		err = Errorf(ErrInvalid, "the limit is negative")
	}
	start.window.Bytes = firstPageBytes
	if start.limit > 0 && len(start.types) == 0 {
		start.window.Bytes = min(start.limit, firstPageBytes/256) * 256
	}
	return func(yield func(Event, error) bool) {
		r, err := start, err
		decode := decoder{types: r.types}
		var event Event
		take, stop := func() readPage { return s.nextPage(ctx, r) }, func() {}
		defer func() { stop() }()
		for ahead := false; err == nil && !r.done; {
			page := take()
			rows := page.rows
			r, err = page.next, page.err
			if !ahead && page.more() && r.window.Bytes == pageBytes && start.limit == 0 {
				take, stop = s.pagesAfter(ctx, page)
				ahead = true
			}
			decode.expect(rows)
			for i := 0; i < len(rows) && err == nil; i++ {
				var picked bool
				if picked, err = decode.decode(&rows[i], &event); !picked {
					continue
				}
				if start.limit > 0 {
					r.limit--
				}
				if !yield(event, nil) || start.limit > 0 && r.limit == 0 {
					return
				}
			}
		}
		if err != nil {
			yield(Event{}, err)
		}
	}
}

// readPage is some rows, and where their read stands after them.
type readPage struct {
	rows []Row
	next reading
	err  error
}

func (p *readPage) more() bool { return p.err == nil && !p.next.done }

func (s *Store) pagesAfter(ctx context.Context, page readPage) (take func() readPage, stop func()) {
	return fetchAhead(func() (readPage, bool) {
		page = s.nextPage(ctx, page.next)
		return page, page.more()
	})
}

func (s *Store) nextPage(ctx context.Context, from reading) (page readPage) {
	page.rows, page.err = viewOf(ctx, s, func(v *View) ([]Row, error) {
		page.next = from
		return page.next.page(v)
	})
	return page
}

func (r *reading) page(v *View) ([]Row, error) {
	state := v.State()
	if r.started && state.Resets != r.resets {
		return nil, errReset()
	}
	stored, err := r.storedWindow(v)
	if err != nil {
		return nil, err
	}
	r.pending = r.pending && state.Replica
	asked := r.window
	if !r.started && (!r.pending || asked.Backward) {
		// Without an end of its own, a read could chase writers for ever.
		r.window.High = stored.High
	}
	r.started, r.resets = true, state.Resets

	var rows []Row
	if r.pending && asked.Backward {
		if rows, err = r.pendingRows(v, asked); err != nil {
			return nil, err
		}
	}
	if !stored.empty() {
		confirmed, covered, err := r.confirmedRows(v, stored)
		if err != nil {
			return nil, err
		}
		rows = appendRows(rows, confirmed)
		stored.advancePast(covered)
		r.window.advancePast(covered)
		r.window.grow()
	}
	if r.done = stored.empty(); r.done && r.pending {
		pending, err := r.pendingRows(v, asked)
		return appendRows(rows, pending), err
	}
	return rows, nil
}

func appendRows(rows, more []Row) []Row {
	if len(rows) == 0 {
		return more
	}
	return append(rows[:len(rows):len(rows)], more...)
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

func (r *reading) confirmedRows(v *View, window Window) (rows []Row, covered uint64, err error) {
	if r.stream == "" {
		return v.AllRows(r.ranges, window)
	}
	if rows, err = v.streamRows(r.stream, window); err != nil {
		return nil, 0, err
	}
	return rows, rows[len(rows)-1].Version, nil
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

// Load returns a stream's events and its head, both of one moment. Pass the head to AtHead.
func (s *Store) Load(ctx context.Context, stream string) (events []Event, head Head, err error) {
	err = s.View(ctx, func(v *View) (err error) {
		events, head, err = v.Load(stream, 1)
		return err
	})
	return events, head, err
}

// Load returns a stream's events from a version on, pending ones included, and its head.
func (v *View) Load(stream string, from uint64) ([]Event, Head, error) {
	info, err := v.Stream(stream)
	if err != nil {
		return nil, Head{}, err
	}
	versions := Window{Low: max(from, info.First), High: info.Head.Version - info.Pending, Bytes: pageBytes}
	var events []Event
	var decode decoder
	for !versions.empty() {
		rows, err := v.streamRows(stream, versions)
		if err == nil {
			events, err = decode.appendEvents(events, rows)
		}
		if err != nil {
			return nil, Head{}, err
		}
		versions.advancePast(rows[len(rows)-1].Version)
	}
	if info.Pending > 0 {
		versions.High = info.Head.Version
		rows, err := v.pendingRows(pendingQuery{stream: stream, versions: versions})
		if err == nil {
			events, err = decode.appendEvents(events, rows)
		}
		if err != nil {
			return nil, Head{}, err
		}
	}
	return events, info.Head, nil
}
