package pebblestore

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

func (e *engine) Commit(change *packed.Change) error {
	size := sizeOf(change.Puts)
	ingests := size >= e.tuning.ingest || len(change.Spills) > 0
	err := e.use(func() error {
		if err := e.checkRoom(uint64(size)); err != nil {
			return err
		}
		if ingests {
			return e.ingest(change)
		}
		return e.applyBatch(change, size)
	})
	if err != nil && ingests {
		e.DropSpills()
	}
	return err
}

func sizeOf(puts []packed.Put) (size int) {
	for i := range puts {
		size += len(puts[i].Value)
	}
	return size
}

func (e *engine) applyBatch(change *packed.Change, size int) error {
	const entryOverhead = 2*keyBytes + 8
	batch := e.db.NewBatchWithSize(size + (1+len(change.Puts)+len(change.Deletes))*entryOverhead)
	defer batch.Close()
	// A batch without an index returns no errors.
	for _, span := range change.Deletes {
		if first := encodeKey(span.Partition, span.First); span.First == span.Last {
			_ = batch.Delete(first, nil)
		} else {
			_ = batch.DeleteRange(first, encodeKey(span.Partition, span.Last+1), nil)
		}
	}
	for _, put := range change.Puts {
		_ = batch.Set(encodeKey(put.Partition, put.Number), put.Value, nil)
	}
	return e.outcome(batch.Commit(pebble.Sync))
}

// outcome judges a write that Pebble has begun to make durable.
func (e *engine) outcome(err error) error {
	if err != nil {
		e.fuse.blow(err)
	}
	if fault := e.fuse.fault(); fault != nil {
		return core.Errorf(core.ErrOutcomeUnknown,
			"the disk failed during a commit, which may or may not have landed; open the store again: %w", fault)
	}
	return nil
}
