package chunk_test

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/memstore"
)

func TestBadItemsAreRefusedAtTheirOffset(t *testing.T) {
	bodyWith := func(extra fields) any { return blockOf(plainBody(extra)) }
	for name, c := range map[string]struct {
		item any
		kind chunk.ErrorKind
	}{
		"a heading without an id":        {fields{0: []byte{}}, chunk.Malformed},
		"an id as text":                  {fields{0: "a"}, chunk.Malformed},
		"a text key":                     {map[string]int{"a": 1}, chunk.Malformed},
		"a repeated key":                 {cbor.RawMessage("\xa2\x00\x41a\x00\x41b"), chunk.Malformed},
		"a short mark":                   {fields{0: []byte("a"), 65: []int{1, 2}}, chunk.Malformed},
		"a seal that nothing foretold":   {fields{0: []byte("$seal"), 67: []int{1, 0, 0}}, chunk.Malformed},
		"a checksum over 32 bits":        {[]any{uint64(1) << 32, plainBody(nil)}, chunk.Malformed},
		"bytes after a body":             {blockOf(append(plainBody(nil), 0)), chunk.Malformed},
		"a body that ends early":         {blockOf(plainBody(nil)[:10]), chunk.Malformed},
		"a schema over 32 bits":          {bodyWith(fields{1: uint64(1) << 32}), chunk.Malformed},
		"an append id that is not UTF-8": {bodyWith(fields{64: "\x80"}), chunk.Malformed},
		"a long author":                  {bodyWith(fields{67: strings.Repeat("a", chunk.MaxLabel+1)}), chunk.Malformed},
		"a time over 53 bits":            {bodyWith(fields{66: uint64(1) << 53}), chunk.Malformed},
		"a version over 53 bits":         {bodyWith(fields{0: uint64(1) << 53}), chunk.TooLarge},
		"a mark over 53 bits":            {fields{0: []byte("a"), 65: []uint64{1 << 53, 0, 0}}, chunk.TooLarge},
		"a long id":                      {fields{0: make([]byte, chunk.MaxStreamID+1)}, chunk.TooLarge},
		"a long type":                    {bodyWith(fields{2: strings.Repeat("t", chunk.MaxType+1)}), chunk.TooLarge},
		"too much content":               {bodyWith(fields{3: []byte{1}, 4: make([]byte, chunk.MaxContent)}), chunk.TooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			good := encode(plainHeader, headingOfA)
			_, _, err := readAll(bytes.NewReader(slices.Concat(good, encode(c.item))))
			if refusal := wantKind(t, err, c.kind); refusal.Offset != int64(len(good)) {
				t.Errorf("the offset is %d, want %d", refusal.Offset, len(good))
			}
		})
	}
}

// endless gives one byte for ever, and counts how many were taken.
type endless struct {
	value byte
	taken int
}

func (e *endless) Read(data []byte) (int, error) {
	for i := range data {
		data[i] = e.value
	}
	e.taken += len(data)
	return len(data), nil
}

func allocatedBy(action func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	action()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// upToUnknownKey is a chunk that stops where a heading's unknown key needs its value.
var upToUnknownKey = slices.Clip(append(encode(plainHeader), "\xa2\x00\x41a\x09"...))

func TestAClaimOfAHugeItemIsRefusedUnread(t *testing.T) {
	for name, claim := range map[string]string{
		"bytes": "\x5b\xff\xff\xff\xff\xff\xff\xff\xff", "text": "\x7a\x02\x00\x00\x00",
		"array": "\x9b\xff\xff\xff\xff\xff\xff\xff\xff", "map": "\xbb\x80\x00\x00\x00\x00\x00\x00\x00",
	} {
		t.Run(name, func(t *testing.T) {
			rest := &endless{}
			_, _, err := readAll(io.MultiReader(bytes.NewReader(append(upToUnknownKey, claim...)), rest))
			if _ = wantKind(t, err, chunk.TooLarge); rest.taken > 0 {
				t.Errorf("%d bytes of it were read", rest.taken)
			}
		})
	}
}

func TestAClaimWithinTheLimitReservesNoMemory(t *testing.T) {
	var err error
	data := slices.Concat(upToUnknownKey, []byte("\x5a\x01\x00\x00\x00 and no more"))
	allocated := allocatedBy(func() { _, _, err = readAll(bytes.NewReader(data)) })
	if _ = wantKind(t, err, chunk.Truncated); allocated > 1<<20 {
		t.Errorf("%d bytes were allocated", allocated)
	}
}

func TestDeepNestingUnderAnUnknownKey(t *testing.T) {
	const arrayOfOne = 0x81
	deep := slices.Concat(upToUnknownKey, bytes.Repeat([]byte{arrayOfOne}, 1<<20), []byte{0}, encode(blockOf(plainBody(nil))))
	if _, items, err := readAll(bytes.NewReader(deep)); err != nil || len(items) != 2 {
		t.Errorf("got %d items, and %v", len(items), err)
	}
	rest := &endless{value: arrayOfOne}
	_, _, err := readAll(io.MultiReader(bytes.NewReader(upToUnknownKey), rest))
	if _ = wantKind(t, err, chunk.TooLarge); rest.taken > 2*chunk.MaxItem {
		t.Errorf("%d bytes were read before the refusal", rest.taken)
	}
}

func TestMillionsOfEmptySectionsCostNoMemory(t *testing.T) {
	data := encode(plainHeader)
	for n := range 2_000_000 {
		data = append(data, 0xa1, 0x00, 0x43, byte(n), byte(n>>8), byte(n>>16))
	}
	store := memstore.Open()
	defer store.Close()
	allocated := allocatedBy(func() {
		if report, err := store.Import(context.Background(), bytes.NewReader(data), nil); err != nil || len(report.Streams) > 0 {
			t.Errorf("the report has %d streams, and the error is %v", len(report.Streams), err)
		}
	})
	// The reader's buffers pass through the heap, but nothing is made for each section.
	if allocated > 2*uint64(len(data)) {
		t.Errorf("%d bytes were allocated for a chunk of %d", allocated, len(data))
	}
}
