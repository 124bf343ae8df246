package core

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/ferrylog/ferrylog/chunk"
)

// Tx is a transaction in the making. Its View is the moment that it started from, except that
// records which are read by key show the Tx's own changes.
type Tx struct {
	View
	store   *Store
	base    Snapshot
	staged  Commit
	streams map[string]*stagedStream
	changed []*stagedStream
	records map[string]stagedRecord
	// touched has the streams whose pending events changed.
	touched []string
	erased  bool
	// purges has the ranges of purgeAtCommit, and purged the same as a set.
	purges []Range
	purged map[Range]bool
	slab   []byte
}

type stagedStream struct {
	StreamState
	changed bool
	// listedAt is its place in Tx.changed.
	listedAt int32
}

type stagedRecord struct {
	value []byte
	// slot is the record's index in Commit.Records plus one, or 0 if it was only read.
	slot int
}

// Update runs change, and commits what it did in one transaction unless it returns an error.
// It may call change more than once, and then only the last call counts. No other write runs
// meanwhile, so change should be quick, and must not call the store.
func (s *Store) Update(ctx context.Context, change func(*Tx) error) error {
	return s.await(ctx, s.enqueue(&write{stage: change}))
}

func newTx(store *Store, base Snapshot) *Tx {
	tx := &Tx{store: store, base: base, streams: map[string]*stagedStream{}}
	tx.staged.Counters = base.State().Counters
	tx.Snapshot = withLog{base, txRecords{tx}}
	return tx
}

type txRecords struct{ tx *Tx }

func (r txRecords) ScanRecords(keys Range, backward bool, limit int) ([]Record, error) {
	return r.tx.base.ScanRecords(keys, backward, limit)
}

func (r txRecords) Records(keys []string) ([][]byte, error) {
	tx := r.tx
	var unread []string
	for _, key := range keys {
		_, known := tx.records[key]
		if !known && !slices.ContainsFunc(tx.staged.PurgedRecords, func(r Range) bool { return r.Contains(key) }) {
			unread = append(unread, key)
		}
	}
	if len(unread) > 0 {
		values, err := tx.base.Records(unread)
		if err != nil {
			return nil, err
		}
		for i, key := range unread {
			tx.remember(key, stagedRecord{value: values[i]})
		}
	}
	values := make([][]byte, len(keys))
	for i, key := range keys {
		values[i] = tx.records[key].value
	}
	return values, nil
}

func (tx *Tx) remember(key string, record stagedRecord) {
	if tx.records == nil {
		tx.records = map[string]stagedRecord{}
	}
	tx.records[key] = record
}

// Put stores a record, and keeps value. An empty value deletes the record.
// Keys that start with one letter and a slash are core's own.
func (tx *Tx) Put(key string, value []byte) {
	if len(value) == 0 {
		value = nil
	}
	slot := tx.records[key].slot
	if slot == 0 {
		tx.staged.Records = append(tx.staged.Records, Record{Key: key})
		slot = len(tx.staged.Records)
	}
	tx.staged.Records[slot-1].Value = value
	tx.remember(key, stagedRecord{value, slot})
}

// Encode stores a value as a CBOR record. It panics on a type that CBOR cannot hold.
func (tx *Tx) Encode(key string, value any) {
	encoded, err := cbor.Marshal(value)
	if err != nil {
		panic(err)
	}
	tx.Put(key, encoded)
}

// Purge deletes the records in a range, and leaves no copy of their values in the store.
// It costs much more than a Put.
func (tx *Tx) Purge(keys Range) {
	tx.staged.PurgedRecords = append(tx.staged.PurgedRecords, keys)
	for key, record := range tx.records {
		switch {
		case !keys.Contains(key):
		case record.slot > 0:
			tx.Put(key, nil)
		default:
			delete(tx.records, key)
		}
	}
}

// streamsFor returns the running state of each stream.
func (tx *Tx) streamsFor(ids []string) ([]*stagedStream, error) {
	found := make([]*stagedStream, len(ids))
	var unread []string
	var fresh []stagedStream
	for i, id := range ids {
		if found[i] = tx.streams[id]; found[i] == nil {
			if fresh == nil {
				fresh = make([]stagedStream, len(ids)-i)
			}
			found[i] = &fresh[len(unread)]
			tx.streams[id] = found[i]
			unread = append(unread, id)
		}
	}
	if len(unread) == 0 {
		return found, nil
	}
	states, err := tx.Streams(unread)
	if err != nil {
		for _, id := range unread {
			delete(tx.streams, id)
		}
		return nil, err
	}
	for i := range states {
		fresh[i].StreamState = states[i]
	}
	return found, nil
}

// checkRoom refuses to hand out positions that JavaScript could not hold.
func (tx *Tx) checkRoom(rows int) error {
	if tx.staged.Last+uint64(rows) > chunk.MaxNumber {
		return Errorf(ErrTooLarge, "the store has run out of positions")
	}
	return nil
}

// addRow gives a row the next position.
func (tx *Tx) addRow(stream *stagedStream, version uint64, body []byte) {
	if !stream.changed {
		stream.changed, stream.listedAt = true, int32(len(tx.changed))
		tx.changed = append(tx.changed, stream)
	}
	tx.staged.Last++
	stream.Position = tx.staged.Last
	tx.staged.Rows = append(tx.staged.Rows, Row{Stream: stream.ID, Position: stream.Position, Version: version, Body: body, listedAt: stream.listedAt})
}

func (tx *Tx) addEvent(stream *stagedStream, body []byte, hash uint64) {
	stream.Head = stream.Head.next(hash)
	tx.addRow(stream, stream.Head.Version, body)
}

// encode writes a body into memory that the commit can keep.
func (tx *Tx) encode(body *chunk.Body) []byte {
	if size := body.MaxEncodedSize(); cap(tx.slab)-len(tx.slab) < size {
		tx.slab = make([]byte, 0, max(size, min(4*cap(tx.slab), slabBytes)))
	}
	start := len(tx.slab)
	tx.slab = body.Encode(tx.slab)
	return tx.slab[start:len(tx.slab):len(tx.slab)]
}

// commit returns what was staged, or nil if that is nothing.
func (tx *Tx) commit() *Commit {
	commit := &tx.staged
	if tx.erased {
		commit.Rows = slices.DeleteFunc(commit.Rows, func(row Row) bool {
			return !row.isErasure() && row.Version <= tx.streams[row.Stream].Mark.Through
		})
	}
	commit.Streams = make([]StreamState, len(tx.changed))
	for i, stream := range tx.changed {
		commit.Streams[i] = stream.StreamState
	}
	visible := commit.Shadow == 0 && len(commit.Rows) > 0 || commit.Shadow&ShadowSwap != 0
	if visible {
		tx.Put(tagKey(commit.Last), binary.BigEndian.AppendUint64(nil, tx.store.random()))
	}
	commit.PurgedRecords = append(commit.PurgedRecords, tx.purges...)
	if len(commit.Rows)+len(commit.Records)+len(commit.PurgedRecords) == 0 && commit.Shadow == 0 {
		return nil
	}
	return commit
}

// purgeAtCommit is Purge for the ranges that each erased stream has, in which the transaction reads
// and stores nothing. They stay out of its lookups, which would else check every one of them.
func (tx *Tx) purgeAtCommit(keys Range) {
	if tx.purged == nil {
		tx.purged = map[Range]bool{}
	}
	if !tx.purged[keys] {
		tx.purged[keys], tx.purges = true, append(tx.purges, keys)
	}
}
