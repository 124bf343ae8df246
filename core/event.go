package core

import (
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/ferrylog/ferrylog/chunk"
)

// NewEvent is an event to append.
type NewEvent struct {
	Type string
	// SchemaVersion is 1 if left zero.
	SchemaVersion uint32
	Payload       []byte
	Metadata      []byte
	// Time is kept to the millisecond, and is the time of the append if left zero.
	Time time.Time
}

// Event is an event that was read. Its bytes belong to the caller.
type Event struct {
	Stream  string
	Version uint64
	// Position is the event's place in $all, or 0 while it is pending.
	Position      uint64
	Type          string
	SchemaVersion uint32
	// Pending says that the event waits in a replica's outbox. Its version may still change.
	Pending  bool
	Payload  []byte
	Metadata []byte

	// The rest is zero where the event's writer, or a server, did not give it.

	ID         EventID
	Time       time.Time
	Author     string
	ReceivedAt time.Time
}

// EventID is the same on every replica, pending or confirmed.
type EventID struct {
	// Append is the id of the event's append, and Index its place among that append's events.
	Append string
	Index  uint64
}

// String gives the append's id, a colon and the index, or "" if there is no id.
func (id EventID) String() string {
	if id.Append == "" {
		return ""
	}
	return id.Append + ":" + strconv.FormatUint(id.Index, 10)
}

// NewEvent returns the part of the event that its writer chose.
func (e *Event) NewEvent() NewEvent {
	return NewEvent{e.Type, e.SchemaVersion, e.Payload, e.Metadata, e.Time}
}

// NewEventOf returns the part of a block that its writer chose. It shares the block's bytes.
func NewEventOf(body *chunk.Body) NewEvent {
	return NewEvent{string(body.Type), body.SchemaVersion, body.Payload, body.Metadata, fromMillis(body.Time)}
}

// Body returns the event as a block's body, which shares its bytes.
func (e *NewEvent) Body(version uint64) chunk.Body {
	return chunk.Body{
		Version: version, SchemaVersion: max(e.SchemaVersion, 1), Type: bytesOf(e.Type),
		Payload: e.Payload, Metadata: e.Metadata, Time: toMillis(e.Time),
	}
}

// bytesOf gives read-only access to a string without copying it.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

func toMillis(t time.Time) uint64 {
	if t.IsZero() {
		return 0
	}
	return uint64(t.UnixMilli())
}

func fromMillis(millis uint64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(millis))
}

func (r *Row) isErasure() bool { return r.Version == 0 }

func (r *Row) parse(body *chunk.Body) error {
	if err := body.Parse(r.Body); err != nil {
		return Errorf(ErrCorrupt, "version %d of stream %q is damaged: %v", r.Version, r.Stream, err).in(r.Stream)
	}
	if r.Position != 0 && body.Version != r.Version {
		return Errorf(ErrCorrupt, "the row of version %d of stream %q holds version %d", r.Version, r.Stream, body.Version).in(r.Stream)
	}
	return nil
}

// decoder turns rows into events whose memory is the caller's. It copies into slabs, to
// save allocations, and keeps text apart from payloads, so that a kept id does not pin them.
type decoder struct {
	types []string
	body  chunk.Body
	bytes []byte
	text  []byte
	// expected is about how many bytes are still to come, so that small reads get small slabs.
	expected int
}

const slabBytes = 32 << 10

func (d *decoder) expect(rows []Row) {
	if len(rows) > 0 {
		d.expected = min(len(rows)*len(rows[0].Body), slabBytes)
	}
}

// decode fills event, which may hold the one before, unless the row is an erasure or of another type.
func (d *decoder) decode(row *Row, event *Event) (picked bool, err error) {
	if row.isErasure() {
		return false, nil
	}
	body := &d.body
	if err := row.parse(body); err != nil {
		return false, err
	}
	if len(d.types) > 0 && !slices.Contains(d.types, string(body.Type)) {
		return false, nil
	}
	d.setText(&event.Stream, bytesOf(row.Stream))
	d.setText(&event.Type, body.Type)
	d.setText(&event.ID.Append, body.AppendID)
	d.setText(&event.Author, body.Author)
	event.Version, event.Position, event.Pending = row.Version, row.Position, row.Position == 0
	event.SchemaVersion, event.ID.Index = body.SchemaVersion, body.Index
	event.Time, event.ReceivedAt = fromMillis(body.Time), fromMillis(body.ReceivedAt)
	event.Payload, event.Metadata = d.own(body.Payload, row.Private), d.own(body.Metadata, row.Private)
	return true, nil
}

func (d *decoder) setText(field *string, text []byte) {
	if *field == string(text) {
		return
	}
	if copyNames {
		text = keep(&d.text, text, d.expected/8)
	}
	*field = unsafe.String(unsafe.SliceData(text), len(text))
}

func (d *decoder) own(data []byte, private bool) []byte {
	switch {
	case len(data) == 0:
		return nil
	case private:
		return data
	}
	return keep(&d.bytes, data, d.expected)
}

// keep copies data to the end of a slab, or to a new one of at least the given size.
func keep(slab *[]byte, data []byte, size int) []byte {
	if cap(*slab)-len(*slab) < len(data) {
		*slab = make([]byte, 0, max(len(data), size))
	}
	start := len(*slab)
	*slab = append(*slab, data...)
	return (*slab)[start:len(*slab):len(*slab)]
}

// appendEvents decodes the rows that it picks onto events.
func (d *decoder) appendEvents(events []Event, rows []Row) ([]Event, error) {
	d.expect(rows)
	events = slices.Grow(events, len(rows))
	var event Event
	for i := range rows {
		picked, err := d.decode(&rows[i], &event)
		if err != nil {
			return nil, err
		}
		if picked {
			events = append(events, event)
		}
	}
	return events, nil
}
