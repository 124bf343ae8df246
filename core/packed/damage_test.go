package packed_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/memstore"
)

var ctx = context.Background()

const streamCount = 30

func streamID(n int) string { return fmt.Sprintf("stream/%02d", n%streamCount) }

func open(t *testing.T, engine packed.Engine, options packed.Options) (*core.Store, *packed.Backend) {
	t.Helper()
	backend, err := packed.Open(ctx, engine, options)
	check(t, err)
	store := core.New(backend, nil)
	t.Cleanup(func() { check(t, store.Close()) })
	return store, backend
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// filled returns the values of a store with several runs in each table, large events and a tail.
func filled(t *testing.T) map[packed.Key][]byte {
	engine := memstore.NewEngine()
	store, _ := open(t, engine, packed.TinyOptions())
	for n := range 100 {
		event := core.NewEvent{Type: "Noted", Payload: []byte(strings.Repeat("x", 20+n%17/16*500))}
		_, err := store.Append(ctx, streamID(7*n), []core.NewEvent{event}, &core.AppendOptions{ID: fmt.Sprint(n)})
		check(t, err)
	}
	return engine.Dump()
}

// readings has what each way of reading gave, up to its first error.
type readings map[string]reading

type reading struct {
	values []string
	err    error
}

func readEverything(store *core.Store) readings {
	all := readings{}
	add := func(name string, value any, err error) {
		if err == nil {
			all[name] = reading{values: append(all[name].values, fmt.Sprint(value))}
		} else {
			all[name] = reading{all[name].values, err}
		}
	}
	for _, options := range []core.ReadAllOptions{{}, {Backward: true}, {Path: streamID(3)}} {
		for event, err := range store.ReadAll(ctx, &options) {
			add(fmt.Sprint("$all ", options), event, err)
		}
	}
	for info, err := range store.ListStreams(ctx, nil) {
		add("the list", info, err)
	}
	for n := range streamCount {
		var out bytes.Buffer
		err := store.ExportStream(ctx, &out, streamID(n), 1)
		add(streamID(n), out.String(), err)
	}
	_ = store.View(ctx, func(v *core.View) error {
		delete(all, "the records")
		for record, err := range v.EachRecord(core.Range{}, false) {
			add("the records", record, err)
		}
		return nil
	})
	return all
}

func TestDamageToAnyValueIsLoud(t *testing.T) {
	intact := filled(t)
	store, _ := open(t, memstore.EngineOf(intact), packed.TinyOptions())
	want := readEverything(store)
	damaged := map[packed.Partition]int{}
	for key, value := range intact {
		damaged[key.Partition]++
		flipped := slices.Clone(value)
		bit := rand.New(rand.NewPCG(uint64(key.Partition), key.Number)).IntN(8 * len(value))
		flipped[bit/8] ^= 1 << (bit % 8)
		for how, replacement := range map[string][]byte{"flipped": flipped, "lost": nil} {
			t.Run(fmt.Sprint(key.Partition, "/", key.Number, "/", how), func(t *testing.T) {
				values := maps.Clone(intact)
				values[key] = replacement
				checkDamaged(t, memstore.EngineOf(values), key.Partition, want)
			})
		}
	}
	if len(damaged) != len(packed.PartitionNames) {
		t.Errorf("not every partition has values to damage: %v", damaged)
	}
}

func checkDamaged(t *testing.T, engine *memstore.Engine, partition packed.Partition, want readings) {
	if partition == packed.Global {
		before := engine.Dump()
		if _, err := packed.Open(ctx, engine, packed.TinyOptions()); !errors.Is(err, core.ErrCorrupt) || !reflect.DeepEqual(engine.Dump(), before) {
			t.Fatalf("the store must be refused untouched, and the error is %v", err)
		}
		return
	}
	store, _ := open(t, engine, packed.TinyOptions())
	report, err := store.Verify(ctx)
	if !errors.Is(err, core.ErrCorrupt) {
		t.Fatalf("Verify gives %v", err)
	}
	named := map[string]bool{}
	for _, problem := range report.Problems {
		named[problem.Stream] = true
	}
	if delete(named, ""); partition == packed.EventsGlobal && len(named) == 0 {
		t.Error("Verify names no stream that $all has lost")
	}
	for name, got := range readEverything(store) {
		switch whole := want[name].values; {
		case got.err == nil && !slices.Equal(got.values, whole):
			t.Errorf("%s differs, and there is no error", name)
		case got.err == nil:
		case !errors.Is(got.err, core.ErrCorrupt):
			t.Errorf("%s gives %v", name, got.err)
		case len(got.values) > len(whole) || !slices.Equal(got.values, whole[:len(got.values)]):
			t.Errorf("%s gives something wrong before its error", name)
		case strings.HasPrefix(name, "stream/") && !named[name]:
			t.Errorf("%s cannot be exported, and Verify does not name it: %v", name, report.Problems)
		}
	}
}

func TestDamageToOnePageSparesOtherStreams(t *testing.T) {
	values := filled(t)
	for key, value := range values {
		if key.Partition == packed.Events && bytes.Contains(value, []byte(streamID(5))) && bytes.Contains(value, []byte("Noted")) {
			values[key] = bytes.ReplaceAll(value, []byte("Noted"), []byte("Voted"))
		}
	}
	store, _ := open(t, memstore.EngineOf(values), packed.TinyOptions())
	got := readEverything(store)
	if !errors.Is(got[streamID(5)].err, core.ErrCorrupt) || got[streamID(25)].err != nil {
		t.Errorf("the damaged stream gives %v, and a distant one %v", got[streamID(5)].err, got[streamID(25)].err)
	}
	_, err := store.Append(ctx, streamID(25), []core.NewEvent{{}}, nil)
	check(t, err)
}

func firstOfAll(store *core.Store) (core.Event, error) {
	for event, err := range store.ReadAll(ctx, nil) {
		return event, err
	}
	return core.Event{}, nil
}

func TestADamagedStreamIDInAllIsCorrupt(t *testing.T) {
	values := filled(t)
	for key, value := range values {
		if key.Partition == packed.EventsGlobal {
			values[key] = bytes.ReplaceAll(value, []byte(streamID(0)), []byte(streamID(1)))
		}
	}
	store, _ := open(t, memstore.EngineOf(values), packed.TinyOptions())
	if event, err := firstOfAll(store); !errors.Is(err, core.ErrCorrupt) {
		t.Errorf("got an event of %q, and %v", event.Stream, err)
	}
}

func TestABadRowUnderAGoodChecksumIsCorrupt(t *testing.T) {
	const body = "\xa4\x00\x01\x01\x01\x02\x60\x04\x40"
	// A row is its version, the length of the stream id, the id and the body.
	for row, want := range map[string]error{
		"\x01\x01a" + body: nil,
		"\x01\x0ba" + body: core.ErrCorrupt,
		"\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01a" + body: core.ErrCorrupt,
		"\x01\x00" + body:  core.ErrCorrupt,
		"\x01\x02a" + body: core.ErrCorrupt,
		"\x02\x01a" + body: core.ErrCorrupt,
		"\x01\x80":         core.ErrCorrupt,
	} {
		store, backend := open(t, memstore.EngineOf(filled(t)), packed.TinyOptions())
		check(t, backend.ReplaceAll([]byte(row)))
		if event, err := firstOfAll(store); !errors.Is(err, want) {
			t.Errorf("row %q gives an event of %q and %v, want %v", row, event.Stream, err, want)
		}
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	values := filled(t)
	values[packed.RootKey] = packed.RootOfVersion(packed.FormatVersion + 1)
	engine := memstore.EngineOf(values)
	if _, err := packed.Open(ctx, engine, packed.Options{}); !errors.Is(err, core.ErrUpgrade) {
		t.Errorf("got %v", err)
	}
	if !reflect.DeepEqual(engine.Dump(), values) {
		t.Error("the store was changed")
	}
}
