package chunk

import (
	"errors"
	"io"
	"math"
)

// Kind says what a Reader has just read.
type Kind int

// The kinds of item.
const (
	// KindHeading: see Reader.Heading.
	KindHeading Kind = iota + 1
	// KindBlock: see Reader.Body and Reader.Encoded.
	KindBlock
	// KindCorruptBlock is a block whose checksum fails. Reading may go on.
	KindCorruptBlock
)

const (
	firstBufferSize = 4 << 10
	fullBufferSize  = 1 << 20
)

// Reader reads a chunk item by item, in memory bounded by its largest item.
// It never writes over bytes that it has handed out, so callers may keep them.
type Reader struct {
	Header Header
	// Heading is that of the current section.
	Heading Heading
	// Body is the block just read, and Encoded is its canonical form.
	Body    Body
	Encoded []byte

	in        io.Reader
	inErr     error
	buffer    []byte // read from in, and not yet consumed
	nextSize  int
	offset    int64
	framing   framing
	inSection bool
	sealSeen  bool
	err       error
}

// NewReader reads the header. Errors in the chunk are *Error; those of in come back unchanged.
func NewReader(in io.Reader) (*Reader, error) {
	r := &Reader{in: in, nextSize: firstBufferSize}
	_, err := r.read(true)
	if errors.Is(err, io.EOF) {
		return nil, malformed("the input is empty")
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Offset is the number of bytes consumed.
func (r *Reader) Offset() int64 { return r.offset }

// Next reads an item. It returns io.EOF at the proper end of the chunk. Any error is final.
func (r *Reader) Next() (Kind, error) {
	for r.err == nil {
		if kind := r.readUsual(); kind != 0 {
			return kind, nil
		}
		kind, err := r.read(false)
		if kind != 0 {
			return kind, nil
		}
		r.err = err
		if err == io.EOF && r.Header.Sealed && !r.sealSeen { //nolint:errorlint // read returns it bare
			r.err = &Error{Truncated, r.offset, "the chunk ends before its seal"}
		}
	}
	return 0, r.err
}

// read consumes one item, and walks it again each time that it proves longer than the buffer.
func (r *Reader) read(header bool) (Kind, error) {
	for {
		w := walker{data: r.buffer[:min(len(r.buffer), MaxItem)]}
		var kind Kind
		if header {
			r.header(&w)
		} else {
			kind = r.item(&w)
		}
		switch {
		case w.err == nil:
			r.buffer = r.buffer[w.at:]
			r.offset += int64(w.at)
			return kind, nil
		case w.err != errShort:
		case r.inErr == nil:
			r.fill(w.need)
			continue
		case r.inErr != io.EOF || len(r.buffer) == 0: //nolint:errorlint // io.Reader returns it bare
			return 0, r.inErr
		}
		return 0, &Error{w.err.Kind, r.offset, w.err.Cause}
	}
}

// fill reads until the buffer has need bytes, or the input ends.
func (r *Reader) fill(need int) {
	if len(r.buffer) > firstBufferSize && need < len(r.buffer)+firstBufferSize {
		// A long item of tiny values would otherwise be walked again for every read.
		need = len(r.buffer) + len(r.buffer)/4
	}
	pieces, _ := r.in.(*Pieces)
	for len(r.buffer) < need && r.inErr == nil {
		if pieces != nil {
			var extended bool
			if r.buffer, extended, r.inErr = pieces.extend(r.buffer); extended || r.inErr != nil {
				continue
			}
			r.nextSize = firstBufferSize
		}
		if len(r.buffer) == cap(r.buffer) {
			// Growth follows the bytes that have come, not the size that an item claims.
			size := max(r.nextSize, min(need, 4*len(r.buffer)))
			r.buffer = append(make([]byte, 0, size), r.buffer...)
			r.nextSize = min(4*r.nextSize, fullBufferSize)
		}
		var n int
		n, r.inErr = r.in.Read(r.buffer[len(r.buffer):cap(r.buffer)])
		r.buffer = r.buffer[:len(r.buffer)+n]
	}
}

func (r *Reader) header(w *walker) {
	var seen keySet
	var header Header
	var name []byte
	var version uint64
	var sum uint32
	major, fields := w.head()
	for ; major == majorMap && fields > 0 && w.err == nil; fields-- {
		start := w.at
		switch w.key(&seen) {
		case keyMagic:
			name = w.bytes("the magic")
		case keyFormat:
			version = w.uint("the format version")
		case keyOrigin:
			header.Origin = w.bytes("the origin")
		case keySealed:
			header.Sealed = w.uint("the seal's announcement") != 0
		case keyExtra:
			header.Extra = w.bytes("the header's extra")
		case keyItemCRC:
			sum = w.itemChecksum(start, fields, "the header")
		default:
			w.skip()
		}
	}
	switch {
	case w.err == errShort:
	case string(name) != magic:
		w.err = malformed("this is not a chunk: it does not start with the nxch header")
	case w.err != nil:
	case version != formatVersion:
		w.fail(malformed("the chunk's format version is not 1"))
	case header.Sealed != seen.has(keyItemCRC):
		w.fail(malformed("the header of a sealed chunk is damaged"))
	default:
		r.Header = header
		r.framing.add(sum)
	}
}

// itemChecksum reads the last field of a map, which starts at start, and checks it.
func (w *walker) itemChecksum(start int, fieldsLeft uint64, what string) uint32 {
	claimed := w.uint("a checksum")
	if w.err == nil && (fieldsLeft != 1 || claimed != uint64(Checksum(w.data[:start]))) {
		w.fail(malformed(what + " fails its checksum"))
	}
	return uint32(claimed)
}

// item reads a heading, a block or the seal, for which it returns no kind.
func (r *Reader) item(w *walker) Kind {
	major, n := w.head()
	switch {
	case w.err != nil:
	case r.sealSeen:
		w.fail(malformed("there is data after the seal"))
	case major == majorMap:
		return r.heading(w, n)
	case major != majorArray || n != 2:
		w.fail(malformed("an item is neither a heading nor a block"))
	case !r.inSection:
		w.fail(malformed("a block comes before any heading"))
	default:
		return r.block(w)
	}
	return 0
}

func (r *Reader) block(w *walker) Kind {
	claimed := w.uint("a block's checksum")
	encoded := w.bytes("a block's body")
	if w.err != nil {
		return 0
	}
	if claimed > math.MaxUint32 {
		w.fail(malformed("a block's checksum does not fit in 32 bits"))
		return 0
	}
	r.framing.add(uint32(claimed))
	r.framing.blocks++
	if uint32(claimed) != Checksum(encoded) {
		return KindCorruptBlock
	}
	var err *Error
	if r.Encoded, err = r.Body.parse(encoded); err == nil {
		err = r.Body.checkText()
	}
	if err != nil {
		w.fail(err)
	}
	return KindBlock
}

func (r *Reader) heading(w *walker, fields uint64) Kind {
	var seen keySet
	var heading Heading
	var seal [3]uint64
	var sum uint32
	for ; fields > 0 && w.err == nil; fields-- {
		start := w.at
		switch w.key(&seen) {
		case keyStream:
			heading.Stream = w.bytes("the stream id")
		case keyMark:
			mark := w.triple("an erasure mark")
			heading.Mark = Mark{Through: mark[0], Hash: mark[1], Deleted: mark[2] != 0}
		case keyPlace:
			heading.Position = w.uint("the position")
		case keySeal:
			seal = w.triple("the seal")
		case keyExtra:
			heading.Extra = w.bytes("a heading's extra")
		case keyItemCRC:
			sum = w.itemChecksum(start, fields, "a heading")
		default:
			w.skip()
		}
	}
	switch {
	case w.err != nil:
	case len(heading.Stream) == 0:
		w.fail(malformed("a heading has no stream id"))
	case len(heading.Stream) > MaxStreamID:
		w.fail(tooLarge("a stream id is longer than 1 KiB"))
	case heading.Mark.Through > MaxNumber || heading.Position > MaxNumber:
		w.fail(tooLarge("a heading has a number above 2^53-1"))
	case r.Header.Sealed != seen.has(keyItemCRC):
		w.fail(malformed("a heading and the header disagree on whether the chunk is sealed"))
	case !seen.has(keySeal):
		r.Heading, r.inSection = heading, true
		r.framing.add(sum)
		r.framing.headings++
		return KindHeading
	case !r.Header.Sealed || seal[0] != r.framing.headings || seal[1] != r.framing.blocks:
		w.fail(malformed("the seal does not match the number of items"))
	case seal != r.framing.seal():
		w.fail(malformed("the seal does not match the checksums of the items"))
	default:
		r.sealSeen = true
	}
	return 0
}
