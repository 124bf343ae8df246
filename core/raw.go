package core

import (
	"slices"
	"unsafe"

	"github.com/ferrylog/ferrylog/chunk"
)

// RawEvent is an event in the store's own memory, for a caller that passes its bytes straight on.
// The caller must not change or keep those: the read's next event may overwrite them.
type RawEvent struct {
	Stream []byte
	// Position is 0 while the event is pending.
	Position uint64
	chunk.Body

	private bool
}

// Raw gives the event as a RawEvent, which shares its bytes.
func (e *Event) Raw() RawEvent {
	raw := RawEvent{Stream: bytesOf(e.Stream), Position: e.Position, Body: new(e.NewEvent()).Body(e.Version)}
	raw.AppendID, raw.Index, raw.Author, raw.ReceivedAt = bytesOf(e.ID.Append), e.ID.Index, bytesOf(e.Author), toMillis(e.ReceivedAt)
	return raw
}

// take fills e from a row, unless that is an erasure or, where types are given, of another type.
func (e *RawEvent) take(row *Row, types []string) (picked bool, err error) {
	if row.isErasure() {
		return false, nil
	}
	if err := row.parse(&e.Body); err != nil {
		return false, err
	}
	e.Stream, e.Version, e.Position, e.private = bytesOf(row.Stream), row.Version, row.Position, row.Private
	return len(types) == 0 || slices.Contains(types, string(e.Type)), nil
}

// eventsOf decodes the rows that take picks.
func eventsOf(rows []Row, types []string) ([]Event, error) {
	return appendEvents(nil, rows, types)
}

func appendEvents(events []Event, rows []Row, types []string) ([]Event, error) {
	events = slices.Grow(events, len(rows))
	var raw RawEvent
	var copies copier
	var event Event
	for i := range rows {
		picked, err := raw.take(&rows[i], types)
		if err != nil {
			return nil, err
		}
		if picked {
			copies.fill(&event, &raw, len(rows)-1-i)
			events = append(events, event)
		}
	}
	return events, nil
}

// copier makes events whose memory is the caller's. It copies into slabs, to save allocations,
// and keeps text apart from payloads, so that a kept id does not pin them.
type copier struct {
	bytes, text []byte
	// expected is about how many bytes are still to come, so that small reads get small slabs.
	expected int
}

const slabBytes = 32 << 10

// fill sets event, which may hold the one before. About so many more are to follow.
func (c *copier) fill(event *Event, raw *RawEvent, following int) {
	c.expected = min((1+following)*(len(raw.Identity())+len(raw.Stream)), slabBytes)
	c.setText(&event.Stream, raw.Stream)
	c.setText(&event.Type, raw.Type)
	c.setText(&event.ID.Append, raw.AppendID)
	c.setText(&event.Author, raw.Author)
	event.Version, event.Position, event.Pending = raw.Version, raw.Position, raw.Position == 0
	event.SchemaVersion, event.ID.Index = raw.SchemaVersion, raw.Index
	event.Time, event.ReceivedAt = fromMillis(raw.Time), fromMillis(raw.ReceivedAt)
	event.Payload, event.Metadata = c.own(raw.Payload, raw.private), c.own(raw.Metadata, raw.private)
}

func (c *copier) setText(field *string, text []byte) {
	if *field == string(text) {
		return
	}
	if copyNames {
		text = keep(&c.text, text, c.expected/8)
	}
	*field = unsafe.String(unsafe.SliceData(text), len(text))
}

func (c *copier) own(data []byte, private bool) []byte {
	switch {
	case len(data) == 0:
		return nil
	case private:
		return data
	}
	return keep(&c.bytes, data, c.expected)
}

// keep copies data to the end of a slab, or to a new one of at least the given size.
func keep(slab *[]byte, data []byte, size int) []byte {
	if cap(*slab)-len(*slab) < len(data) {
		// A new slab for this could leave much of the last one unused.
		if len(data) > slabBytes/8 {
			return slices.Clip(slices.Clone(data))
		}
		*slab = make([]byte, 0, max(len(data), size))
	}
	start := len(*slab)
	*slab = append(*slab, data...)
	return (*slab)[start:len(*slab):len(*slab)]
}
