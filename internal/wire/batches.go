package wire

import (
	"bytes"
	"io"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

// Pack writes batches as their shapes and one chunk. The chunk's versions only count its events.
func Pack(batches []core.Batch) (shapes []Batch, events []byte) {
	if len(batches) == 0 {
		return nil, nil
	}
	// Writes to a bytes.Buffer do not fail.
	var out bytes.Buffer
	w := chunk.NewWriter(&out, chunk.Header{})
	var encoded []byte
	stream, count := "", uint64(0)
	for _, batch := range batches {
		shapes = append(shapes, Batch{ID: batch.ID, Attempt: batch.Attempt, Shape: batch.Shape()})
		for _, run := range batch.Runs {
			if run.Stream != stream {
				stream = run.Stream
				_ = w.Heading(chunk.Heading{Stream: []byte(stream)})
			}
			for i := range run.Events {
				count++
				body := run.Events[i].Body(count)
				encoded = body.Encode(encoded[:0])
				_ = w.Block(encoded)
			}
		}
	}
	_ = w.Close()
	return shapes, out.Bytes()
}

// Unpack undoes Pack. It takes from each block only what its writer may choose.
func Unpack(shapes []Batch, events []byte) ([]core.Batch, error) {
	if len(shapes) == 0 {
		return nil, nil
	}
	rest, streams, err := readEvents(events)
	batches := make([]core.Batch, len(shapes))
	for i := 0; i < len(shapes) && err == nil; i++ {
		batches[i] = core.Batch{ID: shapes[i].ID, Attempt: shapes[i].Attempt}
		batches[i].Runs, rest, err = core.Fill(shapes[i].Shape, rest)
		for _, run := range batches[i].Runs {
			for _, stream := range streams[:len(run.Events)] {
				if stream != run.Stream {
					err = core.Errorf(core.ErrMalformed, "an event of stream %q stands in a run of %q", stream, run.Stream)
				}
			}
			streams = streams[len(run.Events):]
		}
	}
	if err == nil && len(rest) > 0 {
		err = core.Errorf(core.ErrMalformed, "the chunk has events that belong to no batch")
	}
	if err != nil {
		return nil, core.AsError(err)
	}
	return batches, nil
}

func readEvents(encoded []byte) (events []core.NewEvent, streams []string, err error) {
	r, err := chunk.NewReader(bytes.NewReader(encoded))
	var stream string
	for err == nil {
		var kind chunk.Kind
		switch kind, err = r.Next(); kind {
		case chunk.KindHeading:
			stream = string(r.Heading.Stream)
		case chunk.KindBlock:
			events, streams = append(events, core.NewEventOf(&r.Body)), append(streams, stream)
		case chunk.KindCorruptBlock:
			err = core.Errorf(core.ErrMalformed, "an event of stream %q fails its checksum", stream)
		}
	}
	if err == io.EOF { //nolint:errorlint // Next returns it bare
		err = nil
	}
	return events, streams, err
}
