package chunk_test

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/ferrylog/ferrylog/chunk"
)

// fields is a CBOR map, for the library to write.
type fields = map[uint64]any

var (
	library, _  = cbor.CoreDetEncOptions().EncMode()
	plainHeader = fields{0: []byte("nxch"), 1: 1}
	headingOfA  = fields{0: []byte("a")}
)

func crc(data []byte) uint64 {
	return uint64(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

// encode has the library write a sequence of items.
func encode(items ...any) (sequence []byte) {
	for _, item := range items {
		encoded, err := library.Marshal(item)
		if err != nil {
			panic(err)
		}
		sequence = append(sequence, encoded...)
	}
	return sequence
}

func blockOf(body []byte) []any { return []any{crc(body), body} }

func plainBody(extra fields) []byte {
	body := fields{0: 1, 1: 1, 2: "T", 4: []byte("payload")}
	maps.Copy(body, extra)
	return encode(body)
}

// fieldsOf is what the format says that a body is.
func fieldsOf(body *chunk.Body) fields {
	all := fields{0: body.Version, 1: uint64(body.SchemaVersion), 2: string(body.Type), 4: append([]byte{}, body.Payload...)}
	if len(body.Metadata) > 0 {
		all[3] = body.Metadata
	}
	for key, value := range (fields{64: string(body.AppendID), 65: body.Index, 66: body.Time, 67: string(body.Author), 68: body.ReceivedAt}) {
		if !reflect.ValueOf(value).IsZero() {
			all[key] = value
		}
	}
	return all
}

// randomBody favours the values at which CBOR's heads change their width.
func randomBody(random *rand.Rand) chunk.Body {
	edges := []uint64{0, 1, 23, 24, 255, 256, 65535, 65536, 1<<32 - 1, 1 << 32, chunk.MaxNumber}
	number := func(choices int) uint64 { return edges[random.IntN(choices)] }
	text := func(choices int) []byte { return []byte(strings.Repeat("t", int(number(choices)))) }
	data := func() []byte { return bytes.Repeat([]byte{byte(random.Uint32())}, int(number(6+random.IntN(3)))) }
	return chunk.Body{
		Version: max(number(11), 1), SchemaVersion: uint32(max(number(9), 1)), Type: text(7), Metadata: data(), Payload: data(),
		AppendID: text(6), Index: number(11), Time: number(11), Author: text(6), ReceivedAt: number(11),
	}
}

// item is a heading, or a block in its canonical form.
type item struct {
	kind    chunk.Kind
	heading chunk.Heading
	body    []byte
}

func readAll(in io.Reader) (header chunk.Header, items []item, err error) {
	reader, err := chunk.NewReader(in)
	for err == nil {
		var next item
		switch next.kind, err = reader.Next(); next.kind {
		case chunk.KindHeading:
			next.heading = reader.Heading
		case chunk.KindBlock:
			next.body = reader.Encoded
		}
		if header = reader.Header; err == nil {
			items = append(items, next)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return header, items, err
}

func inPieces(size int64) func(io.Reader) io.Reader {
	return func(in io.Reader) io.Reader {
		return chunk.NewPieces(nil, func() ([]byte, error) {
			var piece bytes.Buffer
			if n, err := io.CopyN(&piece, in, size); n == 0 {
				return nil, err
			}
			return piece.Bytes(), nil
		})
	}
}

func write(t testing.TB, header chunk.Header, items []item) []byte {
	t.Helper()
	var out bytes.Buffer
	writer := chunk.NewWriter(&out, header)
	// The first error sticks, and Close returns it.
	for _, next := range items {
		if next.kind == chunk.KindHeading {
			_ = writer.Heading(next.heading)
		} else {
			_ = writer.Block(next.body)
		}
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func wantKind(t *testing.T, err error, want chunk.ErrorKind) *chunk.Error {
	t.Helper()
	refusal, ok := errors.AsType[*chunk.Error](err)
	if !ok || refusal.Kind != want {
		t.Fatalf("got error %v, want one of kind %d", err, want)
	}
	return refusal
}
