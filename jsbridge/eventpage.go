package jsbridge

import (
	"encoding/binary"
	"iter"
	"math"
	"time"
	"unsafe"

	"github.com/ferrylog/ferrylog/core"
)

// pageBytes keeps the work that one message gives the page's thread near a millisecond.
const pageBytes = 160 << 10

// eventPage is a run of events in the form that wasm/src/event.ts reads fastest.
//
// Each event has a row of rowBytes, little-endian:
//
//	 0 stream   4 type   8 append id   12 author   16 payload   20 metadata    spans
//	24 schema version                                                          uint32
//	28 version   36 position   44 index   52 time   60 time received           float64
//
// A span is a length times two, plus one if the bytes are next in Other. If not, they are next in
// Names or Contents, which hold only ASCII: each is decoded in one call, and its offsets in bytes
// and in characters agree. They are apart so that a kept name does not pin the contents.
type eventPage struct {
	_                            struct{} `cbor:",toarray"`
	Rows, Names, Contents, Other []byte

	previous [4]string
}

const (
	rowBytes = 68
	// sameAsPrevious is the span of a name that the event before has too. The first has "" before it.
	sameAsPrevious = math.MaxUint32
)

func (p *eventPage) add(event *core.Event) {
	var row [rowBytes]byte
	order := binary.LittleEndian
	for i, name := range [...]string{event.Stream, event.Type, event.ID.Append, event.Author} {
		span := uint32(sameAsPrevious)
		if name != p.previous[i] {
			span, p.previous[i] = p.put(&p.Names, unsafe.Slice(unsafe.StringData(name), len(name))), name
		}
		order.PutUint32(row[4*i:], span)
	}
	order.PutUint32(row[16:], p.put(&p.Contents, event.Payload))
	if len(event.Metadata) > 0 {
		order.PutUint32(row[20:], p.put(&p.Contents, event.Metadata))
	}
	order.PutUint32(row[24:], event.SchemaVersion)
	order.PutUint64(row[28:], math.Float64bits(float64(int64(event.Version))))
	order.PutUint64(row[36:], math.Float64bits(float64(int64(event.Position))))
	order.PutUint64(row[44:], math.Float64bits(float64(int64(event.ID.Index))))
	order.PutUint64(row[52:], math.Float64bits(millis(event.Time)))
	order.PutUint64(row[60:], math.Float64bits(millis(event.ReceivedAt)))
	p.Rows = append(p.Rows, row[:]...)
}

func (p *eventPage) put(ascii *[]byte, data []byte) (span uint32) {
	if isASCII(data) {
		*ascii = append(*ascii, data...)
		return uint32(len(data)) << 1
	}
	p.Other = append(p.Other, data...)
	return uint32(len(data))<<1 | 1
}

func isASCII(data []byte) bool {
	var all uint64
	for ; len(data) >= 8; data = data[8:] {
		// One load: in WebAssembly, encoding/binary makes eight.
		all |= *(*uint64)(unsafe.Pointer(unsafe.SliceData(data)))
	}
	for _, b := range data {
		all |= uint64(b)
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
