// Package app builds a program's state on a store: typed events, projections, command handlers and
// durable consumers. It works the same on a server's store and on a replica's.
//
// Payloads, states and commands are JSON, as encoding/json writes it.
package app

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"

	"github.com/ferrylog/ferrylog/core"
)

// Event is an event with its payload decoded. Payload and SchemaVersion are those after upcasting.
type Event[T any] struct {
	core.Event
	Data T
}

// Upcaster turns a payload into that of the next schema version.
type Upcaster func(payload []byte) ([]byte, error)

// Upcast makes an Upcaster from a function between two Go types.
func Upcast[Old, New any](convert func(Old) New) Upcaster {
	return func(payload []byte) ([]byte, error) {
		old, err := decodePayload[Old](payload)
		if err != nil {
			return nil, err
		}
		return encode(convert(old))
	}
}

// EventType ties an event type's name to a Go type. Make one with Type.
type EventType struct {
	name      string
	goType    reflect.Type
	upcasters []Upcaster
	decode    func([]byte) (any, error)
}

// Type declares that events with this type name hold a T. The first upcaster leads from schema
// version 1 to 2, the second from 2 to 3, and T is the version after the last.
func Type[T any](name string, upcasters ...Upcaster) EventType {
	return EventType{name, reflect.TypeFor[T](), upcasters, func(payload []byte) (any, error) {
		return decodePayload[T](payload)
	}}
}

func (t *EventType) schemaVersion() uint32 { return uint32(len(t.upcasters)) + 1 }

// Events is a declaration of event types. E is an interface that all of them implement, so that
// the compiler checks appends; it may be any.
type Events[E any] struct {
	types    []EventType
	byName   map[string]*EventType
	byGoType map[reflect.Type]*EventType
}

// Declare makes a declaration, usually for a package variable. It panics if a name or a Go type
// comes twice, if a type is not an E, or if it has a field that JSON would drop, such as an
// unexported one without the tag `json:"-"`.
func Declare[E any](types ...EventType) *Events[E] {
	d := &Events[E]{types, map[string]*EventType{}, map[reflect.Type]*EventType{}}
	for i := range types {
		t := &types[i]
		if d.byName[t.name] != nil || d.byGoType[t.goType] != nil {
			panic(fmt.Sprintf("app: event type %q or its Go type %v is declared twice", t.name, t.goType))
		}
		if t.goType.Kind() == reflect.Interface || !t.goType.AssignableTo(reflect.TypeFor[E]()) {
			panic(fmt.Sprintf("app: event type %q is a %v, which is not a concrete %v", t.name, t.goType, reflect.TypeFor[E]()))
		}
		if err := checkWritten(t.goType); err != nil {
			panic(fmt.Sprintf("app: event type %q: %v", t.name, err))
		}
		d.byName[t.name], d.byGoType[t.goType] = t, t
	}
	return d
}

// Encode turns values into events for any of the store's appends.
func (d *Events[E]) Encode(values ...E) ([]core.NewEvent, error) {
	events := make([]core.NewEvent, len(values))
	for i, value := range values {
		t := d.byGoType[reflect.TypeOf(value)]
		if t == nil {
			return nil, core.Errorf(core.ErrInvalid, "%T is not a declared event type", value)
		}
		payload, err := encode(value)
		if err != nil {
			return nil, err
		}
		events[i] = core.NewEvent{Type: t.name, SchemaVersion: t.schemaVersion(), Payload: payload}
	}
	return events, nil
}

// Append encodes values and appends them to a stream.
func (d *Events[E]) Append(ctx context.Context, store *core.Store, stream string, expected core.Expectation, values ...E) (core.AppendResult, error) {
	events, err := d.Encode(values...)
	if err != nil {
		return core.AppendResult{}, err
	}
	return store.Append(ctx, stream, events, &core.AppendOptions{Expected: expected})
}

// Decode upcasts and decodes an event. One that is newer than the declaration, by its type or its
// schema version, gives ErrUpgrade, and a payload that does not fit its type ErrMalformed.
func (d *Events[E]) Decode(event core.Event) (Event[E], error) {
	t, err := d.upcast(&event)
	if err != nil {
		return Event[E]{}, err
	}
	data, err := t.decode(event.Payload)
	if err != nil {
		return Event[E]{}, errPayload(&event, err)
	}
	return Event[E]{event, data.(E)}, nil
}

// Read decodes the events of a read, such as store.ReadStream, and ends at the first error.
func (d *Events[E]) Read(events iter.Seq2[core.Event, error]) iter.Seq2[Event[E], error] {
	return func(yield func(Event[E], error) bool) {
		for event, err := range events {
			var decoded Event[E]
			if err == nil {
				decoded, err = d.Decode(event)
			}
			if !yield(decoded, err) || err != nil {
				return
			}
		}
	}
}

// DecodeRuns decodes the events of a batch, such as that of a parked conflict. They have no versions.
func (d *Events[E]) DecodeRuns(runs []core.Run) (events []Event[E], err error) {
	for _, run := range runs {
		for _, e := range run.Events {
			decoded, err := d.Decode(core.Event{
				Stream: run.Stream, Type: e.Type, SchemaVersion: max(e.SchemaVersion, 1),
				Payload: e.Payload, Metadata: e.Metadata, Time: e.Time,
			})
			if err != nil {
				return nil, err
			}
			events = append(events, decoded)
		}
	}
	return events, nil
}

func (d *Events[E]) upcast(event *core.Event) (t *EventType, err error) {
	switch t = d.byName[event.Type]; {
	case t == nil:
		return nil, errEvent(core.ErrUpgrade, event, "has a type that this code does not declare")
	case event.SchemaVersion > t.schemaVersion():
		return nil, errEvent(core.ErrUpgrade, event, "has schema version %d, and this code knows only up to %d",
			event.SchemaVersion, t.schemaVersion())
	}
	for _, upcast := range t.upcasters[max(event.SchemaVersion, 1)-1:] {
		if event.Payload, err = upcast(event.Payload); err != nil {
			return nil, errPayload(event, err)
		}
	}
	event.SchemaVersion = t.schemaVersion()
	return t, nil
}

func decodePayload[T any](payload []byte) (data T, err error) {
	if len(payload) > 0 {
		err = json.Unmarshal(payload, &data)
	}
	return data, err
}

func errPayload(event *core.Event, cause error) error {
	return errEvent(core.ErrMalformed, event, "cannot be decoded: %w", cause)
}

func errEvent(code core.Code, event *core.Event, format string, args ...any) error {
	err := core.Errorf(code, "event %d of stream %q (%s) %w", event.Version, event.Stream, event.Type, fmt.Errorf(format, args...))
	err.Stream = event.Stream
	return err
}
