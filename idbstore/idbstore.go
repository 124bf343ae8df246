//go:build js && wasm

// Package idbstore keeps a store in the browser's IndexedDB. Any number of tabs and workers may
// have the same store open.
//
// The database has one object store for each partition, with numbers as keys and Uint8Arrays as
// values.
package idbstore

import (
	"context"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

// Open opens the store in the database of that name, and creates it if there is none.
// A database that is not a Ferrylog store is left as it is, and gives core.ErrInvalid.
func Open(ctx context.Context, name string) (*core.Store, error) {
	engine, err := openNamed(ctx, name)
	if err != nil {
		return nil, err
	}
	backend, err := packed.Open(ctx, engine, packed.Options{})
	if err != nil {
		return nil, err
	}
	return core.New(backend, nil), nil
}

func openNamed(ctx context.Context, name string) (packed.SharedEngine, error) {
	conn, err := connect(ctx, name, createIfMissing)
	if err != nil {
		return nil, err
	}
	return newEngine(name, conn), nil
}
