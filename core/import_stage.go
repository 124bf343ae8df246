package core

import (
	"bytes"
	"slices"
	"sort"

	"github.com/ferrylog/ferrylog/chunk"
)

// importStep decides the items of one step within one transaction.
type importStep struct {
	*importer
	tx *Tx
	// toOutbox says that accepted blocks are queued, and that heads count pending events.
	toOutbox bool
	// differs has the items that overlap the store and are not equal to what it has.
	differs map[*importItem]bool
	// accepted has each stream's blocks of this step, where an overlap may need them.
	accepted map[*origin][]*importItem
	queue    []*importItem
}

func (im *importer) stage(tx *Tx) error {
	return (&importStep{importer: im, tx: tx, toOutbox: tx.staged.Replica}).stage()
}

func (s *importStep) stage() error {
	if err := s.begin(); err != nil {
		return err
	}
	for i := range s.items {
		item := &s.items[i]
		if item.origin.trial.Outcome != ImportComplete {
			continue
		}
		if err := s.take(item); err != nil {
			return err
		}
	}
	if s.toOutbox {
		return s.enqueue()
	}
	return nil
}

func (s *importStep) begin() error {
	targets := make([]string, len(s.touched))
	for i, o := range s.touched {
		targets[i] = o.landed.Stream
	}
	streams, err := s.tx.streamsFor(targets)
	if err != nil {
		return err
	}
	for i, o := range s.touched {
		o.stream, o.trial = streams[i], o.landed
		o.trial.Version = o.stream.Head.Version
		if s.toOutbox {
			pending, err := s.tx.pendingSum(o.stream.ID)
			if err != nil {
				return err
			}
			o.trial.Version += pending.Head.Version
		}
	}
	s.trial = s.counts
	if !s.toOutbox {
		s.tx.staged.Rows = slices.Grow(s.tx.staged.Rows, len(s.items))
	}
	if s.options.SkipPresent {
		return s.compareOverlaps()
	}
	return nil
}

func (s *importStep) take(item *importItem) error {
	o := item.origin
	next := o.trial.Version + 1
	switch {
	case o.rival != nil && s.whole():
		return Errorf(ErrConflict, "streams %q and %q of the chunk are both routed to %q", o.rival.id, o.id, o.stream.ID).in(o.stream.ID)
	case o.rival != nil:
		return s.halt(item, ImportMismatch, "")
	case item.body == nil:
		return s.halt(item, ImportCorrupt, "a block fails its checksum")
	case item.version == 0:
		return s.takeMark(item)
	case item.version < next && s.options.SkipPresent:
		if s.differs[item] || s.differsFromAccepted(item) {
			return s.halt(item, ImportMismatch, "a block differs from the stored event of its version")
		}
		s.trial.skipped++
		return nil
	case o.stream.Mark.Deleted:
		return s.halt(item, ImportMismatch, "the stream was deleted here")
	case item.version != next:
		return s.halt(item, ImportMismatch, "a block does not have the next version")
	}
	if s.toOutbox {
		s.queue = append(s.queue, item)
	} else {
		if err := s.tx.checkRoom(1); err != nil {
			return err
		}
		s.tx.addEvent(o.stream, item.body, item.hash)
	}
	if s.accepted != nil {
		s.accepted[o] = append(s.accepted[o], item)
	}
	o.trial.Version++
	s.trial.imported++
	return nil
}

func (s *importStep) takeMark(item *importItem) error {
	o := item.origin
	if s.toOutbox || o.stream.Head.Version > 0 && !s.options.ApplyErasures {
		return nil
	}
	if s.options.RefuseErasures {
		return Errorf(ErrForbidden, "the chunk has an erasure in stream %q, which only an admin may import", o.stream.ID).in(o.stream.ID)
	}
	mark, err := (&Row{Body: item.body}).mark()
	if err == nil {
		err = s.tx.erase(o.stream, mark)
	}
	o.trial.Version = o.stream.Head.Version
	return err
}

