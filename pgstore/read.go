package pgstore

import (
	"cmp"
	"math"
	"slices"

	"github.com/ferrylog/ferrylog/core"
)

// A LIMIT counts rows, and a page is bounded in bytes. So the limit is a guess from the rows that
// were read last, and large rows come at first with only their sizes, in case the guess is far off.
const (
	usualBodyBytes = 200
	smallRowBytes  = 8 << 10
	maxPageRows    = 8192
)

// rowQuery selects rowColumns. Its statement takes the window as $1 and $2, the limit as $3 and the
// size of a small row as $4, and then the arguments.
type rowQuery struct {
	statement string
	arguments []any
	// order is where an envelope has the number that the window is about.
	order int
	// dense says that nearly every number of the window has a row.
	dense bool
}

// readPage returns the rows at the window's near end, and whether they are all that it has.
func (tx *transaction) readPage(query rowQuery, window core.Window) (rows []core.Row, all bool, err error) {
	run := func(take func(*fetched) error, limit, smallBytes int) error {
		var f fetched
		bounds := []any{min(window.Low, math.MaxInt64), min(window.High, math.MaxInt64), limit, smallBytes}
		return tx.query(func(c columns) error {
			if f = (fetched{c[0], c[1], c[2]}); len(f.envelope) < atTexts {
				return core.Errorf(core.ErrCorrupt, "a row of the log from %d to %d has no envelope", window.Low, window.High)
			}
			return take(&f)
		}, query.statement, append(bounds, query.arguments...)...)
	}
	var decoder rowDecoder
	keep := func(f *fetched) error {
		row, err := decoder.decode(f)
		rows = append(rows, row)
		return err
	}
	limit := min(window.Bytes/int(cmp.Or(tx.bodyBytes.Load(), usualBodyBytes))+1, maxPageRows)
	if query.dense {
		rows = slices.Grow(window.Spare[:0], int(min(uint64(limit), window.High-window.Low+1)))
	}
	var seen, size, deferred int
	err = run(func(f *fetched) error {
		switch seen++; {
		case size > window.Bytes:
		case deferred == 0 && f.whole():
			err := keep(f)
			size += len(rows[len(rows)-1].Body)
			return err
		default:
			if deferred++; deferred == 1 {
				*nearEnd(&window) = f.number(query.order)
			}
			size += len(f.envelope) + f.contentSize()
		}
		return nil
	}, limit, smallRowBytes)
	if err == nil && deferred > 0 {
		err = run(keep, deferred, math.MaxInt32)
	}
	if err != nil || len(rows) == 0 {
		return nil, true, err
	}
	tx.bodyBytes.Store(int64(min(size/len(rows), smallRowBytes)))
	rows = withinBytes(rows, window.Bytes)
	return rows, seen < limit && seen == len(rows), nil
}

// withinBytes ends the rows after the one that takes their size past the bound.
func withinBytes(rows []core.Row, bound int) []core.Row {
	for i := range rows {
		if bound -= len(rows[i].Body); bound < 0 {
			return rows[:i+1]
		}
	}
	return rows
}

func nearEnd(window *core.Window) *uint64 {
	if window.Backward {
		return &window.High
	}
	return &window.Low
}

func (tx *transaction) StreamRows(stream string, versions core.Window) ([]core.Row, error) {
	rows, _, err := tx.readPage(rowQuery{
		`SELECT ` + rowColumns + ` FROM {schema}.log WHERE stream = $5 AND version > 0 AND version BETWEEN $1 AND $2
		ORDER BY version` + direction(versions.Backward) + ` LIMIT $3`,
		[]any{stream}, atVersion, true,
	}, versions)
	return rows, err
}

func (tx *transaction) AllRows(streams []core.Range, positions core.Window) (rows []core.Row, covered uint64, err error) {
	if covered = positions.High; positions.Backward {
		covered = positions.Low
	}
	if streams != nil && len(streams) == 0 {
		return nil, covered, nil
	}
	source, arguments := `{schema}.log WHERE position BETWEEN $1 AND $2`, []any(nil)
	if streams != nil {
		source, arguments = rowsInRanges(streams, positions.Backward)
	}
	rows, all, err := tx.readPage(rowQuery{
		`SELECT ` + rowColumns + ` FROM ` + source + ` ORDER BY position` + direction(positions.Backward) + ` LIMIT $3`,
		arguments, atPosition, streams == nil,
	}, positions)
	if err != nil {
		return nil, 0, err
	}
	if !all {
		covered = rows[len(rows)-1].Position
	}
	if streams == nil {
		near := *nearEnd(&positions)
		if err := tx.checkGapless(rows, min(near, covered), max(near, covered)); err != nil {
			return nil, 0, err
		}
	}
	return rows, covered, nil
}

// checkGapless notices a row that was deleted by hand, where no erasure can account for it.
func (tx *transaction) checkGapless(rows []core.Row, low, high uint64) error {
	low, high = max(low, tx.store.gaplessAfter+1), min(high, tx.store.Last)
	var found uint64
	for i := range rows {
		if low <= rows[i].Position && rows[i].Position <= high {
			found++
		}
	}
	if low <= high && found != high-low+1 {
		return core.Errorf(core.ErrCorrupt, "the log lacks %d of its rows between positions %d and %d", high-low+1-found, low, high)
	}
	return nil
}
