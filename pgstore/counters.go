package pgstore

import "github.com/ferrylog/ferrylog/core"

const storeColumns = `format, id, revision, last_position, last_erasure, resets, gapless_after, checksum`

// storeRow is the row of the table store.
type storeRow struct {
	core.State
	// gaplessAfter is a position above which every position has a row, so that a gap there is damage.
	gaplessAfter uint64
}

func (s *storeRow) checksum() uint64 {
	return checksum(s.StoreID, nil, s.Revision, s.Last, s.LastErasure, s.Resets, s.gaplessAfter)
}

func (s *storeRow) values() []any {
	return []any{format, s.StoreID, s.Revision, s.Last, s.LastErasure, s.Resets, s.gaplessAfter, int64(s.checksum())}
}

func (s *storeRow) scan(c columns) error {
	if err := checkFormat(uint32(c.number(0))); err != nil {
		return err
	}
	s.StoreID, s.Revision, s.gaplessAfter = string(c[1]), c.number(2), c.number(6)
	s.Counters = core.Counters{Last: c.number(3), LastErasure: c.number(4), Resets: c.number(5)}
	if s.checksum() != c.number(7) {
		return core.Errorf(core.ErrCorrupt, "the row of the table store fails its checksum")
	}
	return nil
}

// after returns the row as a commit leaves it.
func (s *storeRow) after(commit *core.Commit, erases bool) storeRow {
	next := *s
	next.Revision, next.Counters = s.Revision+1, commit.Counters
	if commit.StoreID != "" {
		next.StoreID = commit.StoreID
	}
	if erases || s.Last+uint64(len(commit.Rows)) != commit.Last {
		next.gaplessAfter = commit.Last
	}
	return next
}
