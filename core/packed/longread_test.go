package packed_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/memstore"
)

const longReadEvents = 4000

// payloadAt compresses, unless its position is in one stretch of four.
func payloadAt(position uint64) []byte {
	if position/200%4 == 0 {
		return noise(int(position), 100)
	}
	return bytes.Repeat(fmt.Appendf(nil, "%09d ", position), 10)
}

func appendUpTo(t *testing.T, store *core.Store, from, to uint64) {
	t.Helper()
	var runs []core.Run
	for position := from; position <= to; position++ {
		runs = append(runs, core.Run{Stream: streamID(int(position) / 25), Events: []core.NewEvent{{Payload: payloadAt(position)}}})
	}
	_, err := store.AppendMany(ctx, runs, nil)
	check(t, err)
}

func TestLongReadsGiveExactlyTheirWindow(t *testing.T) {
	for _, plain := range []bool{false, true} {
		options := packed.TinyOptions()
		options.PlainAll, options.AllPageBytes, options.ValueBytes, options.SegmentPages = plain, 2000, 1500, 60
		options.CacheBytes = 200_000
		store, _ := open(t, memstore.NewEngine(), options)
		appendUpTo(t, store, 1, longReadEvents)
		// This leaves gaps of several pages, and the last events are in the tail.
		check(t, store.DeleteStream(ctx, streamID(3)))
		const erasure, last = longReadEvents + 1, longReadEvents + 3
		appendUpTo(t, store, erasure+1, last)

		random := rand.New(rand.NewPCG(1, 1))
		for range 60 {
			window := core.ReadAllOptions{After: random.Uint64N(1500), Before: last + 300 - random.Uint64N(1500), Backward: random.IntN(2) == 0}
			var want, copied, raw []uint64
			for position := window.After + 1; position < min(window.Before, last+1); position++ {
				if position != erasure && streamID(int(position)/25) != streamID(3) {
					want = append(want, position)
				}
			}
			if window.Backward {
				slices.Reverse(want)
			}
			var kept []core.Event
			for event, err := range store.ReadAll(ctx, &window) {
				check(t, err)
				kept = append(kept, event)
			}
			for _, event := range kept {
				if bytes.Equal(event.Payload, payloadAt(event.Position)) {
					copied = append(copied, event.Position)
				}
				clear(event.Payload) // it is the reader's own, so no later read may notice
			}
			for event, err := range store.ReadAllRaw(ctx, &window) {
				if check(t, err); bytes.Equal(event.Payload, payloadAt(event.Position)) {
					raw = append(raw, event.Position)
				}
			}
			if !slices.Equal(copied, want) || !slices.Equal(raw, want) {
				t.Fatalf("plain %v, %+v: %d copied and %d raw events are right, want %d", plain, window, len(copied), len(raw), len(want))
			}
		}
	}
}

func TestALongStreamIsLoadedWhole(t *testing.T) {
	options := packed.NativeOptions()
	options.CacheBytes = 1
	store, _ := open(t, memstore.NewEngine(), options)
	events := make([]core.NewEvent, 10*longReadEvents)
	for i := range events {
		if events[i] = (core.NewEvent{Type: fmt.Sprint("type", i), Payload: payloadAt(uint64(i))}); i%9000 == 8999 {
			events[i].Payload = noise(i, 10*i)
		}
	}
	_, err := store.Append(ctx, "a", events, nil)
	check(t, err)
	loaded, _, err := store.Load(ctx, "a")
	check(t, err)
	var read []core.Event
	for event, err := range store.ReadStream(ctx, "a", nil) {
		check(t, err)
		read = append(read, event)
	}
	same := func(got core.Event, want core.NewEvent) bool {
		return got.Stream == "a" && got.Type == want.Type && bytes.Equal(got.Payload, want.Payload)
	}
	if !slices.EqualFunc(loaded, events, same) || !slices.EqualFunc(read, events, same) {
		t.Errorf("the %d loaded or the %d read events differ from the %d appended", len(loaded), len(read), len(events))
	}
}

