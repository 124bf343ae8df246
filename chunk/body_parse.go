package chunk

import (
	"encoding/binary"
	"math"
)

// Parse fills b from an encoded body and checks its fields' ranges. The error is an *Error.
// It is for bodies that passed a Reader or Check before, so it does not check their UTF-8 again.
func (b *Body) Parse(encoded []byte) error {
	if _, err := b.parse(encoded); err != nil {
		return err
	}
	return nil
}

// parse also returns the canonical form, which is encoded itself unless another writer made it.
func (b *Body) parse(encoded []byte) (canonical []byte, err *Error) {
	if !b.takeCanonical(encoded) {
		if err := b.takeLoose(encoded); err != nil {
			return nil, err
		}
		encoded = b.Encode(nil)
	}
	return encoded, b.checkSizes()
}

// takeCanonical reads exactly what Encode writes, and says whether that is what it was given.
// Every read of every event goes through it, so it expects each field rather than look it up.
func (b *Body) takeCanonical(data []byte) bool {
	*b = Body{}
	if len(data) < 2 || data[1] != keyVersion {
		return false
	}
	var schema uint64
	fields, at := byte(4), 2
	b.Version, at = shortestHead(data, at, majorUint)
	identityStart := at
	schema, at = shortestHead(data, afterKey(data, at, keySchema), majorUint)
	b.Type, at = shortestString(data, afterKey(data, at, keyType), majorText)
	if at < len(data) && data[at] == keyMetadata {
		if b.Metadata, at = shortestString(data, at+1, majorBytes); len(b.Metadata) == 0 {
			return false
		}
		fields++
	}
	b.Payload, at = shortestString(data, afterKey(data, at, keyPayload), majorBytes)
	identityEnd := at
	for previous := byte(0); at+1 < len(data); fields++ {
		key := data[at+1]
		if data[at] != majorUint|24 || key <= previous {
			return false
		}
		switch previous, at = key, at+2; key {
		case keyAppendID:
			b.AppendID, at = shortestString(data, at, majorText)
		case keyIndex:
			b.Index, at = shortestHead(data, at, majorUint)
		case keyTime:
			b.Time, at = shortestHead(data, at, majorUint)
		case keyAuthor:
			b.Author, at = shortestString(data, at, majorText)
		case keyReceivedAt:
			b.ReceivedAt, at = shortestHead(data, at, majorUint)
		default:
			return false
		}
		if key <= keyTime {
			identityEnd = at
		}
	}
	// Encode leaves out what is empty or zero, so each optional field that came must have a value.
	written := 4 + min(len(b.Metadata), 1) + min(len(b.AppendID), 1) + min(len(b.Author), 1) +
		int(min(b.Index, 1)+min(b.Time, 1)+min(b.ReceivedAt, 1))
	if at != len(data) || data[0] != majorMap|fields || int(fields) != written || schema > math.MaxUint32 {
		return false
	}
	b.SchemaVersion, b.identity = uint32(schema), data[identityStart:identityEnd]
	return true
}

// nowhere is the offset after a step that did not find what it expected. All later steps return it.
const nowhere = math.MaxInt32

func afterKey(data []byte, at int, key byte) int {
	if at < len(data) && data[at] == key {
		return at + 1
	}
	return nowhere
}

func shortestHead(data []byte, at int, major byte) (n uint64, next int) {
	if at >= len(data) {
		return 0, nowhere
	}
	var least uint64
	switch info, rest := data[at]-major, data[at+1:]; {
	case info < 24:
		return uint64(info), at + 1
	case info == 24 && len(rest) >= 1:
		n, least, next = uint64(rest[0]), 24, at+2
	case info == 25 && len(rest) >= 2:
		n, least, next = uint64(binary.BigEndian.Uint16(rest)), 1<<8, at+3
	case info == 26 && len(rest) >= 4:
		n, least, next = uint64(binary.BigEndian.Uint32(rest)), 1<<16, at+5
	case info == 27 && len(rest) >= 8:
		n, least, next = binary.BigEndian.Uint64(rest), 1<<32, at+9
	default:
		return 0, nowhere
	}
	if n < least {
		return 0, nowhere
	}
	return n, next
}

func shortestString(data []byte, at int, major byte) (text []byte, next int) {
	size, at := shortestHead(data, at, major)
	if at > len(data) || size > uint64(len(data)-at) {
		return nil, nowhere
	}
	next = at + int(size)
	return data[at:next:next], next
}

// takeLoose reads a body with its keys in any order, heads of any width, and keys that we do not know.
func (b *Body) takeLoose(encoded []byte) *Error {
	*b = Body{}
	w := walker{data: encoded}
	var seen keySet
	var schema uint64
	for fields := w.expect(majorMap, "a body"); fields > 0 && w.err == nil; fields-- {
		switch w.key(&seen) {
		case keyVersion:
			b.Version = w.uint("the version")
		case keySchema:
			schema = w.uint("the schema version")
		case keyType:
			b.Type = w.text("the type")
		case keyMetadata:
			b.Metadata = w.bytes("the metadata")
		case keyPayload:
			b.Payload = w.bytes("the payload")
		case keyAppendID:
			b.AppendID = w.text("the append id")
		case keyIndex:
			b.Index = w.uint("the index")
		case keyTime:
			b.Time = w.uint("the time")
		case keyAuthor:
			b.Author = w.text("the author")
		case keyReceivedAt:
			b.ReceivedAt = w.uint("the time received")
		default:
			w.skip()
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
	case seen.has(keyMetadata) && len(b.Metadata) == 0:
		return malformed("metadata is present but empty")
	case schema > math.MaxUint32:
		return malformed("the schema version does not fit in 32 bits")
	}
	b.SchemaVersion = uint32(schema)
	return nil
}
