package jsbridge

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"
	"unsafe"

	"github.com/ferrylog/ferrylog/core"
)

// pageBytes keeps the work that one message gives the page's thread to a few milliseconds.
const pageBytes = 320 << 10

// A read's pages start small, so that the page's thread can begin early, and grow to save messages.
const (
	firstReadBytes = 200 << 10
	mostReadBytes  = 500 << 10
)

// eventPage is a run of events in the form that wasm/src/event.ts reads fastest.
//
// A span is a length times four, plus the index of the part in which the bytes are next. Names and
// Contents hold only ASCII: each is decoded in one call, and its offsets in bytes and in characters
// agree. They are apart so that a kept name does not pin the contents. For Objects, see putObject.
type eventPage [5][]byte

// The parts of an eventPage.
const (
	partNames = iota
	partContents
	partObjects
	partOther
	partRows
)

// pageWriter fills an eventPage.
type pageWriter struct {
	page eventPage
	// previous has the last event's names, where they lie in the page.
	previous [4][]byte
}

// row is an event in the rows, as it lies in WebAssembly's memory: little-endian, without padding.
type row struct {
	version, position, index, time, receivedAt float64
	// These are spans. The names are the stream, the type, the append's id and the author.
	names             [4]uint32
	payload, metadata uint32

	schemaVersion, _ uint32
}

const (
	rowBytes = int(unsafe.Sizeof(row{}))
	// sameAsPrevious is the span of a name that the event before has too. The first has "" before it.
	sameAsPrevious = math.MaxUint32
)

func (w *pageWriter) add(event *core.RawEvent) {
	r := (*row)(unsafe.Pointer(&w.room(partRows, rowBytes)[0]))
	w.keep(partRows, rowBytes)
	r.version, r.position, r.index = float64(int64(event.Version)), float64(int64(event.Position)), float64(int64(event.Index))
	r.time, r.receivedAt, r.schemaVersion = float64(int64(event.Time)), float64(int64(event.ReceivedAt)), event.SchemaVersion
	for i, name := range [...]*[]byte{&event.Stream, &event.Type, &event.AppendID, &event.Author} {
		// Names that differ mostly do so at the end, and a whole comparison is slow here.
		size, previous := len(*name), &w.previous[i]
		if size == len(*previous) && (size == 0 || (*name)[size-1] == (*previous)[size-1] && bytes.Equal(*name, *previous)) {
			r.names[i] = sameAsPrevious
			continue
		}
		r.names[i] = w.put(partNames, *name)
		part := w.page[r.names[i]&3]
		*previous = part[len(part)-size:]
	}
	if r.payload, r.metadata = w.putObject(event.Payload), 0; r.payload == 0 {
		r.payload = w.put(partContents, event.Payload)
	}
	if len(event.Metadata) > 0 {
		r.metadata = w.put(partContents, event.Metadata)
	}
}

// room returns the bytes after the end of a part, and keep makes them part of it.
func (w *pageWriter) room(part, size int) []byte {
	p := &w.page[part]
	if cap(*p)-len(*p) < size {
		// Append would grow it by a quarter at a time, and new memory is slow.
		*p = append(make([]byte, 0, 2*len(*p)+size), *p...)
	}
	return (*p)[len(*p) : len(*p)+size]
}

func (w *pageWriter) keep(part, size int) { w.page[part] = w.page[part][:len(w.page[part])+size] }

func (w *pageWriter) put(part int, data []byte) (span uint32) {
	if ascii, _ := copyAndScan(w.room(part, len(data)), data); ascii {
		w.keep(part, len(data))
	} else {
		part = partOther
		w.page[part] = append(w.page[part], data...)
	}
	return uint32(len(data)<<2 | part)
}

