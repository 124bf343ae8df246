package core

import (
	"slices"
	"sort"
)

// pendingStream is a stream that has pending events.
type pendingStream struct {
	confirmed StreamState
	sum       pendingSum
}

func (v *View) pendingStreamsIn(ranges []Range) ([]pendingStream, error) {
	var streams []pendingStream
	var ids []string
	for _, bounds := range spelledOut(ranges) {
		for record, err := range v.EachRecord(bounds.under(pendingKeys), false) {
			var sum pendingSum
			if err == nil {
				sum, err = decodePendingSum(record)
			}
			if err != nil {
				return nil, err
			}
			streams, ids = append(streams, pendingStream{sum: sum}), append(ids, record.Key[len(pendingKeys):])
		}
	}
	states, err := v.Streams(ids)
	for i := range states {
		streams[i].confirmed = states[i]
	}
	return streams, err
}

func (v *View) pendingStreams(ranges []Range) ([]StreamInfo, error) {
	streams, err := v.pendingStreamsIn(ranges)
	infos := make([]StreamInfo, len(streams))
	for i, stream := range streams {
		infos[i] = stream.confirmed.info(stream.sum.Head)
	}
	return infos, err
}

func (v *View) pendingStream(id string) (stream pendingStream, err error) {
	if stream.sum, err = v.pendingSum(id); err == nil && stream.sum.Head.Version > 0 {
		stream.confirmed, err = v.streamState(id)
	}
	return stream, err
}

// numbering hands out the versions that a stream's pending events have now, from either end.
type numbering struct {
	stream   string
	next     uint64
	backward bool
}

func (s *pendingStream) numbering(backward bool) *numbering {
	n := &numbering{s.confirmed.ID, s.confirmed.Head.Version + 1, backward}
	if backward {
		n.next += s.sum.Head.Version - 1
	}
	return n
}

func (n *numbering) appendRows(rows []Row, run pendingRun) ([]Row, error) {
	bodies, err := run.bodies()
	if n.backward {
		slices.Reverse(bodies)
	}
	for _, body := range bodies {
		rows = append(rows, Row{Stream: n.stream, Version: n.next, Body: body})
		if n.next++; n.backward {
			n.next -= 2
		}
	}
	return rows, err
}

// pendingQuery picks pending events: by version if stream is set, and otherwise in outbox order.
type pendingQuery struct {
	stream   string
	versions Window

	ranges   []Range
	backward bool
	// from is the lowest sequence number. It needs backward.
	from uint64

	// limit is how many rows are enough, or 0 for all.
	limit int
}

func (q *pendingQuery) enough(rows []Row) bool { return q.limit > 0 && len(rows) >= q.limit }

// pendingRows reads by stream or by batch, whichever keeps the work to the rows that are wanted.
func (v *View) pendingRows(query pendingQuery) ([]Row, error) {
	switch {
	case query.stream != "":
		return v.pendingRowsOfStream(query)
	case query.ranges == nil || query.from > 0:
		return v.pendingRowsByBatch(query)
	}
	return v.pendingRowsInRanges(query)
}

func (v *View) pendingRowsOfStream(query pendingQuery) (rows []Row, err error) {
	stream, err := v.pendingStream(query.stream)
	if err != nil || stream.sum.Head.Version == 0 {
		return nil, err
	}
	want := query.versions
	numbers := stream.numbering(want.Backward)
	for record, err := range v.EachRecord(pendingRunsFrom(query.stream, stream.sum.First), want.Backward) {
		start := len(rows)
		if err == nil {
			rows, err = numbers.appendRows(rows, pendingRun{record.Key, record.Value})
		}
		if err != nil {
			return nil, err
		}
		rows = rows[:start+len(slices.DeleteFunc(rows[start:], func(row Row) bool { return row.Version < want.Low || row.Version > want.High }))]
		if query.enough(rows) || want.Backward && numbers.next < want.Low || !want.Backward && numbers.next > want.High {
			break
		}
	}
	return rows, nil
}

func (v *View) pendingRowsInRanges(query pendingQuery) (rows []Row, err error) {
	streams, err := v.pendingStreamsIn(query.ranges)
	if err != nil {
		return nil, err
	}
	type numberedRun struct {
		pendingRun
		numbers *numbering
	}
	var runs []numberedRun
	for _, stream := range streams {
		numbers, count := stream.numbering(query.backward), 0
		for record, err := range v.EachRecord(pendingRunsFrom(stream.confirmed.ID, stream.sum.First), query.backward) {
			if err != nil {
				return nil, err
			}
			runs = append(runs, numberedRun{pendingRun{record.Key, record.Value}, numbers})
			if count++; count == query.limit {
				break
			}
		}
	}
	sort.Slice(runs, func(a, b int) bool { return runs[a].order() < runs[b].order() })
	if query.backward {
		slices.Reverse(runs)
	}
	for i := 0; i < len(runs) && err == nil && !query.enough(rows); i++ {
		rows, err = runs[i].numbers.appendRows(rows, runs[i].pendingRun)
	}
	return rows, err
}

func (v *View) pendingRowsByBatch(query pendingQuery) (rows []Row, err error) {
	state, err := v.OutboxState()
	if err != nil || state.Batches == 0 {
		return nil, err
	}
	numberings := map[string]*numbering{}
	for record, err := range v.EachRecord(outboxFrom(max(state.First, query.from)), query.backward) {
		var entry outboxEntry
		if err == nil {
			err = record.Decode(&entry)
		}
		if err != nil {
			return nil, err
		}
		keys := slices.DeleteFunc(entry.appendRunKeys(nil, sequenceOf(record.Key)), func(key string) bool {
			return !InRanges(query.ranges, pendingRun{key: key}.stream())
		})
		if query.backward {
			slices.Reverse(keys)
		}
		values, err := v.Records(keys)
		for i := 0; i < len(keys) && err == nil; i++ {
			run := pendingRun{keys[i], values[i]}
			if numberings[run.stream()] == nil {
				var stream pendingStream
				if stream, err = v.pendingStream(run.stream()); err != nil {
					break
				}
				numberings[run.stream()] = stream.numbering(query.backward)
			}
			rows, err = numberings[run.stream()].appendRows(rows, run)
		}
		if err != nil || query.enough(rows) {
			return rows, err
		}
	}
	return rows, nil
}

// Pending returns, in order, the pending events of the batches with sequence numbers from the
// given one on. With an earlier OutboxState.Next, those are the events that were queued since.
func (v *View) Pending(filter Filter, from uint64) ([]Event, error) {
	ranges, err := filter.ranges()
	if err != nil || !v.State().Replica {
		return nil, err
	}
	rows, err := v.pendingRows(pendingQuery{ranges: ranges, from: from, backward: from > 0})
	if err != nil {
		return nil, err
	}
	if from > 0 {
		slices.Reverse(rows)
	}
	return eventsOf(rows, filter.Types)
}
