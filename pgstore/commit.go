package pgstore

import (
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/ferrylog/ferrylog/core"
)

// writes gathers the statements of one round trip.
type writes struct {
	*backend
	batch *pgx.Batch
}

func (w *writes) add(statement string, arguments ...any) {
	w.batch.Queue(w.sql(statement), arguments...)
}

func parameter(n int) string { return "$" + strconv.Itoa(n) }

// numberColumns holds a bigint array for each column. A hash keeps its bits, and may turn negative.
type numberColumns [][]int64

func newNumberColumns(count, rows int) numberColumns {
	all, n := make([]int64, count*rows), make(numberColumns, count)
	for i := range n {
		n[i] = all[i*rows : (i+1)*rows]
	}
	return n
}

func (n numberColumns) set(row int, values ...uint64) {
	for i, value := range values {
		n[i][row] = int64(value)
	}
}

// insertBytes bounds the bodies of one INSERT. A larger commit takes a round trip for each.
const insertBytes = 2 << 20

// commit sends the writes and the COMMIT, as a rule in one round trip.
func (tx *transaction) commit(commit *core.Commit) error {
	if commit.Shadow != 0 || commit.Replica {
		return core.Errorf(core.ErrInvalid, "a store in PostgreSQL cannot be a replica")
	}
	previous, _, err := commit.Check(tx)
	if err != nil {
		return err
	}
	w := writes{tx.backend, &pgx.Batch{}}
	if commit.Clear {
		w.add(`TRUNCATE {schema}.log, {schema}.streams, {schema}.records`)
	}
	erases := w.eraseEvents(previous, commit.Streams)
	for rows := commit.Rows; len(rows) > 0; {
		count := 0
		for size := 0; count < len(rows) && size < insertBytes; count++ {
			size += len(rows[count].Body)
		}
		if err := w.insertRows(rows[:count]); err != nil {
			return err
		}
		if rows = rows[count:]; len(rows) > 0 {
			if err := tx.conn.SendBatch(tx.ctx, w.batch).Close(); err != nil {
				return storeError(err)
			}
			w.batch = &pgx.Batch{}
		}
	}
	w.putStreams(commit.Streams)
	for _, keys := range commit.PurgedRecords {
		w.purgeRecords(keys)
	}
	w.putRecords(commit.Records)
	next := tx.store.after(commit, erases)
	w.add(`UPDATE {schema}.store SET (`+storeColumns+`) = ($1, $2, $3, $4, $5, $6, $7, $8) WHERE singleton`, next.values()...)
	w.add(`COMMIT`)
	switch err := tx.conn.SendBatch(tx.ctx, w.batch).Close(); {
	case err == nil:
		tx.store = next
		tx.hints.announce()
		return nil
	case rolledBack(err):
		return storeError(err)
	default:
		return core.Errorf(core.ErrOutcomeUnknown, "PostgreSQL did not answer the commit, which may have landed: %v", err)
	}
}

// eraseEvents deletes the events that risen marks cover, and says whether there are such marks.
func (w *writes) eraseEvents(before, after []core.StreamState) (erases bool) {
	for i := range after {
		if from, through := before[i].Mark.Through, after[i].Mark.Through; through > from {
			erases = true
			if before[i].Head.Version > from {
				w.add(`DELETE FROM {schema}.log WHERE stream = $1 AND version > 0 AND version <= $2`, after[i].ID, through)
			}
		}
	}
	return erases
}
