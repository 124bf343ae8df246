package replica

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
)

const (
	parkedKeys     = "conflict/"       // id: a parked
	parkedCountKey = "sync/conflicts"  // a parkedCount
	causeKeys      = "conflict-cause/" // stream: a cause
)

// parked is the stored form of a Conflict.
type parked struct {
	// Number orders the conflicts.
	Number        uint64
	Group, Author string
	Reason        *core.Error
	Own, ReadOnly bool
	Batch         wire.Batch
	Events        []byte
	Note, Command []byte
}

type parkedCount struct {
	// Count is how many conflicts there are, and Own how many of those this replica wrote.
	Count, Own uint64
	// Changes counts every change of the list.
	Changes uint64
}

// cause remembers a stream's latest rejection, for the batches that were queued on top of it.
type cause struct {
	Group string
	// Until is the first sequence number of a batch that was queued after the rejection.
	Until uint64
}

func readCount(v *core.View) (count parkedCount, err error) {
	_, err = v.Decode(parkedCountKey, &count)
	return count, err
}

func changeCount(tx *core.Tx, own bool, by int) (parkedCount, error) {
	count, err := readCount(&tx.View)
	count.Changes++
	if count.Count += uint64(by); own {
		count.Own += uint64(by)
	}
	tx.Encode(parkedCountKey, count)
	return count, err
}

// park stores a conflict, and returns its group. It makes up an id or a group that is empty.
func park(tx *core.Tx, conflict *Conflict) (group string, err error) {
	count, err := changeCount(tx, conflict.Own, 1)
	// No append id has a control character, so this one is taken by none.
	conflict.ID = cmp.Or(conflict.ID, "lost\t"+strconv.FormatUint(count.Changes, 10))
	conflict.Group = cmp.Or(conflict.Group, conflict.ID)
	tx.Encode(parkedKeys+conflict.ID, conflict.stored(count.Changes))
	return conflict.Group, err
}

func (c *Conflict) stored(number uint64) *parked {
	shapes, events := wire.Pack([]core.Batch{c.Batch})
	return &parked{number, c.Group, c.Author, c.Reason, c.Own, c.ReadOnly, shapes[0], events, c.Note, c.Command}
}

func (p *parked) conflict() (Conflict, error) {
	batches, err := wire.Unpack([]wire.Batch{p.Batch}, p.Events)
	if err != nil {
		return Conflict{}, core.Errorf(core.ErrCorrupt, "conflict %q is damaged: %v", p.Batch.ID, err)
	}
	batches[0].Note, batches[0].Command = p.Note, p.Command
	return Conflict{Batch: batches[0], Reason: p.Reason, Group: p.Group, Own: p.Own, ReadOnly: p.ReadOnly, Author: p.Author}, nil
}

func readParked(v *core.View) (all []*parked, err error) {
	if count, err := readCount(v); err != nil || count.Count == 0 {
		return nil, err
	}
	for record, err := range v.EachRecord(core.Prefixed(parkedKeys), false) {
		var p parked
		found := false
		if err == nil {
			// By key, a transaction sees what it has removed.
			found, err = v.Decode(record.Key, &p)
		}
		if err != nil {
			return nil, err
		}
		if found {
			all = append(all, &p)
		}
	}
	return all, nil
}

// unpark removes a conflict, and returns it.
func unpark(tx *core.Tx, id string) (Conflict, error) {
	var p parked
	found, err := tx.Decode(parkedKeys+id, &p)
	if err == nil && !found {
		err = core.Errorf(core.ErrInvalid, "there is no conflict %q; it may have been resolved already", id)
	}
	if err == nil {
		err = p.remove(tx)
	}
	if err != nil {
		return Conflict{}, err
	}
	return p.conflict()
}