// halt stops the item's stream or, for a whole chunk, the import.
func (s *importStep) halt(item *importItem, outcome ImportOutcome, why string) error {
	report := &item.origin.trial
	report.Outcome, report.Got = outcome, item.version
	if !s.whole() {
		return nil
	}
	err := Errorf(ErrAborted, "nothing was imported: in stream %q, %s (version %d was due)", report.Stream, why, report.Version+1)
	if outcome == ImportMismatch {
		err = Errorf(ErrAborted, "nothing was imported: in stream %q, %s (got version %d, and %d was due)",
			report.Stream, why, item.version, report.Version+1)
		err.Expected, err.Actual = report.Version+1, item.version
	}
	err.Reason = outcome
	return err.in(report.Stream)
}

// compareOverlaps reads, stream by stream, the stored events that the step's blocks overlap.
// Erased ones cannot be compared, and count as equal.
func (s *importStep) compareOverlaps() error {
	s.differs, s.accepted = map[*importItem]bool{}, map[*origin][]*importItem{}
	overlaps := map[*origin][]*importItem{}
	for i := range s.items {
		item := &s.items[i]
		if o := item.origin; item.version > o.stream.Mark.Through && item.version <= o.trial.Version {
			overlaps[o] = append(overlaps[o], item)
		}
	}
	origins := slices.Clone(s.touched)
	sort.Slice(origins, func(a, b int) bool { return origins[a].stream.ID < origins[b].stream.ID })
	for _, o := range origins {
		var rows []Row
		for _, item := range overlaps[o] {
			if len(rows) == 0 || item.version < rows[0].Version || item.version > rows[len(rows)-1].Version {
				var err error
				last := max(item.version, overlaps[o][len(overlaps[o])-1].version)
				if rows, err = s.storedRows(o.stream, Window{Low: item.version, High: last, Bytes: pageBytes}); err != nil {
					return err
				}
			}
			if !sameContent(item.body, rows[item.version-rows[0].Version].Body) {
				s.differs[item] = true
			}
		}
	}
	return nil
}

func (s *importStep) storedRows(stream *stagedStream, versions Window) ([]Row, error) {
	if versions.Low > stream.Head.Version {
		return s.tx.pendingRows(pendingQuery{stream: stream.ID, versions: versions})
	}
	versions.High = min(versions.High, stream.Head.Version)
	return s.tx.streamRows(stream.ID, versions)
}

func (s *importStep) differsFromAccepted(item *importItem) bool {
	accepted := s.accepted[item.origin]
	i, found := slices.BinarySearchFunc(accepted, item.version, func(other *importItem, version uint64) int {
		return int(int64(other.version - version))
	})
	return found && !sameContent(item.body, accepted[i].body)
}

// sameContent compares the fields that every writer has, but for the version.
func sameContent(first, second []byte) bool {
	var a, b chunk.Body
	return bytes.Equal(first, second) || a.Parse(first) == nil && b.Parse(second) == nil &&
		a.SchemaVersion == b.SchemaVersion && bytes.Equal(a.Type, b.Type) &&
		bytes.Equal(a.Metadata, b.Metadata) && bytes.Equal(a.Payload, b.Payload)
}

// enqueue turns the accepted blocks into batches: one for a whole chunk, so that the server too
// takes all of it or nothing, and otherwise one for each section, or piece of a long one.
func (s *importStep) enqueue() error {
	var runs []Run
	var body chunk.Body
	size := 0
	for _, item := range s.queue {
		if err := body.Parse(item.body); err != nil {
			return err
		}
		stream := item.origin.stream.ID
		if len(runs) == 0 || runs[len(runs)-1].Stream != stream || !s.whole() && size+len(item.body) > cutBytes {
			runs, size = append(runs, Run{Stream: stream, Expected: NoStream}), 0
		}
		size += len(item.body)
		run := &runs[len(runs)-1]
		run.Events = append(run.Events, NewEventOf(&body))
	}
	for len(runs) > 0 {
		count := 1
		if s.whole() {
			count = len(runs)
		}
		if _, err := s.tx.Requeue(Batch{Runs: runs[:count]}); err != nil {
			return err
		}
		runs = runs[count:]
	}
	return nil
}
