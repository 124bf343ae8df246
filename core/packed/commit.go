package packed

import (
	"slices"

	"github.com/ferrylog/ferrylog/core"
)

// checkedCommit is a commit with what core.Commit.Check found out.
type checkedCommit struct {
	*core.Commit
	previous    []core.StreamState
	streamOfRow []int32
}

func (s *snapshot) check(commit *core.Commit) (checked checkedCommit, err error) {
	for _, record := range commit.Records {
		if record.Key == "" || len(record.Key) > maxKeyBytes {
			return checked, core.Errorf(core.ErrInvalid, "a record's key has %d bytes, not 1 to 65,535", len(record.Key))
		}
	}
	var before core.Log = s
	switch {
	case commit.Shadow&core.ShadowStart != 0:
		before = s.withoutTail(&packedLog{Counters: s.State().Counters})
	case commit.Shadow != 0:
		before = s.Shadow()
	}
	checked.Commit = commit
	checked.previous, checked.streamOfRow, err = commit.Check(before)
	return checked, err
}

// toTail makes a small commit of plain appends and records into a tail record, if the tail has room.
func (s *snapshot) toTail(commit checkedCommit) *transition {
	before, options := s.state, &s.backend.options
	counters := s.State().Counters
	counters.Last = commit.Last
	limit := min(options.TailBytes-before.tail.bytes, max(options.TailBytes/5, options.ValueBytes))
	size := tailSize(commit.Commit, limit)
	if size > limit || before.tailNext-before.tailFirst >= uint64(options.TailCommits) ||
		counters != commit.Counters || commit.Shadow != 0 || commit.Clear || commit.StoreID != "" || len(commit.PurgedRecords) > 0 ||
		slices.ContainsFunc(commit.Rows, func(row core.Row) bool { return row.Version == 0 }) {
		return nil
	}
	next := *before
	next.revision++
	next.tailNext++
	next.rootValue = next.encode()
	record := encodeTailRecord(before.tailNext, commit.Commit, commit.streamOfRow, size)
	change := &Change{Root: before.rootValue, Puts: []Put{{RootKey, next.rootValue}, {tailKey(before.tailNext), record}}}
	return &transition{change: change, next: &next, complete: func() (err error) {
		next.tail, next.last, err = before.tail.with(before.tailNext, record)
		return err
	}}
}