// putObject adds a payload to a JSON array, which JavaScript parses in half the time that its
// elements would take. It returns 0 if the payload may not go there.
//
// Payloads need not be JSON, so two of them must never pass for one element. No string goes on past
// the line break between them, and no object into a "{". An array could, but not from a payload
// that ends in "}" and has no "{" after a "[". So the array is right if it has the right length.
func (w *pageWriter) putObject(data []byte) (span uint32) {
	size := len(data)
	if size < 2 || data[0] != '{' || data[size-1] != '}' {
		return 0
	}
	room := w.room(partObjects, 1+size+2)
	if _, bracket := copyAndScan(room[1:1+size], data); bracket && bytes.LastIndexByte(data, '{') > bytes.IndexByte(data, '[') {
		return 0
	}
	if room[0], room[1+size], room[2+size] = '[', '\n', ']'; len(w.page[partObjects]) > 0 {
		room[0] = ' '
		w.page[partObjects][len(w.page[partObjects])-1] = ','
	}
	w.keep(partObjects, len(room))
	return uint32(size<<2 | partObjects)
}

// copyAndScan copies, and says whether all bytes are ASCII and whether one is "[". It goes a word
// at a time. In WebAssembly, copy is a call out of the module, which costs more than these few
// bytes, and encoding/binary makes a load for each byte.
func copyAndScan(to, data []byte) (ascii, bracket bool) {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	var all, brackets uint64
	if len(data) < 8 {
		for i, b := range data {
			to[i], all, bracket = b, all|uint64(b), bracket || b == '['
		}
		return all&highBits == 0, bracket
	}
	source, target, last := unsafe.Pointer(unsafe.SliceData(data)), unsafe.Pointer(unsafe.SliceData(to)), len(data)-8
	for at := 0; ; at = min(at+8, last) {
		word := *(*uint64)(unsafe.Add(source, at))
		*(*uint64)(unsafe.Add(target, at)), all = word, all|word
		// Only a byte that is zero borrows, and so gains its high bit.
		word ^= '[' * ones
		if brackets |= (word - ones) &^ word; at == last {
			return all&highBits == 0, brackets&highBits != 0
		}
	}
}

func (w *pageWriter) size() int {
	p := &w.page
	return len(p[partNames]) + len(p[partContents]) + len(p[partObjects]) + len(p[partOther]) + len(p[partRows])
}

func (w *pageWriter) reset() {
	for i := range w.page {
		w.page[i] = w.page[i][:0]
	}
	clear(w.previous[:])
}

// spareWriters saves each short read from growing buffers of its own.
var spareWriters = make(chan *pageWriter, 2)

func newPageWriter() *pageWriter {
	select {
	case w := <-spareWriters:
		return w
	default:
		return new(pageWriter)
	}
}

func (w *pageWriter) release() {
	if w.reset(); !slices.ContainsFunc(w.page[:], func(part []byte) bool { return cap(part) > 2*mostReadBytes }) {
		select {
		case spareWriters <- w:
		default:
		}
	}
}

// sendEvents passes events to send in pages, which it must not keep. Those before an error are sent.
func sendEvents(events iter.Seq2[*core.RawEvent, error], send func(page any) error) (err error) {
	w := newPageWriter()
	defer w.release()
	wanted := firstReadBytes
	for event, failure := range events {
		if err = failure; err != nil {
			break
		}
		if w.add(event); w.size() >= wanted {
			if err := send(&w.page); err != nil {
				return err
			}
			w.reset()
			wanted = min(wanted+wanted/8, mostReadBytes)
		}
	}
	if len(w.page[partRows]) > 0 {
		err = cmp.Or(err, send(&w.page))
	}
	return err
}

// pageOf puts a few events on one page, to be a part of a result or an item.
func pageOf(events []core.Event) *eventPage {
	w := new(pageWriter)
	w.room(partRows, len(events)*rowBytes)
	for i := range events {
		w.add(new(events[i].Raw()))
	}
	return &w.page
}

func rawEvents(events []core.Event) iter.Seq2[*core.RawEvent, error] {
	return func(yield func(*core.RawEvent, error) bool) {
		var raw core.RawEvent
		for i := range events {
			if raw = events[i].Raw(); !yield(&raw, nil) {
				return
			}
		}
	}
}

// tellEvents passes any number of events to a hook, a page at a time.
func (c *call) tellEvents(hook string, events iter.Seq2[*core.RawEvent, error]) error {
	return sendEvents(events, func(page any) error {
		c.tell(hook, page)
		return nil
	})
}
