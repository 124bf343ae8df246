package memstore

import (
	"bytes"
	"context"
	"maps"
	"sync"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

// Engine is a packed.SharedEngine in memory. Closing it keeps its data, so it can be opened again.
type Engine struct {
	data *data
	// commits counts those of this connection, under data.mutex.
	commits uint64
}

type data struct {
	mutex   sync.RWMutex
	values  map[packed.Key][]byte
	hints   map[*Engine]func()
	commits uint64
}

// NewEngine returns an empty engine.
func NewEngine() *Engine { return EngineOf(nil) }

// EngineOf returns an engine that holds these values, such as those of a Dump.
func EngineOf(values map[packed.Key][]byte) *Engine {
	d := &data{values: map[packed.Key][]byte{}, hints: map[*Engine]func(){}}
	maps.Copy(d.values, values)
	return &Engine{data: d}
}

// Connect returns another connection to the same data, as a second browser tab would have.
func (e *Engine) Connect() *Engine { return &Engine{data: e.data} }

// Dump returns all values at one moment. The caller must not change their bytes.
func (e *Engine) Dump() map[packed.Key][]byte {
	e.data.mutex.RLock()
	defer e.data.mutex.RUnlock()
	return maps.Clone(e.data.values)
}

// Clone returns an engine with its own copy of the data.
func (e *Engine) Clone() *Engine { return EngineOf(e.Dump()) }

// Get implements packed.Engine.
func (e *Engine) Get(_ context.Context, keys []packed.Key, scratch *core.Scratch) ([][]byte, error) {
	e.data.mutex.RLock()
	defer e.data.mutex.RUnlock()
	values := make([][]byte, len(keys))
	for i, key := range keys {
		if value, found := e.data.values[key]; found {
			values[i] = append(scratch.Room(len(value)), value...)
		}
	}
	return values, nil
}

// Commit implements packed.Engine.
func (e *Engine) Commit(change *packed.Change) error {
	d := e.data
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if !bytes.Equal(d.values[packed.RootKey], change.Root) {
		return packed.ErrMoved
	}
	for _, span := range change.Deletes {
		for number := span.First; number <= span.Last; number++ {
			delete(d.values, packed.Key{Partition: span.Partition, Number: number})
		}
	}
	for _, put := range change.Puts {
		d.values[put.Key] = put.Value
	}
	d.commits++
	e.commits++
	for other, hint := range d.hints {
		if other != e {
			hint()
		}
	}
	return nil
}

// Watch implements packed.SharedEngine.
func (e *Engine) Watch(hint func()) {
	e.data.mutex.Lock()
	defer e.data.mutex.Unlock()
	e.data.hints[e] = hint
}

// Lease implements packed.SharedEngine.
func (e *Engine) Lease() uint64 {
	e.data.mutex.RLock()
	defer e.data.mutex.RUnlock()
	return 1 + e.data.commits - e.commits
}

// Close implements packed.Engine.
func (e *Engine) Close() error {
	e.data.mutex.Lock()
	defer e.data.mutex.Unlock()
	delete(e.data.hints, e)
	return nil
}
