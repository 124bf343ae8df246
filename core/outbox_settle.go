package core

import (
	"maps"
	"slices"
)

// Settlement is a server's word on the batch with a sequence number: a Rejection, or else the
// position and the author that it was accepted with.
type Settlement struct {
	Sequence  uint64
	Rejection *Error
	Position  uint64
	Author    string
}

// Settle takes batches out of the outbox, and skips those that have left it already. It returns
// the rejected ones, which the caller must keep in the same transaction. Call it once at most, and
// before anything else that changes the outbox.
func (tx *Tx) Settle(settlements []Settlement) (rejected []Queued, err error) {
	keys := make([]string, len(settlements))
	for i, settlement := range settlements {
		keys[i] = outboxKeys + KeyNumber(settlement.Sequence)
	}
	state, err := tx.OutboxState()
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	values, err := tx.Records(keys)
	if err != nil {
		return nil, err
	}
	leaving := map[string]map[string]bool{}
	for i, settlement := range settlements {
		if values[i] == nil {
			continue
		}
		record := Record{keys[i], values[i]}
		var entry outboxEntry
		if err := record.Decode(&entry); err != nil {
			return nil, err
		}
		if settlement.Rejection == nil {
			state.Accepted++
			err = tx.SetAccepted(entry.ID, entry.Shape, settlement)
		} else {
			state.Rejected++
			var loaded []Queued
			if loaded, err = tx.loadQueued([]Record{record}); err == nil {
				rejected = append(rejected, loaded...)
				err = tx.SetVerdict(entry.ID, VerdictRejected, settlement.Rejection.Code)
			}
		}
		if err != nil {
			return nil, err
		}
		for _, key := range entry.appendRunKeys(nil, settlement.Sequence) {
			stream := pendingRun{key: key}.stream()
			if leaving[stream] == nil {
				leaving[stream] = map[string]bool{}
			}
			leaving[stream][key] = true
		}
		tx.Put(record.Key, nil)
		state.Batches--
	}
	streams := slices.Sorted(maps.Keys(leaving))
	for _, stream := range streams {
		if err := tx.removePendingRuns(stream, leaving[stream]); err != nil {
			return nil, err
		}
	}
	if err = tx.putOutboxState(state); err == nil && tx.staged.Shadow != 0 {
		// These batches have waited for the swap, so an earlier page may have erased their events.
		err = tx.purgeSettled(streams)
	}
	return rejected, err
}

// putOutboxState moves First past the batches that have left, so that no scan walks over them.
func (tx *Tx) putOutboxState(state OutboxState) error {
	from := state.First
	state.First = state.Next
	for record, err := range tx.EachRecord(outboxFrom(from), false) {
		if err != nil {
			return err
		}
		if staged, known := tx.records[record.Key]; !known || staged.value != nil {
			state.First = sequenceOf(record.Key)
			break
		}
	}
	tx.Encode(outboxStateKey, &state)
	return nil
}

// PurgeSettled clears the copies that the store may still hold of erased streams' batches which
// have left the outbox.
func (tx *Tx) PurgeSettled(erasures []Erasure) error {
	streams := make([]string, len(erasures))
	for i, erasure := range erasures {
		streams[i] = erasure.Stream
	}
	return tx.purgeSettled(streams)
}

func (tx *Tx) purgeSettled(streams []string) error {
	state, err := tx.OutboxState()
	if err != nil || state.Next == 0 {
		return err
	}
	tx.Purge(Range{outboxKeys, outboxKeys + KeyNumber(state.First)})
	for _, stream := range streams {
		sum, err := tx.pendingSum(stream)
		if err != nil {
			return err
		}
		if sum.Head.Version == 0 {
			sum.First = state.Next
		}
		tx.purgeAtCommit(Range{pendingRunKey(stream, 0, 0), pendingRunKey(stream, sum.First, 0)})
	}
	return nil
}
