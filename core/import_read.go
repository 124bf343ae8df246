package core

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/ferrylog/ferrylog/chunk"
)

var errChunkEnded = errors.New("the chunk has ended")

// A per-stream import commits in steps, which grow from firstStepBytes to lastStepBytes.
const (
	firstStepBytes = 1 << 20
	progressBytes  = 1 << 20
)

// importer reads a chunk in steps. A whole-chunk import has one.
type importer struct {
	options    ImportOptions
	reader     *chunk.Reader
	receivedAt uint64
	wholeLimit int64
	stepBytes  int64

	origins  map[string]*origin
	targets  map[string]*origin
	inOrder  []*origin
	section  *origin
	counts   importCounts
	trial    importCounts
	progress Progress

	// Of the current step: its items, the origins that they have, and those of them that are new.
	items    []importItem
	touched  []*origin
	unrouted []*origin
}

type importCounts struct{ imported, skipped uint64 }

// origin is one stream of the chunk.
type origin struct {
	id string
	// landed is how it stood after the last commit, and trial how it stands in the next.
	landed, trial StreamReport
	// rival is the earlier origin that was routed to the same target.
	rival *origin
	// firstItem is the index of its first item in the current step, plus one.
	firstItem int
	stream    *stagedStream
	reported  bool
}

// importItem is a block, a corrupt block (no body) or an erasure mark (version 0).
type importItem struct {
	origin  *origin
	version uint64
	hash    uint64
	body    []byte
}

func newImporter(in io.Reader, options ImportOptions) (*importer, error) {
	im := &importer{
		options: options, wholeLimit: MaxWholeChunk, stepBytes: firstStepBytes,
		origins: map[string]*origin{}, targets: map[string]*origin{},
	}
	var err error
	switch {
	case options.Atomicity != "" && options.Atomicity != WholeChunk && options.Atomicity != PerStream:
		err = Errorf(ErrInvalid, `the atomicity is "wholeChunk" or "perStream", not %q`, string(options.Atomicity))
	case options.Route != nil && options.RouteMany != nil:
		err = Errorf(ErrInvalid, "an import takes Route or RouteMany, not both")
	case options.Author != "":
		err = checkName("author", options.Author, chunk.MaxLabel)
	}
	if err == nil {
		im.reader, err = chunk.NewReader(in)
	}
	return im, err
}

func (im *importer) whole() bool { return im.options.Atomicity != PerStream }

func (im *importer) reportProgress() {
	if im.progress.Bytes = im.reader.Offset(); im.options.OnProgress != nil {
		im.options.OnProgress(im.progress)
	}
}

// readStep reads the items of the next commit. They are good whatever error stopped it.
func (im *importer) readStep(ctx context.Context) (err error) {
	end := im.reader.Offset() + im.stepBytes
	im.stepBytes = min(2*im.stepBytes, lastStepBytes)
	for err == nil && (im.whole() || im.reader.Offset() < end) {
		err = im.readItem()
		offset := im.reader.Offset()
		if im.whole() && offset > im.wholeLimit {
			return Errorf(ErrTooLarge, "a whole-chunk import takes at most %d MiB; import per stream instead", im.wholeLimit>>20)
		}
		if err == nil && offset >= im.progress.Bytes+progressBytes {
			im.reportProgress()
			err = ctx.Err()
		}
	}
	if routeErr := im.route(); routeErr != nil {
		return routeErr
	}
	return err
}

func (im *importer) readItem() error {
	kind, err := im.reader.Next()
	switch body := &im.reader.Body; {
	case err == io.EOF: //nolint:errorlint // a wrapped one is a failure of the input
		return errChunkEnded
	case err != nil:
		return err
	case kind == chunk.KindHeading:
		im.section = nil
		if mark := im.reader.Heading.Mark; mark != (chunk.Mark{}) {
			im.add(importItem{body: encodeMark(mark)})
		}
	case kind == chunk.KindCorruptBlock:
		im.add(importItem{})
	default:
		item := importItem{version: body.Version, hash: eventHash(body), body: im.reader.Encoded}
		if im.options.Author != "" {
			body.Author, body.ReceivedAt = bytesOf(im.options.Author), im.receivedAt
			item.body = body.Encode(make([]byte, 0, body.MaxEncodedSize()))
		}
		im.add(item)
		im.progress.Events++
	}
	return nil
}

func (im *importer) add(item importItem) {
	if im.section == nil {
		id := im.reader.Heading.Stream
		if im.section = im.origins[string(id)]; im.section == nil {
			im.section = &origin{id: string(id)}
			im.origins[im.section.id] = im.section
			im.unrouted = append(im.unrouted, im.section)
		}
	}
	if len(im.items) == cap(im.items) {
		im.items = slices.Grow(im.items, max(len(im.items), 2))
	}
	item.origin = im.section
	im.items = append(im.items, item)
	if im.section.firstItem == 0 {
		im.section.firstItem = len(im.items)
		im.touched = append(im.touched, im.section)
	}
}

// route finds the targets of the step's new origins. At the first that fails, it ends the step.
func (im *importer) route() error {
	unrouted := im.unrouted
	im.unrouted = nil
	targetOf, err := im.router(unrouted)
	for i, o := range unrouted {
		var target string
		if err == nil {
			target, err = targetOf(i)
		}
		if err == nil {
			err = CheckStreamID(target)
		}
		if err != nil {
			im.items = im.items[:o.firstItem-1]
			im.touched = im.touched[:slices.Index(im.touched, o)]
			if known, ok := errors.AsType[*Error](err); ok {
				return Errorf(known.Code, "stream %q of the chunk: %s", o.id, known.Message)
			}
			return Errorf(ErrInvalid, "stream %q of the chunk has no route: %w", o.id, err)
		}
		o.landed = StreamReport{Stream: target, Outcome: ImportComplete}
		if im.options.Route != nil || im.options.RouteMany != nil {
			if o.rival = im.targets[target]; o.rival == nil {
				im.targets[target] = o
			}
		}
	}
	return nil
}

func (im *importer) router(origins []*origin) (targetOf func(int) (string, error), err error) {
	switch {
	case im.options.Route != nil:
		return func(i int) (string, error) { return im.options.Route([]byte(origins[i].id)) }, nil
	case im.options.RouteMany == nil || len(origins) == 0:
		return func(i int) (string, error) { return origins[i].id, nil }, nil
	}
	ids := make([][]byte, len(origins))
	for i, o := range origins {
		ids[i] = []byte(o.id)
	}
	targets, err := im.options.RouteMany(ids)
	if err == nil && len(targets) != len(ids) {
		err = Errorf(ErrInvalid, "the route gave %d targets for %d streams", len(targets), len(ids))
	}
	return func(i int) (string, error) { return targets[i], nil }, err
}

// landed takes note that the step was committed.
func (im *importer) landed() {
	for _, o := range im.touched {
		if !o.reported {
			o.reported, im.inOrder = true, append(im.inOrder, o)
		}
		o.landed, o.firstItem, o.stream = o.trial, 0, nil
	}
	clear(im.items)
	im.counts, im.items, im.touched = im.trial, im.items[:0], im.touched[:0]
}

func (im *importer) report() ImportReport {
	report := ImportReport{
		Sealed:   im.reader != nil && im.reader.Header.Sealed,
		Imported: im.counts.imported, Skipped: im.counts.skipped,
		Streams: make([]StreamReport, len(im.inOrder)),
	}
	for i, o := range im.inOrder {
		report.Streams[i] = o.landed
	}
	return report
}