func (p *parked) remove(tx *core.Tx) error {
	tx.Put(parkedKeys+p.Batch.ID, nil)
	for _, run := range p.Batch.Shape {
		var latest cause
		if _, err := tx.Decode(causeKeys+run.Stream, &latest); err != nil {
			return err
		}
		if outbox, err := tx.OutboxState(); err == nil && latest.Until > 0 && latest.Until <= outbox.First {
			tx.Put(causeKeys+run.Stream, nil)
		}
	}
	if _, err := changeCount(tx, p.Own, -1); err != nil || !p.Own {
		return err
	}
	return tx.SetVerdict(p.Batch.ID, core.VerdictDiscarded, p.Reason.Code)
}

// unparkLanded removes conflicts that are none any more, since a copy of this replica, or a late
// request to a restored server, got their batches accepted.
func unparkLanded(tx *core.Tx, landed map[string]core.Settlement) error {
	for id, acceptance := range landed {
		receipt, err := tx.Receipt(id)
		if err == nil && receipt.Verdict == core.VerdictRejected && receipt.Sequence == acceptance.Sequence {
			var conflict Conflict
			if conflict, err = unpark(tx, id); err == nil {
				err = tx.SetAccepted(id, conflict.Shape(), acceptance)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settle takes decided batches out of the outbox, and parks the rejected ones.
func settle(tx *core.Tx, settlements []core.Settlement) error {
	rejected, err := tx.Settle(settlements)
	if err != nil || len(rejected) == 0 {
		return err
	}
	reasons := map[uint64]*core.Error{}
	for _, settlement := range settlements {
		reasons[settlement.Sequence] = settlement.Rejection
	}
	outbox, err := tx.OutboxState()
	for i := 0; i < len(rejected) && err == nil; i++ {
		err = parkRejected(tx, rejected[i], reasons[rejected[i].Sequence], outbox.Next)
	}
	return err
}

func parkRejected(tx *core.Tx, batch core.Queued, reason *core.Error, nextSequence uint64) (err error) {
	conflict := &Conflict{Batch: batch.Batch, Reason: reason, Own: true}
	var earlier cause
	if _, err = tx.Decode(causeKeys+reason.Stream, &earlier); err != nil {
		return err
	}
	if reason.Code == core.ErrConflict && batch.Sequence < earlier.Until {
		conflict.Group = earlier.Group
	}
	group, err := park(tx, conflict)
	for _, run := range batch.Runs {
		if len(run.Events) > 0 && batch.Sequence+1 < nextSequence {
			tx.Encode(causeKeys+run.Stream, cause{group, nextSequence})
		}
	}
	return err
}

// eraseParked takes erased streams out of the parked copies of lost events. The server may have
// got those again under other versions, so any erasure of a stream takes all of others' events, and
// a deletion this replica's own too. A rejected batch never was in the stream, and stays.
// It must come before this transaction parks anything.
func eraseParked(tx *core.Tx, erasures []core.Erasure) error {
	if len(erasures) == 0 {
		return nil
	}
	deleted := map[string]bool{}
	for _, erasure := range erasures {
		deleted[erasure.Stream] = deleted[erasure.Stream] || erasure.Deleted
	}
	all, err := readParked(&tx.View)
	if err != nil {
		return err
	}
	if count, err := readCount(&tx.View); err != nil || count.Changes == 0 {
		return err
	}
	// Conflicts that were resolved long ago can still have copies in the store too.
	tx.Purge(core.Prefixed(parkedKeys))
	for _, p := range all {
		conflict, err := p.conflict()
		if err != nil {
			return err
		}
		runs := len(conflict.Runs)
		conflict.Runs = slices.DeleteFunc(conflict.Runs, func(run core.Run) bool {
			isDeleted, erased := deleted[run.Stream]
			return p.Reason.Code == core.ErrServerLost && len(run.Events) > 0 && (isDeleted || erased && !p.Own)
		})
		conflict.ReadOnly = conflict.ReadOnly || len(conflict.Runs) < runs
		if len(conflict.Runs) == 0 && !p.Own {
			err = p.remove(tx)
		} else {
			tx.Encode(parkedKeys+conflict.ID, conflict.stored(p.Number))
			_, err = changeCount(tx, false, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
