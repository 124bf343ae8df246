package core

import (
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
