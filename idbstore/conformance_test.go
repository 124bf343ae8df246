//go:build js && wasm

package idbstore

import (
	"context"
	"syscall/js"
	"testing"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/core/storetest"
	"github.com/ferrylog/ferrylog/internal/lz/lztest"
)

// dump reads every record of the database, at one moment and without the engine's help.
func dump(t *testing.T, name string) map[string][]byte {
	found := script(t, `async name => {
		const db = await openRaw(name), names = [...db.objectStoreNames], tx = db.transaction(names)
		db.close()
		return Object.fromEntries(await Promise.all(names.map(async name => {
			const store = tx.objectStore(name)
			const [keys, values] = await Promise.all([done(store.getAllKeys()), done(store.getAll())])
			return [name, [new TextEncoder().encode(keys.map((key, i) => key + ':' + values[i].length)), ...values]]
		})))
	}`, name)
	partitions := map[string][]byte{}
	for _, partition := range packed.PartitionNames {
		for values, i := found.Get(partition), 0; i < values.Length(); i++ {
			value := make([]byte, values.Index(i).Length())
			js.CopyBytesToGo(value, values.Index(i))
			partitions[partition] = append(partitions[partition], lztest.Searchable(value)...)
		}
	}
	return partitions
}

func fixture(options packed.Options, shared bool) func(*testing.T) storetest.Fixture {
	return func(t *testing.T) storetest.Fixture {
		name := freshName()
		return storetest.Fixture{
			Shared: shared,
			Dump:   func() (map[string][]byte, error) { return dump(t, name), nil },
			Open: func() (core.Backend, error) {
				engine, err := openNamed(context.Background(), name)
				if err != nil {
					return nil, err
				}
				return packed.Open(context.Background(), engine, options)
			},
		}
	}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, fixture(packed.Options{}, false))
}

// A short tail makes each connection pack what the other has cached.
func TestConformanceWithTwoConnections(t *testing.T) {
	storetest.Run(t, fixture(packed.Options{TailCommits: 16}, true))
}
