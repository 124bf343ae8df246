package chunk_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
)

// sample has a bit of everything: an origin, a mark, an empty section, a repeated heading, ids that
// are one bit apart, and plain and stamped events.
func sample() (chunk.Header, []item) {
	heading := func(stream string, mark chunk.Mark) item {
		return item{kind: chunk.KindHeading, heading: chunk.Heading{Stream: []byte(stream), Mark: mark}}
	}
	plain := func(version int) item { return item{kind: chunk.KindBlock, body: plainBody(fields{0: version})} }
	stamped := item{kind: chunk.KindBlock, body: plainBody(fields{0: 2, 3: []byte("{}"), 64: "id", 66: time.Hour.Milliseconds(), 67: "ada"})}
	return chunk.Header{Origin: []byte("o")}, []item{
		heading("cut", chunk.Mark{Through: 4, Hash: 99}), plain(5),
		heading("b", chunk.Mark{}), plain(1), stamped,
		heading("empty", chunk.Mark{}),
		heading("c", chunk.Mark{}), plain(1),
		heading("b", chunk.Mark{}), plain(3),
	}
}

// outcome is what importing into an empty store gives.
type outcome struct {
	report   core.ImportReport
	err      error
	events   []core.Event
	erasures []core.Erasure
}

func importOf(t *testing.T, data []byte, atomicity core.Atomicity) (o outcome) {
	t.Helper()
	ctx, store := context.Background(), memstore.Open()
	defer store.Close()
	o.report, o.err = store.Import(ctx, bytes.NewReader(data), &core.ImportOptions{Atomicity: atomicity})
	_, err := store.Verify(ctx)
	for event, readErr := range store.ReadAll(ctx, nil) {
		event.Position = 0
		o.events, err = append(o.events, event), errors.Join(err, readErr)
	}
	for erasure, readErr := range store.Erasures(ctx, nil) {
		o.erasures, err = append(o.erasures, erasure), errors.Join(err, readErr)
	}
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func within[T any](part, whole []T) bool {
	return !slices.ContainsFunc(part, func(a T) bool {
		return !slices.ContainsFunc(whole, func(b T) bool { return reflect.DeepEqual(a, b) })
	})
}

// refusedOrHarmless checks that nothing false lands, and that anything short of it all is reported.
func refusedOrHarmless(t *testing.T, damage func(intact []byte, try func(name string, damaged []byte))) {
	header, items := sample()
	intact := write(t, header, items)
	for _, atomicity := range []core.Atomicity{core.WholeChunk, core.PerStream} {
		want := importOf(t, intact, atomicity)
		if want.err != nil || len(want.events) != 5 {
			t.Fatalf("the intact chunk gives %d events, and %v", len(want.events), want.err)
		}
		damage(intact, func(name string, damaged []byte) {
			got := importOf(t, damaged, atomicity)
			switch noticed := got.err != nil || !got.report.Complete(); {
			case !noticed && !reflect.DeepEqual(got, want):
				t.Errorf("%s, %s: not noticed, and gives %+v", atomicity, name, got)
			case noticed && atomicity == core.WholeChunk && len(got.events)+len(got.erasures) > 0:
				t.Errorf("%s, %s: refused, yet something landed", atomicity, name)
			case !within(got.events, want.events) || !within(got.erasures, want.erasures):
				t.Errorf("%s, %s: something false landed: %+v", atomicity, name, got)
			}
		})
	}
}

func TestEveryFlippedBitIsRefusedOrHarmless(t *testing.T) {
	refusedOrHarmless(t, func(intact []byte, try func(string, []byte)) {
		for bit := range 8 * len(intact) {
			damaged := slices.Clone(intact)
			damaged[bit/8] ^= 1 << (bit % 8)
			try(fmt.Sprintf("bit %d of byte %d", bit%8, bit/8), damaged)
		}
	})
}

func TestEveryCutIsRefused(t *testing.T) {
	refusedOrHarmless(t, func(intact []byte, try func(string, []byte)) {
		for length := 1; length < len(intact); length++ {
			_, _, err := readAll(bytes.NewReader(intact[:length]))
			_ = wantKind(t, err, chunk.Truncated)
			try(fmt.Sprint("cut at ", length), intact[:length])
		}
	})
}

func TestItemsThatAreLostRepeatedOrSwappedAreRefused(t *testing.T) {
	header, items := sample()
	intact := write(t, header, items)
	reader, err := chunk.NewReader(bytes.NewReader(intact))
	var pieces [][]byte
	for start := int64(0); err == nil; _, err = reader.Next() {
		pieces, start = append(pieces, intact[start:reader.Offset()]), reader.Offset()
	}
	pieces = append(pieces, intact[len(slices.Concat(pieces...)):])
	for i := 1; i < len(pieces)-1; i++ {
		swapped := slices.Clone(pieces)
		swapped[i], swapped[i+1] = swapped[i+1], swapped[i]
		for _, damaged := range [][][]byte{slices.Concat(pieces[:i], pieces[i+1:]), slices.Concat(pieces[:i+1], pieces[i:]), swapped} {
			_, _, err := readAll(bytes.NewReader(slices.Concat(damaged...)))
			_ = wantKind(t, err, chunk.Malformed)
		}
	}
}
