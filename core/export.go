package core

import (
	"context"
	"io"

	"github.com/ferrylog/ferrylog/chunk"
)

// ExportOptions say what to export. The zero value is all confirmed events, in the order of $all.
type ExportOptions struct {
	// Streams, if not empty, exports exactly these, stream by stream.
	Streams []string
	// From is the first version to export, and needs exactly one of Streams.
	From uint64
	// Path exports the streams that it covers. It does not go with Streams.
	Path string
	// Within, if not nil, leaves out the streams that it does not cover. It is for grants.
	Within Scope
	// ByStream goes stream by stream, in order of ids. That makes a smaller chunk, and it reads the
	// store's second copy of the events, but an import then has another order in $all.
	ByStream bool
	// OnProgress, if set, is called after each page.
	OnProgress func(Progress)
}

// Progress says how far an export or an import has come.
type Progress struct {
	Events uint64
	// Bytes is how much of the chunk has been written or read.
	Bytes int64
	// Fraction is an estimate between 0 and 1, or 0 where none can be made.
	Fraction float64
}

// ExportStream writes one stream, from a version on, as a sealed chunk.
func (s *Store) ExportStream(ctx context.Context, out io.Writer, stream string, from uint64) error {
	return s.Export(ctx, out, &ExportOptions{Streams: []string{stream}, From: from})
}

// Export writes confirmed events and erasure marks as a sealed chunk, in bounded memory. It shows
// the moment at which it began, and ends with ErrInterrupted if an erasure or a reset comes in
// between. After any error the chunk has no seal, so that readers take it for truncated.
// The same events always give the same bytes.
func (s *Store) Export(ctx context.Context, out io.Writer, options *ExportOptions) error {
	e := exporter{store: s, options: orZero(options), out: out}
	ranges, err := e.check()
	if err != nil {
		return err
	}
	e.sections.Writer = chunk.NewWriter(&e, chunk.Header{})
	switch {
	case len(e.options.Streams) > 0:
		err = e.named(ctx)
	case e.options.ByStream:
		err = e.byStream(ctx, ranges)
	default:
		err = e.inOrder(ctx, ranges)
	}
	if err == nil {
		err = e.sections.Close()
	}
	if err != nil {
		return AsError(err)
	}
	e.report(1)
	return nil
}

// sectionWriter writes rows, and a heading wherever the stream changes.
type sectionWriter struct {
	*chunk.Writer
	// stream is a copy, since a row's own id may be overwritten by then.
	stream []byte
}

func (w *sectionWriter) start(stream string, mark chunk.Mark) error {
	w.stream = append(w.stream[:0], stream...)
	return w.Heading(chunk.Heading{Stream: w.stream, Mark: mark})
}

func (w *sectionWriter) event(row *Row) error {
	if row.Stream != string(w.stream) {
		if err := w.start(row.Stream, chunk.Mark{}); err != nil {
			return err
		}
	}
	return w.Block(row.Body)
}

type exporter struct {
	store    *Store
	options  ExportOptions
	out      io.Writer
	moment   moment
	sections sectionWriter
	progress Progress
}

func (e *exporter) check() ([]Range, error) {
	o := &e.options
	if o.From > 1 && len(o.Streams) != 1 {
		return nil, Errorf(ErrInvalid, "an export from a version needs exactly one stream")
	}
	for _, stream := range o.Streams {
		if _, err := (Filter{Stream: stream, Path: o.Path}).ranges(); err != nil {
			return nil, err
		}
		if stream == "" {
			return nil, CheckStreamID(stream)
		}
	}
	return Filter{Path: o.Path, Within: o.Within}.ranges()
}

// Write counts the bytes on their way out.
func (e *exporter) Write(data []byte) (int, error) {
	e.progress.Bytes += int64(len(data))
	return e.out.Write(data)
}

func (e *exporter) report(fraction float64) {
	if e.progress.Fraction = fraction; e.options.OnProgress != nil {
		e.options.OnProgress(e.progress)
	}
}

func (e *exporter) write(rows []Row) error {
	for i := range rows {
		if rows[i].isErasure() {
			continue
		}
		if err := e.sections.event(&rows[i]); err != nil {
			return err
		}
		e.progress.Events++
	}
	return nil
}

