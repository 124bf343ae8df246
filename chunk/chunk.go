// Package chunk reads and writes nxch version 1: a CBOR sequence of a header, then sections that
// each have a heading and checksummed blocks, one block for each event. The writer seals what it
// writes, and the reader takes plain and sealed chunks. docs/chunk-format.md has the format.
//
// Items are walked in place rather than through a CBOR library, which is many times slower in
// WebAssembly. The tests hold this package to what fxamacker/cbor reads and writes.
package chunk

import (
	"encoding/binary"
	"strconv"
)

// Limits on what a chunk may hold.
const (
	MaxStreamID = 1 << 10
	MaxType     = 65535
	// MaxContent bounds an event's payload and metadata together.
	MaxContent = 16 << 20
	// MaxNumber bounds versions and positions, so that JavaScript holds them exactly.
	MaxNumber = 1<<53 - 1
	// MaxItem bounds any one item, whatever its keys.
	MaxItem = MaxContent + 1<<17
)

const (
	magic         = "nxch"
	formatVersion = 1
	sealID        = "$seal"
)

// Map keys. Those from 64 up are Ferrylog's own, and a plain reader skips them.
const (
	keyMagic   = 0
	keyFormat  = 1
	keyOrigin  = 2
	keySealed  = 64
	keyStream  = 0
	keyMark    = 65
	keyPlace   = 66
	keySeal    = 67
	keyExtra   = 68
	keyItemCRC = 255 // sorts last, so that it can cover all that precedes it
)

// Header is the first item of a chunk.
type Header struct {
	// Origin optionally names the writer.
	Origin []byte
	// Sealed says that the chunk must end with a seal. A Writer always sets it.
	Sealed bool
	// Extra is for the layer above, such as the description of a backup.
	Extra []byte
}

// Heading starts a section: the blocks up to the next heading belong to its stream.
type Heading struct {
	// Stream is the origin's id, which other writers need not make UTF-8.
	Stream []byte
	Mark   Mark
	// Position, if not zero, is the place in $all of the section's first block, and the others
	// follow without gaps. In a section without blocks it is the place of the erasure.
	Position uint64
	// Extra is for the layer above, such as the records of a backup.
	Extra []byte
}

// Mark says that a stream's events up to and including version Through were erased.
// The zero Mark says nothing.
type Mark struct {
	Through uint64
	// Hash is the running hash of the erased history.
	Hash uint64
	// Deleted says that the stream takes no more events.
	Deleted bool
}

// ErrorKind says in what way a chunk cannot be read.
type ErrorKind int

// The kinds of Error.
const (
	Malformed ErrorKind = iota
	Truncated
	TooLarge
)

// Error describes why reading stopped, and at which item.
type Error struct {
	Kind   ErrorKind
	Offset int64
	Cause  string
}

func (e *Error) Error() string { return e.Cause + " at byte " + strconv.FormatInt(e.Offset, 10) }

func malformed(cause string) *Error { return &Error{Kind: Malformed, Cause: cause} }
func tooLarge(cause string) *Error  { return &Error{Kind: TooLarge, Cause: cause} }

// Checksum is CRC-32C.
func Checksum(data []byte) uint32 { return updateChecksum(0, data) }

// framing is what a seal vouches for: how many items came, and their checksums in order.
type framing struct {
	headings, blocks uint64
	sum              uint32
	unsummed         []byte
}

func (f *framing) add(itemChecksum uint32) {
	f.unsummed = binary.BigEndian.AppendUint32(f.unsummed, itemChecksum)
	if len(f.unsummed) >= 4096 {
		f.fold()
	}
}

func (f *framing) fold() {
	f.sum = updateChecksum(f.sum, f.unsummed)
	f.unsummed = f.unsummed[:0]
}

func (f *framing) seal() [3]uint64 {
	f.fold()
	return [3]uint64{f.headings, f.blocks, uint64(f.sum)}
}
