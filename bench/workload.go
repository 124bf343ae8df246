package main

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"strconv"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

// event is what every store under test must keep.
type event struct {
	stream  string
	version uint64
	kind    string
	data    []byte
}

func (v event) asNew() []core.NewEvent { return []core.NewEvent{{Type: v.kind, Payload: v.data}} }

// workload is a log of events in commit order. It gives the same events each time.
type workload struct {
	name    string
	streams []string
	count   int
	events  iter.Seq[event]
}

var (
	eventKinds = []string{"ItemAdded", "ItemRemoved", "QuantityChanged", "NoteEdited", "PriceQuoted"}
	noteWords  = []string{"gift", "wrap", "leave", "with", "neighbour", "fragile", "urgent", "back", "door", "call", "first", "blue", "large", "spare", "after", "noon"}
)

// payload makes about 140 bytes of JSON.
func payload(random *rand.Rand) []byte {
	data := append(make([]byte, 0, 160), `{"sku":"`...)
	data = strconv.AppendUint(data, random.Uint64()>>12, 36)
	data = append(data, `","quantity":`...)
	data = strconv.AppendInt(data, 1+random.Int64N(20), 10)
	data = append(data, `,"cents":`...)
	data = strconv.AppendInt(data, random.Int64N(100_000), 10)
	data = append(data, `,"user":"user-`...)
	data = strconv.AppendInt(data, random.Int64N(10_000), 10)
	data = append(data, `","note":"`...)
	for len(data) < 135 {
		data = append(append(data, noteWords[random.IntN(len(noteWords))]...), ' ')
	}
	return append(data[:len(data)-1], `"}`...)
}

// interleaved gives each stream its first event, then each its second, and so on.
func (e *env) interleaved(name string, streams []string, each int) workload {
	return workload{name, streams, len(streams) * each, func(yield func(event) bool) {
		random := rand.New(rand.NewPCG(e.seed, 0))
		for version := range uint64(each) {
			for _, stream := range streams {
				if !yield(event{stream, version + 1, eventKinds[random.IntN(len(eventKinds))], payload(random)}) {
					return
				}
			}
		}
	}}
}

func numbered(path string, count int) []string {
	streams := make([]string, count)
	for i := range streams {
		streams[i] = fmt.Sprintf("%s/%d", path, i)
	}
	return streams
}

// long has streams of 100 events, and wide has streams of 5. Both take the number of events.
func (e *env) long(events int) workload {
	return e.interleaved("long", numbered("cart", e.size(events/100)), 100)
}

func (e *env) wide(events int) workload {
	return e.interleaved("wide", numbered("cart", e.size(events/5)), 5)
}

// key tells workloads apart among the fixtures.
func (w workload) key() string { return fmt.Sprint(w.name, "-", w.count) }

// writeChunk writes the workload as a store exports events that were appended one at a time: each
// has an id and a time, which the peers are spared.
func (w workload) writeChunk(out io.Writer) error {
	writer := chunk.NewWriter(out, chunk.Header{})
	random := rand.New(rand.NewPCG(uint64(w.count), 1))
	var encoded []byte
	var section string
	at := uint64(1_750_000_000_000)
	for v := range w.events {
		if v.stream != section {
			section = v.stream
			if err := writer.Heading(chunk.Heading{Stream: []byte(section)}); err != nil {
				return err
			}
		}
		at += random.Uint64N(2000)
		body := chunk.Body{Version: v.version, SchemaVersion: 1, Type: []byte(v.kind), Payload: v.data, AppendID: []byte(core.NewID(random.Uint64)), Time: at}
		encoded = body.Encode(encoded[:0])
		if err := writer.Block(encoded); err != nil {
			return err
		}
	}
	return writer.Close()
}

func (w workload) chunk() []byte {
	out := bytes.NewBuffer(make([]byte, 0, 240*w.count))
	check(w.writeChunk(out))
	return out.Bytes()
}

// stream gives the chunk without ever holding it. Close it.
func (w workload) stream() io.ReadCloser {
	in, out := io.Pipe()
	go func() { out.CloseWithError(w.writeChunk(out)) }()
	return in
}
