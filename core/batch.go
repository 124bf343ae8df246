package core

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/ferrylog/ferrylog/chunk"
)

// MaxAppend bounds one append, in bytes. It counts stream ids, types, payloads, metadata, notes,
// and for each run and each event the append's id and 32 bytes.
const MaxAppend = 32 << 20

const overheadBytes = 32

// Batch is one append, as a replica keeps it and a server decides it.
type Batch struct {
	ID string
	// Attempt counts the times that the app has queued the batch, from 1.
	Attempt uint64
	Runs    []Run
	// Note and Command never leave the replica. See AppendOptions.
	Note, Command []byte

	author string
	// now is the time received, and the time of events that have none unless keepTimes is set.
	now       uint64
	keepTimes bool
	// fresh says that ID was made just now, so that no earlier append can have it.
	fresh bool
}

// Check says whether the batch is within the rules that do not depend on what a store holds.
func (b *Batch) Check() error {
	_, err := b.check()
	return err
}

func (b *Batch) check() (size int, err error) {
	if len(b.Runs) == 0 {
		return 0, Errorf(ErrInvalid, "an append needs at least one stream")
	}
	if !b.fresh {
		err = checkName("append id", b.ID, chunk.MaxLabel)
	}
	if err == nil && b.author != "" {
		err = checkName("author", b.author, chunk.MaxLabel)
	}
	if err != nil {
		return 0, err
	}
	size = len(b.Note) + len(b.Command)
	for i := range b.Runs {
		run := &b.Runs[i]
		if err := run.check(); err != nil {
			err.Run = i
			return 0, err
		}
		size += len(run.Stream) + (1+len(run.Events))*(len(b.ID)+overheadBytes)
		for e := range run.Events {
			event := &run.Events[e]
			size += len(event.Type) + len(event.Payload) + len(event.Metadata)
		}
	}
	if size > MaxAppend {
		return 0, Errorf(ErrTooLarge, "the append has %d bytes, and the limit is 32 MiB", size)
	}
	return size, nil
}

func (r *Run) check() *Error {
	if err := CheckStreamID(r.Stream); err != nil {
		return AsError(err)
	}
	for i := range r.Events {
		body := r.Events[i].Body(1)
		// A time of 0 is stored as none, and would turn into the time of the append.
		if body.Time > chunk.MaxNumber || body.Time == 0 && !r.Events[i].Time.IsZero() {
			return Errorf(ErrInvalid, "event %d for stream %q has a time that is not after 1970-01-01T00:00:00Z", i, r.Stream).in(r.Stream)
		}
		if bad, failed := body.Check().(*chunk.Error); failed { //nolint:errorlint // Check wraps nothing
			code := ErrInvalid
			if bad.Kind == chunk.TooLarge {
				code = ErrTooLarge
			}
			return Errorf(code, "event %d for stream %q: %s", i, r.Stream, bad.Cause).in(r.Stream)
		}
	}
	return nil
}

func (b *Batch) streams() []string {
	ids := make([]string, len(b.Runs))
	for i := range b.Runs {
		ids[i] = b.Runs[i].Stream
	}
	return ids
}

func (b *Batch) eventCount() (count int) {
	for i := range b.Runs {
		count += len(b.Runs[i].Events)
	}
	return count
}

// body stamps one of the batch's events. A replica and its server both use it, which is why they
// arrive at the same running hash.
func (b *Batch) body(event *NewEvent, version uint64, index int) chunk.Body {
	body := event.Body(version)
	body.AppendID, body.Index = bytesOf(b.ID), uint64(index)
	if body.Time == 0 && !b.keepTimes {
		body.Time = b.now
	}
	if b.author != "" {
		body.Author, body.ReceivedAt = bytesOf(b.author), b.now
	}
	return body
}

// Digest tells one batch's content from another's. It leaves out times and expectations, which
// differ when a caller builds the same append again.
func (b *Batch) Digest() uint64 {
	var digest xxhash.Digest
	digest.Reset()
	var scratch [binary.MaxVarintLen64]byte
	number := func(n int) { _, _ = digest.Write(binary.AppendUvarint(scratch[:0], uint64(n))) }
	field := func(data []byte) {
		number(len(data))
		_, _ = digest.Write(data)
	}
	for _, run := range b.Runs {
		field(bytesOf(run.Stream))
		number(len(run.Events))
		for i := range run.Events {
			event := &run.Events[i]
			number(int(max(event.SchemaVersion, 1)))
			field(bytesOf(event.Type))
			field(event.Metadata)
			field(event.Payload)
		}
	}
	return digest.Sum64()
}

func (b *Batch) errIDReused() error {
	return Errorf(ErrInvalid, "the append id %q was already used for other events", b.ID)
}

// RunShape is a Run without its events.
type RunShape struct {
	_        struct{} `cbor:",toarray"`
	Stream   string
	Expected string
	Events   int
}

// Shape returns the batch's runs without their events.
func (b *Batch) Shape() []RunShape {
	shape := make([]RunShape, len(b.Runs))
	for i, run := range b.Runs {
		shape[i] = RunShape{Stream: run.Stream, Expected: run.Expected.String(), Events: len(run.Events)}
	}
	return shape
}

// Fill deals events out to the runs of a shape, and returns those that are left over.
func Fill(shape []RunShape, events []NewEvent) (runs []Run, rest []NewEvent, err error) {
	runs = make([]Run, len(shape))
	for i, run := range shape {
		if run.Events < 0 || run.Events > len(events) {
			return nil, nil, Errorf(ErrMalformed, "a run of stream %q lacks some of its events", run.Stream)
		}
		runs[i] = Run{Stream: run.Stream, Events: events[:run.Events:run.Events]}
		if runs[i].Expected, err = ParseExpectation(run.Expected); err != nil {
			return nil, nil, err
		}
		events = events[run.Events:]
	}
	return runs, events, nil
}
