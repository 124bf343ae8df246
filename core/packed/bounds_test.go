package packed_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"weak"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/memstore"
)

// meter counts what passes through an engine.
type meter struct {
	packed.Engine
	bytesRead int
	written   []weak.Pointer[byte]
}

func (m *meter) Get(ctx context.Context, keys []packed.Key, scratch *core.Scratch) ([][]byte, error) {
	values, err := m.Engine.Get(ctx, keys, scratch)
	for _, value := range values {
		m.bytesRead += len(value)
	}
	return values, err
}

// Commit stores copies, so that only the backend can keep the originals alive.
func (m *meter) Commit(change *packed.Change) error {
	copied := packed.Change{Root: change.Root, Deletes: change.Deletes}
	for _, put := range change.Puts {
		m.written = append(m.written, weak.Make(&put.Value[0]))
		copied.Puts = append(copied.Puts, packed.Put{Key: put.Key, Value: append([]byte(nil), put.Value...)})
	}
	return m.Engine.Commit(&copied)
}

// noise does not compress.
func noise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

func TestWrittenPagesAreLetGo(t *testing.T) {
	engine := &meter{Engine: memstore.NewEngine()}
	store, _ := open(t, engine, packed.TinyOptions())
	for n := range 1000 {
		_, err := store.Append(ctx, streamID(n), []core.NewEvent{{Payload: make([]byte, 100)}}, nil)
		check(t, err)
	}
	runtime.GC()
	kept := 0
	for _, value := range engine.written {
		if value.Value() != nil {
			kept++
		}
	}
	if kept > 100 {
		t.Errorf("%d of %d values are still in memory", kept, len(engine.written))
	}
}

func TestShortReadsOfALargeStoreFetchLittle(t *testing.T) {
	data := memstore.NewEngine()
	writer, _ := open(t, data, packed.Options{})
	runs := make([]core.Run, 60_000)
	for n := range runs {
		runs[n] = core.Run{Stream: fmt.Sprint("stream/", n), Events: []core.NewEvent{{Payload: noise(n, 100)}}}
	}
	_, err := writer.AppendMany(ctx, runs, nil)
	check(t, err)

	for name, read := range map[string]func(*core.Store) error{
		"the first event": func(store *core.Store) error { _, err := firstOfAll(store); return err },
		"one stream":      func(store *core.Store) error { _, _, err := store.Load(ctx, "stream/777"); return err },
		"the first stream": func(store *core.Store) error {
			for _, err := range store.ListStreams(ctx, nil) {
				return err
			}
			return nil
		},
	} {
		engine := &meter{Engine: data.Connect()}
		store, _ := open(t, engine, packed.Options{})
		if check(t, read(store)); engine.bytesRead > 256<<10 {
			t.Errorf("opening and reading %s fetched %d bytes", name, engine.bytesRead)
		}
	}
}

func TestAStreamInManyRunsIsFetchedOnce(t *testing.T) {
	data := memstore.NewEngine()
	writer, _ := open(t, data, packed.Options{Fanout: 100})
	runs := make([]core.Run, 400)
	for n := range runs {
		runs[n] = core.Run{Stream: streamID(n), Events: []core.NewEvent{{Payload: noise(n, 200)}}}
	}
	for range 12 {
		_, err := writer.AppendMany(ctx, runs, nil)
		check(t, err)
	}
	engine := &meter{Engine: data.Connect()}
	store, _ := open(t, engine, packed.Options{})
	for range 2 {
		engine.bytesRead = 0
		_, _, err := store.Load(ctx, streamID(0))
		check(t, err)
	}
	if engine.bytesRead > 0 {
		t.Errorf("the second load fetched %d bytes", engine.bytesRead)
	}
}

func TestErasingManyStreamsRewritesEachPageOnce(t *testing.T) {
	engine := &meter{Engine: memstore.NewEngine()}
	store, _ := open(t, engine, packed.Options{})
	runs := make([]core.Run, 3000)
	var erasures []core.Erasure
	for n := range runs {
		runs[n] = core.Run{Stream: fmt.Sprint("stream/", n*7%len(runs)), Events: []core.NewEvent{{Payload: make([]byte, 100)}}}
		if n%2 == 0 {
			erasures = append(erasures, core.Erasure{Stream: runs[n].Stream, Deleted: true})
		}
	}
	_, err := store.AppendMany(ctx, runs, nil)
	check(t, err)
	stored := len(engine.written)
	check(t, store.Erase(ctx, erasures...))
	if rewritten := len(engine.written) - stored; rewritten > 2*stored {
		t.Errorf("a store of %d values took %d writes to erase", stored, rewritten)
	}
}

func TestValuesAreWellFilledAndStayUnder64KiB(t *testing.T) {
	engine := memstore.NewEngine()
	store, _ := open(t, engine, packed.Options{})
	runs := make([]core.Run, 3000)
	for n := range runs {
		// Stretches that hardly compress follow ones that compress tenfold.
		payload := make([]byte, 1000)
		copy(payload, noise(n, 100+n/200%3*440))
		runs[n] = core.Run{Stream: streamID(n % 7), Events: []core.NewEvent{{Payload: payload}}}
	}
	_, err := store.AppendMany(ctx, runs, nil)
	check(t, err)
	for _, leastMean := range []int{50_000, 40_000} {
		count, total := 0, 0
		for key, value := range engine.Dump() {
			if len(value) > 64_000 {
				t.Errorf("%v has %d bytes", key, len(value))
			}
			if key.Partition == packed.EventsGlobal {
				count, total = count+1, total+len(value)
			}
		}
		if total > 2_200_000 || total/count < leastMean {
			t.Errorf("3 MB of events take %d bytes of $all, in %d values", total, count)
		}
		check(t, store.DeleteStream(ctx, streamID(3)))
	}
	_, err = store.Verify(ctx)
	check(t, err)
}
