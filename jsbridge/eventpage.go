package jsbridge

import (
	"iter"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/ferrylog/ferrylog/core"
)

// pageBytes keeps the work that one message gives the page's thread to a few milliseconds.
const pageBytes = 320 << 10

// eventPage is a run of events in the form that wasm/src/event.ts reads fastest.
//
// A span is a length times two, plus one if the bytes are next in Other. If not, they are next in
// Names or Contents, which hold only ASCII: each is decoded in one call, and its offsets in bytes
// and in characters agree. They are apart so that a kept name does not pin the contents.
type eventPage struct {
	_                            struct{} `cbor:",toarray"`
	Rows, Names, Contents, Other []byte

	previous [4]string
}

// row is an event in Rows, as it lies in WebAssembly's memory: little-endian, without padding.
type row struct {
	version, position, index, time, receivedAt float64
	// These are spans.
	stream, eventType, appendID, author, payload, metadata uint32

	schemaVersion, _ uint32
}

const (
	rowBytes = int(unsafe.Sizeof(row{}))
	// sameAsPrevious is the span of a name that the event before has too. The first has "" before it.
	sameAsPrevious = math.MaxUint32
)

func (p *eventPage) add(event *core.Event) {
	p.Rows = slices.Grow(p.Rows, rowBytes)[:len(p.Rows)+rowBytes]
	r := (*row)(unsafe.Pointer(&p.Rows[len(p.Rows)-rowBytes]))
	r.version, r.position, r.index = float64(int64(event.Version)), float64(int64(event.Position)), float64(int64(event.ID.Index))
	r.time, r.receivedAt, r.schemaVersion = millis(event.Time), millis(event.ReceivedAt), event.SchemaVersion
	r.stream = p.putName(&p.previous[0], event.Stream)
	r.eventType = p.putName(&p.previous[1], event.Type)
	r.appendID = p.putName(&p.previous[2], event.ID.Append)
	r.author = p.putName(&p.previous[3], event.Author)
	r.payload, r.metadata = p.put(&p.Contents, event.Payload), 0
	if len(event.Metadata) > 0 {
		r.metadata = p.put(&p.Contents, event.Metadata)
	}
}

func (p *eventPage) putName(previous *string, name string) (span uint32) {
	// Comparing bytes is slow here, and core gives a repeated name the same ones.
	if len(name) == len(*previous) && (name == "" || unsafe.StringData(name) == unsafe.StringData(*previous)) {
		return sameAsPrevious
	}
	*previous = name
	return p.put(&p.Names, unsafe.Slice(unsafe.StringData(name), len(name)))
}

func (p *eventPage) put(ascii *[]byte, data []byte) (span uint32) {
	start := len(*ascii)
	if cap(*ascii)-start < len(data) {
		*ascii = slices.Grow(*ascii, len(data))
	}
	if copyIsASCII((*ascii)[start:start+len(data)], data) {
		*ascii = (*ascii)[:start+len(data)]
		return uint32(len(data)) << 1
	}
	p.Other = append(p.Other, data...)
	return uint32(len(data))<<1 | 1
}

// copyIsASCII copies and checks in one pass, a word at a time. In WebAssembly, copy is a call out of
// the module, which costs more than these few bytes, and encoding/binary makes a load for each byte.
func copyIsASCII(to, data []byte) bool {
	var all uint64
	if len(data) < 8 {
		for i, b := range data {
			to[i], all = b, all|uint64(b)
		}
	} else {
		source, target, last := unsafe.Pointer(unsafe.SliceData(data)), unsafe.Pointer(unsafe.SliceData(to)), len(data)-8
		for at := 0; at < last; at += 8 {
			word := *(*uint64)(unsafe.Add(source, at))
			*(*uint64)(unsafe.Add(target, at)), all = word, all|word
		}
		word := *(*uint64)(unsafe.Add(source, last))
		*(*uint64)(unsafe.Add(target, last)), all = word, all|word
	}
	return all&0x8080808080808080 == 0
}

func millis(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli())
}

func (p *eventPage) full() bool {
	return len(p.Rows)+len(p.Names)+len(p.Contents)+len(p.Other) >= pageBytes
}

func (p *eventPage) reset() {
	*p = eventPage{Rows: p.Rows[:0], Names: p.Names[:0], Contents: p.Contents[:0], Other: p.Other[:0]}
}

// sparePages saves each short read from growing buffers of its own.
var sparePages = make(chan *eventPage, 2)

func newPage() *eventPage {
	select {
	case page := <-sparePages:
		return page
	default:
		return new(eventPage)
	}
}

func (p *eventPage) release() {
	if p.reset(); cap(p.Names)+cap(p.Contents)+cap(p.Other) <= keptFrameBytes {
		select {
		case sparePages <- p:
		default:
		}
	}
}

// sendEvents passes events to send in pages, which it must not keep. Those before an error are sent.
func sendEvents(events iter.Seq2[core.Event, error], send func(page any) error) (err error) {
	page := newPage()
	defer page.release()
	for event, failure := range events {
		if err = failure; err != nil {
			break
		}
		if page.add(&event); page.full() {
			if err := send(page); err != nil {
				return err
			}
			page.reset()
		}
	}
	if len(page.Rows) > 0 {
		err = firstError(err, send(page))
	}
	return err
}

// pageOf puts a few events on one page, to be a part of a result or an item.
func pageOf(events []core.Event) *eventPage {
	page := new(eventPage)
	if len(events) > 0 {
		page.Rows = make([]byte, 0, len(events)*rowBytes)
	}
	for i := range events {
		page.add(&events[i])
	}
	return page
}

// tellEvents passes any number of events to a hook, a page at a time.
func (c *call) tellEvents(hook string, events []core.Event) {
	page := newPage()
	defer page.release()
	for i := range events {
		if page.add(&events[i]); page.full() || i == len(events)-1 {
			c.tell(hook, page)
			page.reset()
		}
	}
}
