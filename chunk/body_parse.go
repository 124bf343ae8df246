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
// Every read of every event goes through it, so it makes no calls, which are slow in WebAssembly.
func (b *Body) takeCanonical(data []byte) bool {
	*b = Body{}
	var fields, required byte
	var identityStart, identityEnd int
	at, previous := 1, -1
	for at+1 < len(data) {
		key := int(data[at])
		if key >= 24 {
			if at++; key != 24 || data[at] < 24 || at+1 == len(data) {
				return false
			}
			key = int(data[at])
		}
		major, n := int(data[at+1]&0xe0), uint64(data[at+1]&0x1f)
		var least uint64
		switch at += 2; {
		case n < 24:
		case n == 24 && at < len(data):
			n, least, at = uint64(data[at]), 24, at+1
		case n == 25 && at+2 <= len(data):
			n, least, at = uint64(binary.BigEndian.Uint16(data[at:])), 1<<8, at+2
		case n == 26 && at+4 <= len(data):
			n, least, at = uint64(binary.BigEndian.Uint32(data[at:])), 1<<16, at+4
		case n == 27 && at+8 <= len(data):
			n, least, at = binary.BigEndian.Uint64(data[at:]), 1<<32, at+8
		default:
			return false
		}
		start := at
		if major != majorUint {
			if n > uint64(len(data)-at) {
				return false
			}
			at += int(n)
		}
		switch {
		case n < least || key <= previous:
			return false
		case key == keyVersion && major == majorUint:
			b.Version, identityStart, required = n, at, required+1
		case key == keySchema && major == majorUint && n <= math.MaxUint32:
			b.SchemaVersion, required = uint32(n), required+1
		case key == keyType && major == majorText:
			b.Type, required = data[start:at:at], required+1
		case key == keyPayload && major == majorBytes:
			b.Payload, required = data[start:at:at], required+1
		case n == 0: // Encode leaves out an optional field that is empty or zero
			return false
		case key == keyAppendID && major == majorText:
			b.AppendID = data[start:at:at]
		case key == keyTime && major == majorUint:
			b.Time = n
		case key == keyMetadata && major == majorBytes:
			b.Metadata = data[start:at:at]
		case key == keyIndex && major == majorUint:
			b.Index = n
		case key == keyAuthor && major == majorText:
			b.Author = data[start:at:at]
		case key == keyReceivedAt && major == majorUint:
			b.ReceivedAt = n
		default:
			return false
		}
		if previous, fields = key, fields+1; key <= keyTime {
			identityEnd = at
		}
	}
	if required != 4 || at != len(data) || data[0] != majorMap|fields {
		return false
	}
	b.identity = data[identityStart:identityEnd]
	return true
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
