package core

import (
	"io"
	"slices"
	"strings"

	"github.com/ferrylog/ferrylog/chunk"
)

// restoreReader cuts a backup into steps, and remembers nothing of its streams between them.
type restoreReader struct {
	chunk *chunk.Reader
	ended bool
	// position is that of the section's next block, or 0 if it may have none.
	position     uint64
	last, events uint64
	// records is the start of a record that goes on in a later section.
	records []byte
}

// restoreStep is the part of a backup that one commit takes.
type restoreStep struct {
	rows []Row
	// facts has an entry for each row.
	facts   []rowFacts
	records []Record
	// ids and marks describe the step's streams, and index finds one by its id.
	ids   []string
	marks []chunk.Mark
	index map[string]int
}

type rowFacts struct {
	stream int
	hash   uint64
}

func (r *restoreReader) next() (*restoreStep, error) {
	step := &restoreStep{index: map[string]int{}}
	for end := r.chunk.Offset() + lastStepBytes/2; r.chunk.Offset() < end && !r.ended; {
		kind, err := r.chunk.Next()
		switch {
		case err == io.EOF && len(r.records) > 0: //nolint:errorlint // a wrapped one is a failure of the input
			err = r.refuse(ErrMalformed, "its last record is not whole")
		case err == io.EOF: //nolint:errorlint // as above
			r.ended, err = true, nil
		case kind == chunk.KindHeading:
			err = r.heading(step)
		case kind == chunk.KindBlock:
			body := &r.chunk.Body
			err = r.row(step, Row{Position: r.position, Version: body.Version, Body: r.chunk.Encoded}, eventHash(body))
			r.position++
			r.events++
		case kind == chunk.KindCorruptBlock:
			err = r.refuse(ErrCorrupt, "a block fails its checksum")
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(step.records, func(a, b Record) int { return strings.Compare(a.Key, b.Key) })
	step.records = slices.CompactFunc(step.records, func(a, b Record) bool { return a.Key == b.Key })
	return step, nil
}

func (r *restoreReader) refuse(code Code, why string) error {
	err := Errorf(code, "the backup is damaged before byte %d: %s", r.chunk.Offset(), why)
	err.Offset = r.chunk.Offset()
	return err
}

func (r *restoreReader) heading(step *restoreStep) error {
	heading := &r.chunk.Heading
	r.position = 0
	switch {
	case heading.Position == 0:
		r.records = append(r.records, heading.Extra...)
		for record, rest, whole := cutRecord(r.records); whole; record, rest, whole = cutRecord(rest) {
			step.records, r.records = append(step.records, record), rest
		}
	case len(heading.Extra) == 0:
		r.position = heading.Position
	case len(heading.Extra) == markBytes:
		return r.row(step, Row{Position: heading.Position, Body: heading.Extra}, 0)
	default:
		return r.refuse(ErrMalformed, "an erasure cannot be read")
	}
	return nil
}

func (r *restoreReader) row(step *restoreStep, row Row, hash uint64) error {
	if row.Position <= r.last {
		return r.refuse(ErrMalformed, "a position is missing or out of order")
	}
	heading := &r.chunk.Heading
	stream, known := step.index[string(heading.Stream)]
	if !known {
		id := string(heading.Stream)
		if err := CheckStreamID(id); err != nil {
			return r.refuse(ErrMalformed, AsError(err).Message)
		}
		stream = len(step.ids)
		step.index[id], step.ids, step.marks = stream, append(step.ids, id), append(step.marks, heading.Mark)
	}
	row.Stream, r.last = step.ids[stream], row.Position
	step.rows, step.facts = append(step.rows, row), append(step.facts, rowFacts{stream, hash})
	return nil
}

// commit carries each stream's head on from where the earlier steps left it. The backend refuses
// versions that do not follow.
func (s *restoreStep) commit(snapshot Snapshot) (*Commit, error) {
	stored, err := snapshot.Streams(s.ids)
	if err != nil {
		return nil, err
	}
	commit := &Commit{Counters: snapshot.State().Counters, Rows: s.rows, Streams: slices.Clone(stored), Records: s.records}
	for i, mark := range s.marks {
		if stream := &commit.Streams[i]; stream.Position == 0 {
			stream.Mark, stream.Head = mark, Head{mark.Through, mark.Hash}
		}
	}
	for i := range s.rows {
		row, stream := &s.rows[i], &commit.Streams[s.facts[i].stream]
		stream.Position, commit.Last = row.Position, row.Position
		if row.isErasure() {
			commit.LastErasure = row.Position
		} else {
			stream.Head = stream.Head.next(s.facts[i].hash)
		}
	}
	return commit, nil
}
