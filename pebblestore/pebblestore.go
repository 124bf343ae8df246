// Package pebblestore keeps a Ferrylog store in a directory, on the Pebble storage engine.
//
// One process at a time can have a store open. On a nearly full disk, writes fail with
// core.ErrQuota and reads go on. If a write to the disk fails all the same, the store stops: it
// leaves its files as a power cut would, and every call fails until it is opened again.
package pebblestore

import (
	"cmp"
	"context"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

// Options are the optional parts of Open.
type Options struct {
	// MustExist refuses a directory that holds no store, instead of creating one there.
	// The error is core.ErrInvalid, and also matches fs.ErrNotExist.
	MustExist bool
	// CacheBytes is the size of Pebble's block cache. Zero is 32 MiB.
	CacheBytes int64
	// MinFreeBytes is how much of the disk a write must leave free, since Pebble needs room to
	// tidy its files and to open them again. Zero is 128 MiB.
	MinFreeBytes uint64
}

// Open opens the store in dir, or creates one if dir is missing or empty. It leaves a directory
// with other files untouched (core.ErrInvalid), and returns core.ErrBlocked while the store is open
// elsewhere. Options may be nil.
func Open(dir string, options *Options) (*core.Store, error) {
	engine, err := openOnDisk(dir, *cmp.Or(options, &Options{}))
	if err != nil {
		return nil, err
	}
	backend, err := packed.Open(context.Background(), engine, packed.NativeOptions())
	if err != nil {
		return nil, err
	}
	return core.New(backend, nil), nil
}
