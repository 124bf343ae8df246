package pebblestore

import (
	"cmp"
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

// Get uses one iterator, on which a seek to a near and higher key is only a step.
func (e *engine) Get(_ context.Context, keys []packed.Key, scratch *core.Scratch) ([][]byte, error) {
	values := make([][]byte, len(keys))
	err := e.use(func() error { return e.getInto(values, keys, scratch) })
	// Pebble shows the commit that blew the fuse, which is not on the disk.
	if err = cmp.Or(e.stopped(), err); err != nil {
		return nil, err
	}
	return values, nil
}

func (e *engine) getInto(values [][]byte, keys []packed.Key, scratch *core.Scratch) error {
	iterator, err := e.db.NewIter(nil)
	if err != nil {
		return err
	}
	for i := 0; i < len(keys) && err == nil; i++ {
		var value []byte
		if value, err = e.valueOf(iterator, keys[i]); len(value) > 0 {
			values[i] = append(scratch.Room(len(value)), value...)
		}
	}
	return cmp.Or(err, iterator.Close())
}

// valueOf returns bytes that last until the iterator moves.
func (e *engine) valueOf(iterator *pebble.Iterator, key packed.Key) (value []byte, err error) {
	if known, found := e.damaged.Load(key); found {
		return nil, known.(error)
	}
	// Unlike SeekGE, this does not walk over deleted keys in search of the next live one.
	if iterator.SeekPrefixGE(encodeKey(key.Partition, key.Number)) {
		value, err = iterator.ValueAndErr()
	} else {
		err = iterator.Error()
	}
	// Each time that Pebble meets a damaged block, it spends up to a second looking for the flipped
	// bit. Only keys of the global partition are ever written again.
	if err != nil && pebble.IsCorruptionError(err) && key.Partition != packed.Global {
		e.damaged.Store(key, err)
	}
	return value, err
}
