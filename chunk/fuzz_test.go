package chunk_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/fxamacker/cbor/v2"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/chunk/testdata/vectors"
	"github.com/ferrylog/ferrylog/core"
)

func addChunks(f *testing.F) {
	header, items := sample()
	f.Add(write(f, header, items))
	names, _ := fs.Glob(vectors.Files, "*.nxch")
	for _, name := range names {
		data, err := vectors.Files.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
}

func FuzzReader(f *testing.F) {
	addChunks(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		header, items, err := readAll(bytes.NewReader(data))
		for _, pace := range []func(io.Reader) io.Reader{iotest.OneByteReader, inPieces(29)} {
			_, slowItems, slowErr := readAll(pace(bytes.NewReader(data)))
			if !reflect.DeepEqual(items, slowItems) || (err == nil) != (slowErr == nil) {
				t.Fatalf("the result depends on how the input arrives: %v, or %v", err, slowErr)
			}
		}
		if _, known := errors.AsType[*chunk.Error](err); err != nil && !known {
			t.Fatalf("an error of another type: %v", err)
		}
		items = slices.DeleteFunc(items, func(next item) bool { return next.kind == chunk.KindCorruptBlock })
		_, again, err := readAll(bytes.NewReader(write(t, header, items)))
		same := func(a, b item) bool {
			return bytes.Equal(a.body, b.body) && bytes.Equal(a.heading.Stream, b.heading.Stream) && a.heading.Mark == b.heading.Mark
		}
		if err != nil || !slices.EqualFunc(items, again, same) {
			t.Fatalf("what was read does not survive being written: %v", err)
		}
	})
}

// A fuzzer seldom gets a checksum right, so bodies have a target of their own.
func FuzzBody(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 20 {
		body := randomBody(random)
		body.Type, body.Payload, body.Metadata = []byte("T"), []byte("p"), []byte("m")
		f.Add(body.Encode(nil))
	}
	f.Add(plainBody(fields{9: []any{1.5, fields{1: nil}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var body chunk.Body
		if body.Parse(data) != nil || body.Check() != nil {
			return
		}
		ours := fieldsOf(&body)
		if !bytes.Equal(body.Encode(nil), encode(ours)) {
			t.Fatal("we write other bytes than the library")
		}
		// The library is stricter about what lies under unknown keys.
		var theirs map[uint64]cbor.RawMessage
		if cbor.Unmarshal(data, &theirs) != nil {
			return
		}
		for key, want := range ours {
			var got any
			if err := cbor.Unmarshal(theirs[key], &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("key %d is %v to us, and %v to the library (%v)", key, want, got, err)
			}
		}
	})
}

func FuzzImport(f *testing.F) {
	addChunks(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, perStream := importOf(t, data, core.WholeChunk), importOf(t, data, core.PerStream)
		switch {
		case whole.err == nil && !reflect.DeepEqual(whole, perStream):
			t.Fatalf("the policies differ on a good chunk: %+v, and %+v", whole, perStream)
		case whole.err != nil && len(whole.events)+len(whole.erasures) > 0:
			t.Fatalf("something landed despite %v", whole.err)
		case whole.err != nil && perStream.err == nil && perStream.report.Complete():
			t.Fatalf("only one policy noticed %v", whole.err)
		}
	})
}
