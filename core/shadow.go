package core

import "github.com/ferrylog/ferrylog/chunk"

// UseShadow turns the transaction to the shadow log, in which a replica builds its confirmed log
// anew while the old one stays readable. With restart, the shadow log is emptied first.
// Call it before anything that reads or changes streams.
func (tx *Tx) UseShadow(restart bool) error {
	shadow, err := (&View{tx.base}).ShadowView()
	if err != nil {
		return err
	}
	var log Log = shadow
	tx.staged.Shadow = ShadowWrite
	if restart {
		log = emptyLog{tx.base.State()}
		tx.staged.Shadow |= ShadowStart
	}
	tx.Snapshot, tx.staged.Counters = withLog{log, txRecords{tx}}, log.State().Counters
	clear(tx.streams)
	return nil
}

// SwapLog, after UseShadow, puts the shadow log in place of the main one. Subscribers get a reset,
// old cursors are refused, and derived records are purged.
func (tx *Tx) SwapLog() {
	tx.staged.Shadow |= ShadowSwap
	tx.staged.Resets++
	tx.Purge(Prefixed(derivedKeys))
	tx.Purge(Prefixed(tagKeys))
}

// emptyLog is a shadow log that this transaction has started.
type emptyLog struct{ state State }

func (l emptyLog) State() State { return l.state }

func (emptyLog) Streams(ids []string) ([]StreamState, error) {
	states := make([]StreamState, len(ids))
	for i, id := range ids {
		states[i].ID = id
	}
	return states, nil
}

func (emptyLog) ScanStreams(Range, int) ([]StreamState, error) { return nil, nil }
func (emptyLog) StreamRows(string, Window) ([]Row, error)      { return nil, nil }

func (emptyLog) AllRows(_ []Range, positions Window) ([]Row, uint64, error) {
	if positions.Backward {
		return nil, positions.Low, nil
	}
	return nil, positions.High, nil
}

// BecomeReplica turns a plain store into a replica, whose history then waits in the outbox, append
// by append. It does nothing to a replica.
func (tx *Tx) BecomeReplica() error {
	if tx.staged.Replica {
		return nil
	}
	old := View{tx.base}
	if err := tx.UseShadow(true); err != nil {
		return err
	}
	tx.staged.Replica = true
	tx.SwapLog()
	tx.Purge(Prefixed(outcomeKeys))
	if tx.staged.Last == 0 {
		// Nothing is replaced, so subscribers need no reset.
		tx.staged.Resets--
	}
	history := adoption{tx: tx}
	for row, err := range old.eachRow(nil, Window{Low: 1, High: old.State().Last, Bytes: pageBytes}) {
		if err == nil && !row.isErasure() {
			err = history.add(&row)
		}
		if err != nil {
			return err
		}
	}
	return history.flush()
}

// adoption gathers a plain store's events into batches.
type adoption struct {
	tx           *Tx
	batch        Batch
	previous     Row
	events, size int
}

func (a *adoption) add(row *Row) error {
	var body chunk.Body
	if err := row.parse(&body); err != nil {
		return err
	}
	// Events without ids came from a chunk, and go in batches of one stream and a modest size.
	alike := a.batch.ID == "" && len(body.AppendID) == 0 && row.Stream == a.previous.Stream && a.size+len(row.Body) <= cutBytes
	if a.events > 0 && !alike && !sameAppend(&a.previous, row) {
		if err := a.flush(); err != nil {
			return err
		}
	}
	if a.events == 0 {
		a.batch.ID = string(body.AppendID)
	}
	if a.events == 0 || row.Stream != a.previous.Stream {
		a.batch.Runs = append(a.batch.Runs, Run{Stream: row.Stream, Expected: NoStream})
	}
	run := &a.batch.Runs[len(a.batch.Runs)-1]
	run.Events = append(run.Events, NewEventOf(&body))
	a.previous, a.events, a.size = *row, a.events+1, a.size+len(row.Body)
	return nil
}

func (a *adoption) flush() error {
	batch := a.batch
	if *a = (adoption{tx: a.tx}); len(batch.Runs) == 0 {
		return nil
	}
	// Imports can leave one id on several appends, and only the first may keep it.
	receipt, err := a.tx.Receipt(batch.ID)
	if receipt != nil || checkName("append id", batch.ID, chunk.MaxLabel) != nil {
		batch.ID = ""
	}
	if err == nil {
		_, err = a.tx.Requeue(batch)
	}
	return err
}
