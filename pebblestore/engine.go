package pebblestore

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

// engine is a packed.PurgingEngine and a packed.SpillingEngine. Its keys are a partition's byte and a big-endian number.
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
	// damaged has the error of each page that has failed Pebble's checksum.
	damaged      sync.Map
	stagedTables atomic.Uint64
	roomWasAmple atomic.Pointer[time.Time]
}

func openEngine(disk vfs.FS, dir string, sizes tuning) (*engine, error) {
	held, err := lock(disk, dir)
	if err != nil {
		return nil, storageError(err)
	}
	e := &engine{dir: dir, disk: disk, fuse: newFuse(zeroingFS{disk, int64(sizes.memTable / 8)}), lock: held, tuning: sizes}
	e.options = sizes.pebbleOptions(e.fuse, held)
	before, err := pebble.Peek(dir, disk)
	if err == nil {
		err = e.removeStagedTables()
	}
	if err == nil {
		e.db, err = pebble.Open(dir, e.options)
	}
	// Pebble starts its first log before it raises its format, and could not tell damage in that one.
	if err == nil && before.FormatMajorVersion < e.options.FormatMajorVersion {
		err = e.db.Flush()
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
		// Damage to the last block of a log looks like a power cut, so a closed store has no data there.
		flushErr := e.use(func() error { return e.db.Flush() })
		closeErr := errors.Join(e.closeDB(), e.lock.Close())
		err = cmp.Or(e.stopped(), flushErr, storageError(closeErr))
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
