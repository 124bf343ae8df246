package chunk_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"testing"
	"testing/iotest"

	"github.com/fxamacker/cbor/v2"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/chunk/testdata/vectors"
)

func TestBodiesMatchTheLibraryBothWays(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		body := randomBody(random)
		theirs := encode(fieldsOf(&body))
		if ours := body.Encode(nil); !bytes.Equal(ours, theirs) || len(ours) > body.MaxEncodedSize() {
			t.Fatalf("we write %.80x, and the library %.80x", ours, theirs)
		}
		var parsed chunk.Body
		if err := parsed.Parse(theirs); err != nil || !reflect.DeepEqual(fieldsOf(&parsed), fieldsOf(&body)) {
			t.Fatalf("%.80x is read wrongly: %v", theirs, err)
		}
		stamped := body
		stamped.Version, stamped.Author, stamped.ReceivedAt = 7, []byte("someone"), 9
		if stamped.Encode(nil); !bytes.Equal(stamped.Identity(), parsed.Identity()) {
			t.Fatalf("the identity of %.80x depends on its version or its stamps", theirs)
		}
	}
}

// sealer builds a sealed chunk from the documented rules, with the library alone.
type sealer struct{ out, sums []byte }

func (s *sealer) addMap(item fields) {
	item[255] = 0
	withZero := encode(item)
	sum := crc(withZero[:len(withZero)-len(encode(255, 0))])
	item[255] = sum
	s.out, s.sums = append(s.out, encode(item)...), binary.BigEndian.AppendUint32(s.sums, uint32(sum))
}

func (s *sealer) addBlock(body []byte) {
	s.out, s.sums = append(s.out, encode(blockOf(body))...), binary.BigEndian.AppendUint32(s.sums, uint32(crc(body)))
}

func TestSealedChunksMatchTheLibraryBothWays(t *testing.T) {
	header := chunk.Header{Origin: []byte("origin"), Extra: []byte("extra"), Sealed: true}
	var theirs sealer
	theirs.addMap(fields{0: []byte("nxch"), 1: 1, 2: header.Origin, 64: 1, 68: header.Extra})
	items := []item{{kind: chunk.KindHeading, heading: chunk.Heading{
		Stream: []byte("\xffraw"), Mark: chunk.Mark{Through: 5, Hash: 1<<64 - 1, Deleted: true}, Position: 300, Extra: []byte("more"),
	}}}
	theirs.addMap(fields{0: []byte("\xffraw"), 65: []uint64{5, 1<<64 - 1, 1}, 66: 300, 68: []byte("more")})
	const sections = 700
	random := rand.New(rand.NewPCG(2, 2))
	for i := range sections {
		body := randomBody(random)
		if i%50 > 0 {
			body.Type, body.Metadata, body.Payload = nil, nil, nil
		}
		items = append(items, item{kind: chunk.KindHeading, heading: chunk.Heading{Stream: []byte("a")}}, item{kind: chunk.KindBlock, body: body.Encode(nil)})
		theirs.addMap(fields{0: []byte("a")})
		theirs.addBlock(encode(fieldsOf(&body)))
	}
	theirs.addMap(fields{0: []byte("$seal"), 67: []uint64{sections + 1, sections, crc(theirs.sums)}})

	if !bytes.Equal(write(t, header, items), theirs.out) {
		t.Error("we write other bytes than the library")
	}
	for name, pace := range map[string]func(io.Reader) io.Reader{
		"halves": iotest.HalfReader, "bytes": iotest.OneByteReader, "data with the end": iotest.DataErrReader,
		"pieces of 1": inPieces(1), "pieces of 77": inPieces(77), "pieces of 10,000": inPieces(10_000),
	} {
		gotHeader, got, err := readAll(pace(bytes.NewReader(theirs.out)))
		if err != nil || !reflect.DeepEqual(gotHeader, header) || !reflect.DeepEqual(got, items) {
			t.Errorf("read in %s, the chunk has %d of %d items, or other ones: %v", name, len(got), len(items), err)
		}
	}
}

func TestBlocksAreThoseOfNexus(t *testing.T) {
	reference, err := vectors.Files.ReadFile("reference-bytes.nxch")
	if err != nil {
		t.Fatal(err)
	}
	header, items, err := readAll(bytes.NewReader(reference))
	if err != nil || header.Sealed || len(items) != 2 {
		t.Fatalf("got %d items, and %v", len(items), err)
	}
	var body chunk.Body
	if err := body.Parse(items[1].body); err != nil {
		t.Fatal(err)
	}
	items[1].body = body.Encode(nil)
	block := reference[bytes.Index(reference, encode(headingOfA))+len(encode(headingOfA)):]
	if !bytes.Contains(write(t, header, items), block) {
		t.Errorf("we do not write the block %x", block)
	}
}

func TestOtherEncodingsOfABodyBecomeCanonical(t *testing.T) {
	unknown := []any{-1, 1.5, nil, true, cbor.Tag{Number: 99, Content: "x"}, map[string]any{"k": []any{[]byte{1}}}}
	for name, body := range map[string][]byte{
		"unknown keys": plainBody(fields{5: unknown, 1 << 40: unknown}),
		"empty extras": plainBody(fields{64: "", 66: 0}),
		"long heads":   []byte("\xb8\x04\x18\x00\x19\x00\x01\x01\x01\x02\x78\x01T\x04\x47payload"),
		"other order":  []byte("\xa4\x04\x47payload\x02\x61T\x01\x01\x00\x01"),
	} {
		data := encode(fields{0: []byte("nxch"), 1: 1, 9: unknown}, fields{0: []byte("a"), 9: unknown}, blockOf(body))
		if _, items, err := readAll(bytes.NewReader(data)); err != nil || !bytes.Equal(items[1].body, plainBody(nil)) {
			t.Errorf("%s: got %v, and %v", name, items, err)
		}
	}
}

func TestErrorsOfTheInputAndOutputComeBack(t *testing.T) {
	broken := errors.New("broken")
	if _, _, err := readAll(io.MultiReader(bytes.NewReader(encode(plainHeader)), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("reading gave %v", err)
	}
	in, out := io.Pipe()
	in.CloseWithError(broken)
	if err := chunk.NewWriter(out, chunk.Header{}).Close(); !errors.Is(err, broken) {
		t.Errorf("writing gave %v", err)
	}
}
