package core

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/ferrylog/ferrylog/chunk"
)

// maxProblems bounds the list in a VerifyReport.
const maxProblems = 1000

// VerifyReport says what Verify read, and what it found wrong.
type VerifyReport struct {
	Streams uint64 `json:"streams"`
	Events  uint64 `json:"events"`
	Records uint64 `json:"records"`
	// Problems has the first thousand, each with its stream where that is known.
	Problems []*Error `json:"problems"`
}

// Verify reads the whole store, and checks $all, the streams and their heads against each other.
// If it finds damage, it returns ErrCorrupt with the report. Writers may run meanwhile, but an
// erasure ends it with ErrInterrupted. Its memory grows with the number of streams.
func (s *Store) Verify(ctx context.Context) (VerifyReport, error) {
	v := verifier{store: s, inAll: map[string]uint64{}}
	for _, part := range []func(context.Context) error{v.all, v.streams, v.records} {
		if err := v.note(part(ctx), ""); err != nil {
			return v.report, err
		}
	}
	if problems := v.report.Problems; len(problems) > 0 {
		return v.report, s.noteDamage(Errorf(ErrCorrupt, "the store is damaged: %s", problems[0].Message).in(problems[0].Stream))
	}
	return v.report, nil
}

type verifier struct {
	store  *Store
	moment moment
	report VerifyReport
	// inAll sums, for each stream, the hashes of the rows that $all has of it.
	inAll map[string]uint64
}

// note adds damage to the report, and returns any other error.
func (v *verifier) note(err error, stream string) error {
	if !errors.Is(err, ErrCorrupt) {
		return err
	}
	if problem := *AsError(err); len(v.report.Problems) < maxProblems {
		if stream != "" {
			problem.Stream = stream
		}
		v.report.Problems = append(v.report.Problems, &problem)
	}
	return nil
}

func rowHash(row *Row) uint64 { return xxhash.Sum64(row.Body)*hashBase + row.Position }

func (v *verifier) all(ctx context.Context) error {
	positions := Window{Low: 1, High: chunk.MaxNumber, Bytes: pageBytes}
	// After damage, the read leaps ever further until it finds good rows again.
	leap, lastDamage := uint64(1), ""
	for !positions.empty() {
		var covered uint64
		rows, err := viewAt(ctx, v.store, &v.moment, func(view *View) (rows []Row, err error) {
			if positions.High = v.moment.Last; !positions.empty() {
				rows, covered, err = view.AllRows(nil, positions)
			}
			return rows, err
		})
		if errors.Is(err, ErrCorrupt) && v.moment.pinned {
			if positions.Bytes > 1 {
				positions.Bytes = 1
				continue
			}
			if err.Error() != lastDamage {
				lastDamage, leap = err.Error(), 1
				_ = v.note(err, "")
			}
			positions.Low, leap = positions.Low+leap, leap+leap/8+1
			continue
		}
		if err != nil || positions.empty() {
			return err
		}
		for i := range rows {
			if !rows[i].isErasure() {
				// The key is a copy, so that it does not pin the page that it came from.
				v.inAll[strings.Clone(rows[i].Stream)] += rowHash(&rows[i])
			}
		}
		positions.advancePast(covered)
		positions.grow()
	}
	return nil
}

func (v *verifier) streams(ctx context.Context) error {
	for ids := (Range{}); ; {
		var problems map[string]error
		var events uint64
		states, err := viewAt(ctx, v.store, &v.moment, func(view *View) ([]StreamState, error) {
			states, err := view.ScanStreams(ids, pageEntries)
			problems, events = map[string]error{}, 0
			for i := 0; i < len(states) && err == nil; i++ {
				count, problem := v.stream(view, states[i])
				if problem != nil && !errors.Is(problem, ErrCorrupt) {
					return nil, problem
				}
				if events += count; problem != nil {
					problems[states[i].ID] = problem
				}
				if events > verifyViewEvents {
					return states[:i+1], nil
				}
			}
			return states, err
		})
		if errors.Is(err, ErrCorrupt) && v.moment.pinned {
			_ = v.note(err, "")
			return v.streamsOfAll(ctx)
		}
		if err != nil {
			return err
		}
		if len(states) == 0 {
			break
		}
		v.report.Events += events
		for _, state := range states {
			_ = v.note(problems[state.ID], state.ID)
			delete(v.inAll, state.ID)
			v.report.Streams++
		}
		ids.From = keyAfter(states[len(states)-1].ID)
	}
	for _, id := range slices.Sorted(maps.Keys(v.inAll)) {
		_ = v.note(Errorf(ErrCorrupt, "stream %q is in $all, but has no head", id), id)
	}
	return nil
}

// streamsOfAll goes on where the heads cannot be listed, with the streams that $all names.
func (v *verifier) streamsOfAll(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(v.inAll)) {
		events, err := viewAt(ctx, v.store, &v.moment, func(view *View) (uint64, error) {
			state, err := view.streamState(id)
			if err != nil {
				return 0, err
			}
			return v.stream(view, state)
		})
		if err := v.note(err, id); err != nil {
			return err
		}
		v.report.Streams++
		v.report.Events += events
	}
	return nil
}

// verifyViewEvents keeps each view short, unless one stream alone is longer.
const verifyViewEvents = 20_000

func (v *verifier) stream(view *View, stream StreamState) (events uint64, err error) {
	if err := CheckStreamID(stream.ID); err != nil {
		return 0, Errorf(ErrCorrupt, "a stored stream id is damaged: %s", AsError(err).Message)
	}
	head := Head{stream.Mark.Through, stream.Mark.Hash}
	var body chunk.Body
	var sum, position uint64
	for row, err := range view.eachStreamRow(stream.ID, Window{Low: head.Version + 1, High: stream.Head.Version}) {
		if err == nil {
			err = row.parse(&body)
		}
		if err == nil && (row.Position <= position || row.Position > stream.Position) {
			err = Errorf(ErrCorrupt, "version %d of stream %q has a position out of order", row.Version, stream.ID)
		}
		if err != nil {
			return events, err
		}
		if head, position = head.next(eventHash(&body)), row.Position; position <= v.moment.Last {
			sum += rowHash(&row)
			events++
		}
	}
	if head != stream.Head {
		return events, Errorf(ErrCorrupt, "the events of stream %q do not lead to its head", stream.ID)
	}
	if sum != v.inAll[stream.ID] {
		return events, Errorf(ErrCorrupt, "$all does not have the events of stream %q; the stream itself is whole", stream.ID)
	}
	return events, nil
}

func (v *verifier) records(ctx context.Context) error {
	for keys, more := (Range{}), true; more; {
		records, err := viewOf(ctx, v.store, func(view *View) ([]Record, error) {
			if _, err := view.Cursor(); err != nil {
				return nil, err
			}
			return view.ScanRecords(keys, false, pageEntries)
		})
		if err != nil {
			return err
		}
		v.report.Records += uint64(len(records))
		if more = len(records) == pageEntries; more {
			keys.From = keyAfter(records[pageEntries-1].Key)
		}
	}
	return nil
}
