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
	// CacheBytes bounds the pages that are kept in memory. Zero is 48 MiB.
	CacheBytes int
	// MinFreeBytes is how much of the disk a write must leave free, since Pebble needs room to
	// tidy its files and to open them again. Zero is 128 MiB.
	MinFreeBytes uint64
}

// Open opens the store in dir, or creates one if dir is missing or empty. It leaves a directory
// with other files untouched (core.ErrInvalid), and returns core.ErrBlocked while the store is open
// elsewhere. Options may be nil.
func Open(dir string, options *Options) (*core.Store, error) {
	options = cmp.Or(options, &Options{})
	engine, err := openOnDisk(dir, *options)
	if err != nil {
		return nil, err
	}
	layout := packed.NativeOptions()
	layout.CacheBytes = cmp.Or(options.CacheBytes, layout.CacheBytes)
	backend, err := packed.Open(context.Background(), engine, layout)
	if err != nil {
		return nil, err
	}
	return core.New(backend, nil), nil
}
