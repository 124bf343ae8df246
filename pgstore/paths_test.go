package pgstore

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ferrylog/ferrylog/core"
)

func TestReadingAPathTouchesOnlyItsRows(t *testing.T) {
	s := newSubject(t)
	const deep = "big/1/2/3/4/5/6/7"
	paths := []string{"small", "big/small", "big/1/2/small", "big/1/2/3/4/small", "big/1/2/3/4/other/6/small"}
	for round := range 5 {
		for _, path := range paths {
			s.add(path, "own")
			s.add(fmt.Sprint(path, "/", round), "below")
			s.add(path+"er/1", "beside")
		}
		s.add(deep, slices.Repeat([]string{"bulk"}, 1000)...)
	}
	backend := need(openBackend(s.ctx, database.URL(), &Options{Schema: s.schema}))(t)
	defer backend.Close()
	// The statistics will say that nearly all rows have the same keys.
	for _, statistics := range []string{`SELECT`, `ANALYZE log`} {
		s.exec(statistics)
		for _, path := range paths {
			for _, backward := range []bool{false, true} {
				ok(t, backend.View(s.ctx, func(snapshot core.Snapshot) error {
					before := rowsTouched(t, snapshot)
					ranges := []core.Range{{From: path, To: path + "\x01"}, core.Prefixed(path + "/")}
					rows, _, err := snapshot.AllRows(ranges, core.Window{Low: 1, High: snapshot.State().Last, Backward: backward, Bytes: 1 << 20})
					if touched := rowsTouched(t, snapshot) - before; len(rows) != 10 || touched < 10 || touched > 30 {
						t.Errorf("%s gave %d rows, and touched %d", path, len(rows), touched)
					}
					return err
				}))
			}
		}
	}
}

// rowsTouched is PostgreSQL's own count of the log's index entries and rows that were scanned.
func rowsTouched(t *testing.T, snapshot core.Snapshot) (count uint64) {
	tx := snapshot.(*transaction)
	ok(t, tx.query(func(c columns) error {
		count = c.number(0)
		return nil
	}, `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
		WHERE relnamespace = $1::text::regnamespace AND relname LIKE 'log%'`, tx.schema))
	return count
}
