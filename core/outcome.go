package core

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/ferrylog/ferrylog/chunk"
)

// An outcome is big-endian 64-bit numbers: the batch's digest and its last position, then for each
// run a hash of the stream id and the head. It holds no content, so it can outlive an erasure.
// A batch without events has the position that it was checked at, so that a backup can date it.
const (
	outcomeHeaderBytes = 16
	outcomeRunBytes    = 24
)

type outcome []byte

func (o outcome) number(offset int) uint64 { return binary.BigEndian.Uint64(o[offset:]) }

func outcomeKey(author, id string) string { return outcomeKeys + author + "\x00" + id }

func rejectionKey(author, id string, attempt uint64) string {
	return rejectionKeys + author + "\x00" + id + "\x00" + KeyNumber(attempt)
}

// appendRecordKeys adds the keys that deciding the batch will read.
func (b *Batch) appendRecordKeys(keys []string) []string {
	if !b.fresh {
		keys = append(keys, outcomeKey(b.author, b.ID))
	}
	if b.Attempt > 0 {
		keys = append(keys, rejectionKey(b.author, b.ID, b.Attempt))
	}
	return keys
}

func (tx *Tx) putOutcome(batch *Batch, result AppendResult) {
	value := make([]byte, 0, outcomeHeaderBytes+len(result.Heads)*outcomeRunBytes)
	add := func(n uint64) { value = binary.BigEndian.AppendUint64(value, n) }
	add(batch.Digest())
	add(tx.staged.Last)
	for i, head := range result.Heads {
		add(xxhash.Sum64String(batch.Runs[i].Stream))
		add(head.Version)
		add(head.Hash)
	}
	tx.Put(outcomeKey(batch.author, batch.ID), value)
}

func (v *View) outcomes(keys []string) ([][]byte, error) {
	values, err := v.Records(keys)
	for i, value := range values {
		runs := len(value) - outcomeHeaderBytes
		if value != nil && (runs < outcomeRunBytes || runs%outcomeRunBytes != 0) {
			return nil, Errorf(ErrCorrupt, "record %q is not an outcome", keys[i])
		}
	}
	return values, err
}

// outcomeOf returns the result of the earlier append with the batch's id, if there was one.
func (v *View) outcomeOf(batch *Batch) (result AppendResult, found bool, err error) {
	values, err := v.outcomes([]string{outcomeKey(batch.author, batch.ID)})
	if err != nil || values[0] == nil {
		return result, false, err
	}
	first := outcome(values[0])
	if first.number(0) != batch.Digest() {
		return result, true, batch.errIDReused()
	}
	var heads []Head
	for at := outcomeHeaderBytes; at < len(first); at += outcomeRunBytes {
		heads = append(heads, Head{first.number(at + 8), first.number(at + 16)})
	}
	result = newResult(batch.ID, heads, first.number(8))
	if result.Duplicate = true; batch.eventCount() == 0 {
		result.Position = 0
	}
	return result, true, nil
}

// AppendRef names an append by its author and id, and by one of the streams that it wrote to.
type AppendRef struct{ Author, ID, Stream string }

// Acceptance is what a store remembers of an append that was given an id.
type Acceptance struct {
	Accepted bool
	Position uint64
	Digest   uint64
}

// Acceptances looks up appends. One that did not write to its AppendRef's Stream, where that is
// set, counts as unknown.
func (v *View) Acceptances(appends []AppendRef) ([]Acceptance, error) {
	keys := make([]string, len(appends))
	for i, ref := range appends {
		keys[i] = outcomeKey(ref.Author, ref.ID)
	}
	values, err := v.outcomes(keys)
	if err != nil {
		return nil, err
	}
	found := make([]Acceptance, len(appends))
	for i, value := range values {
		stream := appends[i].Stream
		for at := outcomeHeaderBytes; at < len(value); at += outcomeRunBytes {
			if o := outcome(value); stream == "" || o.number(at) == xxhash.Sum64String(stream) {
				found[i] = Acceptance{true, o.number(8), o.number(0)}
				break
			}
		}
	}
	return found, nil
}

// Proposal is a replica's batch, as a server puts it to its store.
type Proposal struct {
	Batch
	// Refusal is the server's own reason to reject the batch, such as a missing grant. It does not
	// undo an earlier acceptance.
	Refusal *Error
}

// Decide accepts or rejects a replica's batches in order, and returns nil for each one accepted.
// It records an acceptance for the id and a rejection for the attempt, with the events, so that
// asking again always gives the same answer. If it returns an error, any of them may be decided.
func (s *Store) Decide(ctx context.Context, author string, proposals []Proposal) ([]*Error, error) {
	rejections := make([]*Error, len(proposals))
	refusals := make([]*Error, len(proposals))
	w := &write{}
	if err := checkName("author", author, chunk.MaxLabel); err != nil || len(proposals) == 0 {
		return rejections, err
	}
	for i := range proposals {
		batch := proposals[i].Batch
		if err := checkName("append id", batch.ID, chunk.MaxLabel); err != nil {
			return nil, err
		}
		batch.author, batch.now, batch.keepTimes = author, toMillis(s.now()), true
		size, err := batch.check()
		if refusals[i] = proposals[i].Refusal; err != nil {
			refusals[i], batch.Runs = AsError(err), nil
		}
		w.batches = append(w.batches, &batch)
		w.bytes += size
	}
	w.stage = func(tx *Tx) (err error) {
		if tx.staged.Replica {
			return Errorf(ErrInvalid, "a replica cannot be the server of other replicas")
		}
		for i, batch := range w.batches {
			if rejections[i], err = tx.decide(batch, refusals[i]); err != nil {
				return err
			}
		}
		return nil
	}
	return rejections, s.await(ctx, s.enqueue(w))
}

func (tx *Tx) decide(batch *Batch, refusal *Error) (rejection *Error, err error) {
	if _, found, err := tx.outcomeOf(batch); found || err != nil {
		return asRejection(err)
	}
	key := rejectionKey(batch.author, batch.ID, batch.Attempt)
	if found, err := tx.Decode(key, &rejection); found || err != nil {
		if err == nil && refusal != nil && refusal.Code == rejection.Code {
			// The record lacks the message, and the first response may never have arrived.
			return refusal, nil
		}
		return rejection, err
	}
	if rejection = refusal; rejection == nil {
		_, err := tx.append(batch)
		if rejection, err = asRejection(err); rejection == nil {
			return nil, err
		}
	}
	// A validator's message may quote the events, and this record outlives their erasure.
	kept := *rejection
	if refusal != nil {
		kept.Message = "the server refused this attempt before"
	}
	tx.Encode(key, kept)
	return rejection, nil
}

// asRejection tells a fault of the batch from a fault of the store.
func asRejection(err error) (*Error, error) {
	for _, code := range [...]Code{ErrConflict, ErrDeleted, ErrInvalid, ErrTooLarge} {
		if errors.Is(err, code) {
			return AsError(err), nil
		}
	}
	return nil, err
}
