package core

import (
	"encoding/binary"
	"slices"
	"strings"
)

// OutboxState sums up a replica's outbox.
type OutboxState struct {
	_ struct{} `cbor:",toarray"`
	// First is the sequence number of the oldest batch, and Next the one that a new batch gets.
	First, Next uint64
	// Batches counts those that are queued, and Accepted and Rejected all that have ever left.
	Batches, Accepted, Rejected uint64
}

// Queued is a batch in the outbox.
type Queued struct {
	Sequence uint64
	Batch
}

// cutBytes bounds a batch that core itself cuts from a history, unless it is one larger event.
// A batch is sent whole, and many proxies refuse a request of 1 MB.
const cutBytes = 256 << 10

// outboxEntry is the stored form of a Queued. Its events are kept by stream, for reads.
type outboxEntry struct {
	_             struct{} `cbor:",toarray"`
	ID            string
	Attempt       uint64
	Shape         []RunShape
	Note, Command []byte
}

// OutboxState returns the sums of the outbox, which are zero unless the store is a replica.
func (v *View) OutboxState() (state OutboxState, err error) {
	_, err = v.Decode(outboxStateKey, &state)
	return state, err
}

func (tx *Tx) appendToOutbox(batch *Batch) (AppendResult, error) {
	if batch.author != "" {
		return AppendResult{}, Errorf(ErrInvalid, "on a replica, the server names the author")
	}
	for i, run := range batch.Runs {
		if run.Expected.kind == expectVersion && run.Expected != NoStream {
			err := Errorf(ErrInvalid, "a replica cannot expect version %d of stream %q, since another device may write "+
				"that version first: expect the head that a load or an append returned", run.Expected.head.Version, run.Stream)
			err.Run = i
			return AppendResult{}, err.in(run.Stream)
		}
	}
	receipt, err := tx.earlierReceipt(batch)
	switch {
	case err != nil:
		return AppendResult{}, err
	case receipt.Attempt == 0 || receipt.Verdict == VerdictDiscarded:
		return tx.queue(batch, receipt.Attempt+1, false)
	case receipt.Digest != batch.Digest():
		return AppendResult{}, batch.errIDReused()
	}
	heads := make([]Head, len(receipt.Heads))
	for i, head := range receipt.Heads {
		heads[i] = Head{head[0], head[1]}
	}
	result := newResult(batch.ID, heads, 0)
	result.Pending, result.Duplicate = receipt.Verdict != VerdictAccepted, true
	return result, nil
}

func (tx *Tx) earlierReceipt(batch *Batch) (receipt Receipt, err error) {
	if !batch.fresh {
		_, err = tx.Decode(receiptKeys+batch.ID, &receipt)
	}
	return receipt, err
}

// Requeue puts a batch that is not in the outbox at its end, as a new attempt, or under a new id if
// it has none. Its events keep their times. Its exact expectations move to the heads that the
// replica shows now, so the caller must know that the batch is right on top of those.
func (tx *Tx) Requeue(batch Batch) (AppendResult, error) {
	if batch.keepTimes = true; batch.ID == "" {
		batch.ID, batch.fresh = NewID(tx.store.random), true
	}
	receipt, err := tx.earlierReceipt(&batch)
	if err == nil {
		err = batch.Check()
	}
	if err != nil {
		return AppendResult{}, err
	}
	return tx.queue(&batch, receipt.Attempt+1, true)
}

func (tx *Tx) queue(batch *Batch, attempt uint64, rebase bool) (AppendResult, error) {
	state, err := tx.OutboxState()
	if err != nil {
		return AppendResult{}, err
	}
	streams, err := tx.streamsFor(batch.streams())
	if err != nil {
		return AppendResult{}, err
	}
	sums := make(map[*stagedStream]pendingSum, len(streams))
	for _, stream := range streams {
		if sums[stream], err = tx.pendingSum(stream.ID); err != nil {
			return AppendResult{}, err
		}
	}
	headOf := func(stream *stagedStream) Head { return stream.Head.then(sums[stream].Head) }
	shape := batch.Shape()
	if rebase {
		batch = rebased(batch, shape, streams, headOf)
	}
	plan, err := tx.plan(batch, streams, headOf)
	if err != nil {
		return AppendResult{}, err
	}
	result := newResult(batch.ID, plan.heads, 0)
	if result.Pending = len(plan.events) > 0; !result.Pending {
		return result, nil
	}

	receipt := Receipt{Attempt: attempt, Sequence: state.Next, Digest: batch.Digest(), Heads: make([][2]uint64, len(shape))}
	events := plan.events
	for i, run := range shape {
		receipt.Heads[i] = [2]uint64{plan.heads[i].Version, plan.heads[i].Hash}
		if run.Events > 0 {
			sums[streams[i]] = tx.putPendingRun(run.Stream, sums[streams[i]], state.Next, i, events[:run.Events])
			events = events[run.Events:]
		}
	}
	tx.Encode(outboxKeys+KeyNumber(state.Next), &outboxEntry{
		ID: batch.ID, Attempt: attempt, Shape: shape, Note: batch.Note, Command: batch.Command,
	})
	tx.Encode(receiptKeys+batch.ID, &receipt)
	state.Next++
	state.Batches++
	tx.Encode(outboxStateKey, &state)
	return result, nil
}

