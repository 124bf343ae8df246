package chunk

import (
	"math"
	"unicode/utf8"
)

const (
	keyVersion    = 0
	keySchema     = 1
	keyType       = 2
	keyMetadata   = 3
	keyPayload    = 4
	keyAppendID   = 64
	keyIndex      = 65
	keyTime       = 66
	keyAuthor     = 67
	keyReceivedAt = 68
)

// MaxLabel bounds an append id and an author, in bytes.
const MaxLabel = 256

// Body is one event, without its stream. Empty and zero fields after Payload are not written.
// After Parse, the slices point into the parsed bytes.
type Body struct {
	Version       uint64
	SchemaVersion uint32
	Type          []byte
	Metadata      []byte
	Payload       []byte
	// AppendID and Index make up the event's id.
	AppendID []byte
	Index    uint64
	// Time and ReceivedAt are Unix times in milliseconds.
	Time       uint64
	Author     []byte
	ReceivedAt uint64

	canonical bool
	identity  []byte
}

// Identity returns, after Encode or a Parse of canonical bytes, the part that the event's writer
// chose: all but the version and the server's stamps. A server's acceptance does not change it.
func (b *Body) Identity() []byte { return b.identity }

// Encode appends the body in canonical form: shortest heads, known keys only, in order.
func (b *Body) Encode(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, majorMap|4)
	optionalString := func(key uint64, major byte, value []byte) {
		if len(value) > 0 {
			dst = appendStringField(dst, key, major, value)
			dst[start]++
		}
	}
	optionalUint := func(key, value uint64) {
		if value > 0 {
			dst = appendUintField(dst, key, value)
			dst[start]++
		}
	}
	dst = appendUintField(dst, keyVersion, b.Version)
	identityStart := len(dst)
	dst = appendUintField(dst, keySchema, uint64(b.SchemaVersion))
	dst = appendStringField(dst, keyType, majorText, b.Type)
	optionalString(keyMetadata, majorBytes, b.Metadata)
	dst = appendStringField(dst, keyPayload, majorBytes, b.Payload)
	optionalString(keyAppendID, majorText, b.AppendID)
	optionalUint(keyIndex, b.Index)
	optionalUint(keyTime, b.Time)
	b.identity = dst[identityStart:]
	optionalString(keyAuthor, majorText, b.Author)
	optionalUint(keyReceivedAt, b.ReceivedAt)
	return dst
}

// MaxEncodedSize is an upper bound on what Encode appends.
func (b *Body) MaxEncodedSize() int {
	return 80 + len(b.Type) + len(b.Metadata) + len(b.Payload) + len(b.AppendID) + len(b.Author)
}

// Parse fills b from an encoded body and checks its fields. The error is an *Error.
func (b *Body) Parse(encoded []byte) error {
	if err := b.parse(encoded); err != nil {
		return err
	}
	return nil
}

func (b *Body) parse(encoded []byte) *Error {
	*b = Body{}
	w := walker{data: encoded}
	var seen keySet
	var previous, schema uint64
	identityStart, identityEnd := 0, 0
	for range w.expect(majorMap, "a body") {
		key := w.key(&seen)
		if w.err != nil {
			break
		}
		w.loose = w.loose || key < previous
		previous = key
		switch key {
		case keyVersion:
			b.Version = w.uint("the version")
			identityStart = w.at
		case keySchema:
			schema = w.uint("the schema version")
		case keyType:
			b.Type = w.text("the type")
		case keyMetadata:
			if b.Metadata = w.bytes("the metadata"); len(b.Metadata) == 0 {
				w.fail(malformed("metadata is present but empty"))
			}
		case keyPayload:
			b.Payload = w.bytes("the payload")
		case keyAppendID:
			b.AppendID = w.label("the append id")
		case keyIndex:
			b.Index = w.number("the index")
		case keyTime:
			b.Time = w.number("the time")
		case keyAuthor:
			b.Author = w.label("the author")
		case keyReceivedAt:
			b.ReceivedAt = w.number("the time received")
		default:
			w.skip()
		}
		if key <= keyTime {
			identityEnd = w.at
		}
	}
	switch {
	case w.err != nil && w.err.Kind != Malformed:
		return malformed("a body ends inside a field")
	case w.err != nil:
		return w.err
	case w.at != len(encoded):
		return malformed("a body has bytes after its map")
	case !seen.has(keyType) || !seen.has(keyPayload):
		return malformed("a body lacks its type or its payload")
	case schema > math.MaxUint32:
		return malformed("the schema version does not fit in 32 bits")
	}
	b.SchemaVersion = uint32(schema)
	if b.canonical = !w.loose; b.canonical {
		b.identity = encoded[identityStart:identityEnd]
	}
	return b.check()
}

// label reads optional text, which canonical form leaves out when it is empty.
func (w *walker) label(what string) []byte {
	text := w.text(what)
	if len(text) > MaxLabel || !utf8.Valid(text) {
		w.fail(malformed(what + " is not UTF-8 of at most 256 bytes"))
	}
	w.loose = w.loose || len(text) == 0
	return text
}

// number reads an optional number, which canonical form leaves out when it is zero.
func (w *walker) number(what string) uint64 {
	n := w.uint(what)
	if n > MaxNumber {
		w.fail(malformed(what + " is above 2^53-1"))
	}
	w.loose = w.loose || n == 0
	return n
}

// Check says whether the fields that every event has are within the format. The error is an *Error.
func (b *Body) Check() error {
	if err := b.check(); err != nil {
		return err
	}
	return nil
}

func (b *Body) check() *Error {
	switch {
	case b.Version == 0:
		return malformed("the version is missing or 0")
	case b.SchemaVersion == 0:
		return malformed("the schema version is missing or 0")
	case b.Version > MaxNumber:
		return tooLarge("the version is above 2^53-1")
	case len(b.Type) > MaxType:
		return tooLarge("the type is longer than 65,535 bytes")
	case len(b.Payload)+len(b.Metadata) > MaxContent:
		return tooLarge("payload and metadata are larger than 16 MiB")
	case !utf8.Valid(b.Type):
		return malformed("the type is not UTF-8")
	}
	return nil
}
