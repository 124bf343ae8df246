// Package memstore keeps a Ferrylog store in memory, for tests and for data that need not last.
package memstore

import (
	"context"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

// Open returns a new, empty store.
func Open() *core.Store {
	backend, err := packed.Open(context.Background(), NewEngine(), packed.Options{InstantCommits: true, PlainAll: true})
	if err != nil {
		panic(err) // an empty engine in memory has no way to fail
	}
	return core.New(backend, nil)
}
