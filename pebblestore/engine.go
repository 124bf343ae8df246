package pebblestore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

// engine is a packed.PurgingEngine. Its keys are a partition's byte and a big-endian number.
type engine struct {
	dir     string
	disk    vfs.FS
	fuse    *fuse
	lock    *pebble.Lock
	tuning  tuning
	options *pebble.Options

	// inUse is held for reading by every call into db, which panics once it is closed.
	inUse   sync.RWMutex
	db      *pebble.DB
	closing sync.Once
}

func openEngine(disk vfs.FS, dir string, sizes tuning) (*engine, error) {
	held, err := lock(disk, dir)
	if err != nil {
		return nil, storageError(err)
	}
	e := &engine{dir: dir, disk: disk, fuse: newFuse(zeroingFS{disk, int64(sizes.memTable / 32)}), lock: held, tuning: sizes}
	e.options = sizes.pebbleOptions(e.fuse, held)
	if err = e.removeStagedTables(); err == nil {
		e.db, err = pebble.Open(dir, e.options)
	}
	if err = cmp.Or(e.fuse.fault(), err); err != nil {
		_ = e.closeDB()
		_ = held.Close()
		return nil, storageError(err)
	}
	// After a fault, Pebble would go on retrying its compactions, so it is closed at once.
	context.AfterFunc(e.fuse.life, func() { _ = e.closeDB() })
	return e, nil
}

func (e *engine) closeDB() error {
	e.inUse.Lock()
	defer e.inUse.Unlock()
	db := e.db
	if e.db = nil; db == nil {
		return nil
	}
	return db.Close()
}

func (e *engine) Close() (err error) {
	e.closing.Do(func() {
		closeErr := e.closeDB()
		err = cmp.Or(e.stopped(), storageError(errors.Join(closeErr, e.lock.Close())))
	})
	return err
}

var errClosed = core.Errorf(core.ErrClosed, "the store is closed")

// use calls Pebble, unless the store has stopped or is closed.
func (e *engine) use(call func() error) error {
	e.inUse.RLock()
	defer e.inUse.RUnlock()
	if err := e.stopped(); err != nil {
		return err
	}
	if e.db == nil {
		return errClosed
	}
	return storageError(call())
}

// stopped returns the error that every call gets once the fuse has blown.
func (e *engine) stopped() error {
	fault := e.fuse.fault()
	if fault == nil {
		return nil
	}
	return core.Errorf(core.AsError(storageError(fault)).Code, "the store has stopped, and must be opened again: %w", fault)
}

// storageError gives an error of Pebble or the file system its code.
func storageError(err error) error {
	_, known := errors.AsType[*core.Error](err)
	switch {
	case err == nil:
		return nil
	case known:
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return core.Errorf(core.ErrQuota, "the disk is full: %w", err)
	case pebble.IsCorruptionError(err):
		return core.Errorf(core.ErrCorrupt, "a file of the store is damaged: %w", err)
	}
	return core.AsError(err)
}

const keyBytes = 9

func encodeKey(partition packed.Partition, number uint64) []byte {
	key := make([]byte, keyBytes)
	key[0] = byte(partition)
	binary.BigEndian.PutUint64(key[1:], number)
	return key
}

func (e *engine) Get(_ context.Context, keys []packed.Key) ([][]byte, error) {
	values := make([][]byte, len(keys))
	err := e.use(func() (err error) {
		if len(keys) != 1 {
			return e.getMany(keys, values)
		}
		values[0], err = e.getOne(keys[0])
		return err
	})
	// Pebble shows the commit that blew the fuse, which is not on the disk.
	if err = cmp.Or(e.stopped(), err); err != nil {
		return nil, err
	}
	return values, nil
}

func (e *engine) getOne(key packed.Key) ([]byte, error) {
	value, held, err := e.db.Get(encodeKey(key.Partition, key.Number))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	value = bytes.Clone(value)
	return value, held.Close()
}

// getMany uses one iterator, on which a seek to a near and higher key is only a step.
func (e *engine) getMany(keys []packed.Key, values [][]byte) error {
	iterator, err := e.db.NewIter(nil)
	if err != nil {
		return err
	}
	for i := 0; i < len(keys) && err == nil; i++ {
		// Unlike SeekGE, this does not walk over deleted keys in search of the next live one.
		if !iterator.SeekPrefixGE(encodeKey(keys[i].Partition, keys[i].Number)) {
			err = iterator.Error()
			continue
		}
		values[i], err = iterator.ValueAndErr()
		values[i] = bytes.Clone(values[i])
	}
	return cmp.Or(err, iterator.Close())
}