func TestALongBackwardReadStartsWithPendingEvents(t *testing.T) {
	store, _ := open(t, memstore.NewEngine(), packed.Options{})
	check(t, store.Update(ctx, func(tx *core.Tx) error { return tx.BecomeReplica() }))
	origin, _ := open(t, memstore.NewEngine(), packed.Options{})
	appendUpTo(t, origin, 1, longReadEvents)
	var pulled bytes.Buffer
	check(t, origin.Export(ctx, &pulled, nil))
	page, err := core.ReadPage(ctx, pulled.Bytes())
	check(t, err)
	check(t, store.Update(ctx, func(tx *core.Tx) error { _, err := tx.ApplyPage(page); return err }))
	appendUpTo(t, store, longReadEvents+1, longReadEvents+2)

	want := uint64(longReadEvents + 2)
	for event, err := range store.ReadAllRaw(ctx, &core.ReadAllOptions{Backward: true}) {
		if check(t, err); !bytes.Equal(event.Payload, payloadAt(want)) {
			t.Fatalf("got position %d in the place of %d", event.Position, want)
		}
		want--
	}
	if want != 0 {
		t.Errorf("the first %d events are missing", want)
	}
}

func TestDamageFarIntoALongReadIsLoud(t *testing.T) {
	engine := memstore.NewEngine()
	writer, _ := open(t, engine, packed.Options{})
	appendUpTo(t, writer, 1, 10*longReadEvents)
	values, damaged := engine.Dump(), uint64(38_500)
	for key, value := range values {
		if at := bytes.Index(value, payloadAt(damaged)); key.Partition == packed.EventsGlobal && at >= 0 {
			values[key] = slices.Concat(value[:at], []byte{^value[at]}, value[at+1:])
		}
	}
	store, _ := open(t, memstore.EngineOf(values), packed.Options{})
	var reached uint64
	var failure error
	for event, err := range store.ReadAllRaw(ctx, nil) {
		if failure = err; err == nil {
			reached = event.Position
		}
	}
	exportFailure := store.Export(ctx, new(bytes.Buffer), nil)
	if reached >= damaged || !errors.Is(failure, core.ErrCorrupt) || !errors.Is(exportFailure, core.ErrCorrupt) {
		t.Errorf("the read ended after %d with %v, and the export with %v", reached, failure, exportFailure)
	}
}

func TestALongRawReadHoldsItsPagesCompressed(t *testing.T) {
	engine := memstore.NewEngine()
	writer, _ := open(t, engine, packed.Options{})
	_, err := writer.Append(ctx, "a", slices.Repeat([]core.NewEvent{{Payload: make([]byte, 500)}}, 20_000), nil)
	check(t, err)
	store, _ := open(t, engine.Connect(), packed.Options{})
	allocated, _ := memoryOf(func() {
		for _, err := range store.ReadAllRaw(ctx, nil) {
			check(t, err)
		}
	})
	if allocated > 2<<20 {
		t.Errorf("reading 10 MB took %d bytes of memory", allocated)
	}
}

func TestKeptEventsOfALongReadHoldLittleElse(t *testing.T) {
	for _, size := range []int{2000, 17_000} {
		const runs, total = 3, 24 << 20
		engine := memstore.NewEngine()
		writer, _ := open(t, engine, packed.NativeOptions())
		for range runs {
			_, err := writer.Append(ctx, "a", slices.Repeat([]core.NewEvent{{Payload: make([]byte, size)}}, total/runs/size), nil)
			check(t, err)
		}
		store, _ := open(t, engine.Connect(), packed.NativeOptions())
		read := store.ReadStream(ctx, "a", nil)
		if size > 8<<10 { // a stream's own pages do not hold these, so reading it would cache those of $all
			read = store.ReadAll(ctx, nil)
		}
		var kept [][]byte
		_, held := memoryOf(func() {
			for event, err := range read {
				check(t, err)
				kept = append(kept, event.Payload)
			}
		})
		if held > total*5/4 || len(kept) < total/size-runs {
			t.Errorf("%d payloads of %d bytes hold %d", len(kept), size, held)
		}
		runtime.KeepAlive(kept)
	}
}

// memoryOf returns the bytes that work allocates, and by how many it grows the live heap.
func memoryOf(work func()) (allocated, held int64) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	work()
	runtime.GC()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc), int64(after.HeapAlloc) - int64(before.HeapAlloc)
}