func (e *exporter) inOrder(ctx context.Context, ranges []Range) error {
	// An erasure comes later in $all than the events that it left, but its mark must precede them.
	for stream, err := range e.store.erasedStreams(ctx, &e.moment, ranges) {
		if err == nil {
			err = e.sections.start(stream.ID, stream.Mark)
		}
		if err != nil {
			return err
		}
	}
	positions := Window{Low: 1, High: e.moment.Last, Bytes: pageBytes}
	if positions.empty() {
		return nil
	}
	type page struct {
		fetched
		covered uint64
		err     error
	}
	take, stop := fetchAhead(func(spent page) (next page, more bool) {
		positions.Spare, positions.Scratch = spent.rows, spent.scratch.Emptied()
		next.fetched, next.err = viewAt(ctx, e.store, &e.moment, func(v *View) (f fetched, err error) {
			f, next.covered, err = v.fetchAll(ranges, positions)
			return f, err
		})
		next.scratch = positions.Scratch
		positions.advancePast(next.covered)
		return next, next.err == nil && !positions.empty()
	})
	defer stop()
	pages := opener{scratch: new(Scratch)}
	for covered := uint64(0); covered < e.moment.Last; {
		next := take()
		if covered = next.covered; next.err != nil {
			return next.err
		}
		for !next.empty() {
			rows, err := pages.take(&next.fetched)
			if err == nil {
				err = e.write(rows)
			}
			if err != nil {
				return err
			}
		}
		e.report(float64(covered) / float64(e.moment.Last))
	}
	return nil
}

func (e *exporter) named(ctx context.Context) error {
	seen := map[string]bool{}
	var ids []string
	for _, id := range e.options.Streams {
		if !seen[id] && (e.options.Within == nil || e.options.Within.Covers(id)) {
			seen[id], ids = true, append(ids, id)
		}
	}
	return e.streams(ctx, ids)
}

func (e *exporter) byStream(ctx context.Context, ranges []Range) error {
	var ids []string
	for stream, err := range e.store.streamsAt(ctx, &e.moment, ranges, "", false) {
		if ids = append(ids, stream.Stream); err == nil && len(ids) == pageEntries {
			ids, err = ids[:0], e.streams(ctx, ids)
		}
		if err != nil {
			return err
		}
	}
	return e.streams(ctx, ids)
}

// streamPart is some of one stream's rows. The first part of a stream has its mark.
type streamPart struct {
	stream string
	mark   chunk.Mark
	rows   []Row
}

// streams writes whole streams, and reads as many of them in one view as make up a page.
func (e *exporter) streams(ctx context.Context, ids []string) error {
	for from := uint64(0); len(ids) > 0; {
		var left []string
		var next uint64
		parts, err := viewAt(ctx, e.store, &e.moment, func(v *View) (parts []streamPart, err error) {
			left, next = ids, from
			for size := 0; len(left) > 0 && size < pageBytes && err == nil; {
				var part streamPart
				part, next, err = e.part(v, left[0], next)
				if parts = append(parts, part); next == 0 {
					left = left[1:]
				}
				size += rowBytes(part.rows)
			}
			return parts, err
		})
		for i := 0; i < len(parts) && err == nil; i++ {
			if part := parts[i]; part.mark != (chunk.Mark{}) {
				err = e.sections.start(part.stream, part.mark)
			}
			if err == nil {
				err = e.write(parts[i].rows)
			}
		}
		if err != nil {
			return err
		}
		ids, from = left, next
		e.report(0)
	}
	return nil
}

// part reads a page of a stream from a version, where 0 is its start. It returns the version to go
// on from, or 0 at the end.
func (e *exporter) part(v *View, id string, from uint64) (part streamPart, next uint64, err error) {
	stream, err := v.streamState(id)
	if err == nil {
		err = v.rewind(&stream, e.moment.Last)
	}
	if part.stream = id; from == 0 {
		part.mark, from = stream.Mark, max(e.options.From, stream.Mark.Through+1)
	}
	if err != nil || from > stream.Head.Version {
		return part, 0, err
	}
	part.rows, err = v.streamRows(id, Window{Low: from, High: stream.Head.Version, Bytes: pageBytes})
	if next = from + uint64(len(part.rows)); next > stream.Head.Version {
		next = 0
	}
	return part, next, err
}

func rowBytes(rows []Row) (size int) {
	for i := range rows {
		size += len(rows[i].Body)
	}
	return size
}