// rebased returns the batch, and changes its shape, so that the first run of each stream expects
// the current head if it was exact. Later runs of that stream then need no check of their own.
func rebased(batch *Batch, shape []RunShape, streams []*stagedStream, headOf func(*stagedStream) Head) *Batch {
	moved := *batch
	moved.Runs = slices.Clone(batch.Runs)
	written := map[*stagedStream]bool{}
	exact := map[*stagedStream]bool{}
	for i, run := range batch.Runs {
		exact[streams[i]] = exact[streams[i]] || run.Expected.Exact()
	}
	for i, stream := range streams {
		if run := &moved.Runs[i]; exact[stream] {
			if run.Expected = Any; !written[stream] {
				run.Expected = AtHead(headOf(stream))
			}
			shape[i].Expected = run.Expected.String()
		}
		written[stream] = true
	}
	return &moved
}

func sequenceOf(outboxKey string) uint64 {
	return binary.BigEndian.Uint64(bytesOf(strings.TrimPrefix(outboxKey, outboxKeys)))
}

func outboxFrom(sequence uint64) Range {
	return Range{outboxKeys + KeyNumber(sequence), Prefixed(outboxKeys).To}
}

// Outbox returns the oldest batches: at most count, of size bytes together, or else one larger one.
func (v *View) Outbox(count, size int) ([]Queued, error) {
	state, err := v.OutboxState()
	if err != nil || state.Batches == 0 {
		return nil, err
	}
	records, err := v.ScanRecords(outboxFrom(state.First), false, int(min(uint64(count), state.Batches)))
	var batches []Queued
	// Events are fetched for a few batches at a time, since any of them may be large.
	for step := 1; len(records) > 0 && size > 0 && err == nil; step = min(2*step, 32) {
		var loaded []Queued
		loaded, err = v.loadQueued(records[:min(step, len(records))])
		records = records[len(loaded):]
		for i := 0; i < len(loaded) && size > 0; i++ {
			used, _ := loaded[i].check()
			if size -= used; size >= 0 || len(batches) == 0 {
				batches = append(batches, loaded[i])
			}
		}
	}
	return batches, err
}

// loadQueued joins outbox records with their events.
func (v *View) loadQueued(records []Record) ([]Queued, error) {
	entries := make([]outboxEntry, len(records))
	var keys []string
	for i, record := range records {
		if err := record.Decode(&entries[i]); err != nil {
			return nil, err
		}
		keys = entries[i].appendRunKeys(keys, sequenceOf(record.Key))
	}
	values, err := v.Records(keys)
	if err != nil {
		return nil, err
	}
	var events []NewEvent
	for i, value := range values {
		if events, err = (pendingRun{keys[i], value}).appendEvents(events); err != nil {
			return nil, err
		}
	}
	batches := make([]Queued, len(records))
	for i, entry := range entries {
		batch := Batch{ID: entry.ID, Attempt: entry.Attempt, Note: entry.Note, Command: entry.Command}
		if batch.Runs, events, err = Fill(entry.Shape, events); err != nil {
			return nil, Errorf(ErrCorrupt, "batch %q of the outbox is damaged: %v", entry.ID, err)
		}
		batches[i] = Queued{sequenceOf(records[i].Key), batch}
	}
	return batches, nil
}

func (e *outboxEntry) appendRunKeys(keys []string, sequence uint64) []string {
	for i, run := range e.Shape {
		if run.Events > 0 {
			keys = append(keys, pendingRunKey(run.Stream, sequence, i))
		}
	}
	return keys
}
