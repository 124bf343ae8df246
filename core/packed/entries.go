package packed

import (
	"encoding/binary"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

// fields reads the parts of a value in turn. After one that does not fit, all are zero and bad is set.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) number() uint64 {
	n, width := binary.Uvarint(f.rest)
	if width <= 0 {
		f.rest, f.bad = nil, true
		return 0
	}
	f.rest = f.rest[width:]
	return n
}

func (f *fields) take(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.rest, f.bad = nil, true
		return nil
	}
	taken := f.rest[:n:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fields) bytes() []byte { return f.take(f.number()) }

func (f *fields) hash() uint64 {
	if raw := f.take(8); raw != nil {
		return binary.LittleEndian.Uint64(raw)
	}
	return 0
}

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func appendBytes[T string | []byte](dst []byte, data T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

func flag(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// In $all, the key is the position, and the value the version, the stream id and the body.

func positionRange(low, high uint64) core.Range {
	return core.Range{From: core.KeyNumber(low), To: core.KeyNumber(high + 1)}
}

func keyNumber(key string) uint64 {
	key = key[len(key)-8:]
	return uint64(key[0])<<56 | uint64(key[1])<<48 | uint64(key[2])<<40 | uint64(key[3])<<32 |
		uint64(key[4])<<24 | uint64(key[5])<<16 | uint64(key[6])<<8 | uint64(key[7])
}

func appendAllHead(dst []byte, row *core.Row) []byte {
	return appendBytes(binary.AppendUvarint(dst, row.Version), row.Stream)
}

func decodeAllEntry(key string, value []byte, row *core.Row) error {
	// Every row of a read passes here, and these calls are inlined where those of fields are not.
	version, versionBytes := binary.Uvarint(value)
	value = value[max(versionBytes, 0):]
	size, sizeBytes := binary.Uvarint(value)
	value = value[max(sizeBytes, 0):]
	if len(key) != 8 || versionBytes <= 0 || size == 0 || size > uint64(min(len(value), chunk.MaxStreamID)) {
		return core.Errorf(core.ErrCorrupt, "the row of $all with key %x has a damaged stream id", key)
	}
	row.Version, row.Stream, row.Position, row.Body = version, view(value[:size]), keyNumber(key), value[size:]
	return nil
}

// Among the events by stream, the key is the stream id, a zero and the version. The value is the
// position and the body's size, and then the body unless it is large and kept in $all alone.
// An erasure sorts after the stream's events, by its position.
const (
	eventKeySuffix = 9
	erasureFlag    = 1 << 63
	largeBodyBytes = 8 << 10
)

func appendEventKey(dst []byte, stream string, version uint64) []byte {
	return binary.BigEndian.AppendUint64(append(append(dst, stream...), 0), version)
}

func versionRange(stream string, low, high uint64) core.Range {
	return core.Range{From: view(appendEventKey(nil, stream, low)), To: view(appendEventKey(nil, stream, high+1))}
}

func streamOfEventKey(key string) string { return key[:max(len(key)-eventKeySuffix, 0)] }

// decodeEventEntry leaves row.Body empty where the body is in $all.
func decodeEventEntry(key string, value []byte, row *core.Row) (size int, err error) {
	f := fields{rest: value}
	position, bodySize := f.number(), f.number()
	if len(key) <= eventKeySuffix || f.bad || bodySize > chunk.MaxItem {
		return 0, core.Errorf(core.ErrCorrupt, "the event with key %q is damaged", key)
	}
	*row = core.Row{Stream: streamOfEventKey(key), Position: position, Version: keyNumber(key), Body: f.rest}
	if row.Version >= erasureFlag {
		row.Version = 0
	}
	return int(bodySize), nil
}

// Among the heads, the key is the stream id. The mark is left out where there is none.

func appendStreamState(dst []byte, s *core.StreamState) []byte {
	dst = binary.LittleEndian.AppendUint64(appendNumbers(dst, s.Head.Version, s.Position), s.Head.Hash)
	if s.Mark == (chunk.Mark{}) {
		return dst
	}
	return binary.LittleEndian.AppendUint64(appendNumbers(dst, s.Mark.Through, flag(s.Mark.Deleted)), s.Mark.Hash)
}

func decodeStreamState(id string, value []byte) (core.StreamState, error) {
	f := fields{rest: value}
	s := core.StreamState{ID: id}
	s.Head.Version, s.Position, s.Head.Hash = f.number(), f.number(), f.hash()
	if len(f.rest) > 0 {
		s.Mark.Through, s.Mark.Deleted, s.Mark.Hash = f.number(), f.number() != 0, f.hash()
	}
	if f.bad || s.Mark.Through > s.Head.Version || s.Head.Version > chunk.MaxNumber {
		err := core.Errorf(core.ErrCorrupt, "the head of stream %q is damaged", id)
		err.Stream = id
		return s, err
	}
	return s, nil
}
