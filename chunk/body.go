package chunk

import (
	"cmp"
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

	identity []byte
}

// Identity returns, after Encode or Parse, the part that the event's writer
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

// Check says whether the fields are within the format. The error is an *Error.
func (b *Body) Check() error {
	if err := cmp.Or(b.checkSizes(), b.checkText()); err != nil {
		return err
	}
	return nil
}

func (b *Body) checkSizes() *Error {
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
	case b.Index|b.Time|b.ReceivedAt > MaxNumber:
		return malformed("the index or a time is above 2^53-1")
	case len(b.AppendID) > MaxLabel || len(b.Author) > MaxLabel:
		return malformed("the append id or the author is longer than 256 bytes")
	}
	return nil
}

func (b *Body) checkText() *Error {
	switch {
	case !utf8.Valid(b.Type):
		return malformed("the type is not UTF-8")
	case !utf8.Valid(b.AppendID) || !utf8.Valid(b.Author):
		return malformed("the append id or the author is not UTF-8")
	}
	return nil
}
