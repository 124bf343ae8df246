package chunk

import "io"

const writeBufferSize = 256 << 10

// Writer writes one sealed chunk. The first error sticks, and Close returns it too.
type Writer struct {
	out     io.Writer
	buffer  []byte
	framing framing
	err     error
}

// NewWriter starts a chunk. Until Close has written the seal, readers take it for truncated.
func NewWriter(out io.Writer, header Header) *Writer {
	w := &Writer{out: out}
	item := []byte{majorMap | 3}
	item = appendStringField(item, keyMagic, majorBytes, []byte(magic))
	item = appendUintField(item, keyFormat, formatVersion)
	if len(header.Origin) > 0 {
		item = appendStringField(item, keyOrigin, majorBytes, header.Origin)
		item[0]++
	}
	w.buffer = appendUintField(item, keySealed, 1)
	w.finishMap(0, header.Extra)
	return w
}

// finishMap ends the map that begins at start with its extra bytes and its checksum.
func (w *Writer) finishMap(start int, extra []byte) {
	if len(extra) > 0 {
		w.buffer = appendStringField(w.buffer, keyExtra, majorBytes, extra)
		w.buffer[start]++
	}
	w.buffer[start]++
	sum := Checksum(w.buffer[start:])
	w.buffer = appendUintField(w.buffer, keyItemCRC, uint64(sum))
	w.framing.add(sum)
}

func (w *Writer) startHeading(stream []byte) (start int) {
	start = len(w.buffer)
	w.buffer = appendStringField(append(w.buffer, majorMap|1), keyStream, majorBytes, stream)
	return start
}

// Heading starts a section.
func (w *Writer) Heading(heading Heading) error {
	start := w.startHeading(heading.Stream)
	if mark := heading.Mark; mark != (Mark{}) {
		fields := [3]uint64{mark.Through, mark.Hash, 0}
		if mark.Deleted {
			fields[2] = 1
		}
		w.buffer = appendTripleField(w.buffer, keyMark, fields)
		w.buffer[start]++
	}
	if heading.Position > 0 {
		w.buffer = appendUintField(w.buffer, keyPlace, heading.Position)
		w.buffer[start]++
	}
	w.finishMap(start, heading.Extra)
	w.framing.headings++
	return w.flushAbove(writeBufferSize)
}

// Block adds an event, as Body.Encode wrote it, to the current section.
func (w *Writer) Block(body []byte) error {
	sum := Checksum(body)
	w.buffer = appendHead(append(w.buffer, majorArray|2), majorUint, uint64(sum))
	w.buffer = append(appendHead(w.buffer, majorBytes, uint64(len(body))), body...)
	w.framing.add(sum)
	w.framing.blocks++
	return w.flushAbove(writeBufferSize)
}

// Close writes the seal. It does not close the underlying writer.
func (w *Writer) Close() error {
	start := w.startHeading([]byte(sealID))
	w.buffer = appendTripleField(w.buffer, keySeal, w.framing.seal())
	w.buffer[start]++
	w.finishMap(start, nil)
	return w.flushAbove(0)
}

func (w *Writer) flushAbove(size int) error {
	if len(w.buffer) > size {
		if w.err == nil {
			_, w.err = w.out.Write(w.buffer)
		}
		w.buffer = w.buffer[:0]
	}
	return w.err
}
