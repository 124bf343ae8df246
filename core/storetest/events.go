package storetest

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

// events makes one event for each payload.
func events(payloads ...string) []core.NewEvent {
	return mapped(payloads, func(payload string) core.NewEvent { return core.NewEvent{Type: "Noted", Payload: []byte(payload)} })
}

// label names an event as "stream@version".
func label(stream string, version uint64) string {
	return stream + "@" + strconv.FormatUint(version, 10)
}

func labels(events []core.Event) string {
	return strings.Join(mapped(events, func(e core.Event) string { return label(e.Stream, e.Version) }), " ")
}

func (s *subject) add(stream string, payloads ...string) core.AppendResult {
	s.t.Helper()
	return need(s.Append(s.ctx, stream, events(payloads...), nil))(s.t)
}

func (s *subject) all() []core.Event {
	s.t.Helper()
	return need(collect(s.ReadAll(s.ctx, nil)))(s.t)
}

// yields checks the labels of the events of a read.
func (s *subject) yields(read iter.Seq2[core.Event, error], want string) {
	s.t.Helper()
	equal(s, "the events", labels(need(collect(read))(s.t)), want)
}

func (s *subject) holds(want string) {
	s.t.Helper()
	s.yields(s.ReadAll(s.ctx, nil), want)
}

func (s *subject) list(options *core.ListOptions) []core.StreamInfo {
	s.t.Helper()
	return need(collect(s.ListStreams(s.ctx, options)))(s.t)
}

func (s *subject) export(options *core.ExportOptions) []byte {
	s.t.Helper()
	var out bytes.Buffer
	s.ok(s.Export(s.ctx, &out, options))
	return out.Bytes()
}

func (s *subject) take(data []byte, options core.ImportOptions) (core.ImportReport, error) {
	return s.Import(s.ctx, bytes.NewReader(data), &options)
}

// fill imports interleaved streams named "bulk/N", with enough bytes to span many pages.
func (s *subject) fill(streams, versions int) {
	s.t.Helper()
	var blocks []block
	for version := range uint64(versions) {
		for n := range streams {
			stream := "bulk/" + strconv.Itoa(n)
			blocks = append(blocks, block{stream: stream, version: version + 1, payload: fmt.Sprintf("%-200s", label(stream, version+1))})
		}
	}
	need(s.take(chunkOf(blocks...), core.ImportOptions{}))(s.t)
}

// block is an event of a chunk or, with a mark, a heading.
type block struct {
	stream  string
	version uint64
	payload string
	corrupt bool
	mark    chunk.Mark
}

// blocksOf reads labels, each of which is also its block's payload. "!" in front damages the block.
func blocksOf(labels string) []block {
	return mapped(strings.Fields(labels), func(text string) block {
		text, corrupt := strings.CutPrefix(text, "!")
		stream, number, _ := strings.Cut(text, "@")
		version, _ := strconv.ParseUint(number, 10, 64)
		return block{stream: stream, version: version, payload: text, corrupt: corrupt}
	})
}

func chunkFrom(labels string) []byte { return chunkOf(blocksOf(labels)...) }

func chunkOf(blocks ...block) []byte {
	const doomed, damaged = "<doomed>", "<DOOMED>"
	var out bytes.Buffer
	writer := chunk.NewWriter(&out, chunk.Header{})
	var encoded []byte
	// Writes to a buffer do not fail.
	for i, b := range blocks {
		if i == 0 || b.stream != blocks[i-1].stream || b.version == 0 {
			_ = writer.Heading(chunk.Heading{Stream: []byte(b.stream), Mark: b.mark})
		}
		if b.corrupt {
			b.payload = doomed
		}
		if b.version > 0 {
			body := chunk.Body{Version: b.version, SchemaVersion: 1, Type: []byte("Noted"), Payload: []byte(b.payload)}
			encoded = body.Encode(encoded[:0])
			_ = writer.Block(encoded)
		}
	}
	_ = writer.Close()
	return bytes.ReplaceAll(out.Bytes(), []byte(doomed), []byte(damaged))
}

// parse returns the marks and events of a sealed chunk. It leaves out the hashes of marks.
func (s *subject) parse(data []byte) (blocks []block) {
	s.t.Helper()
	reader := need(chunk.NewReader(bytes.NewReader(data)))(s.t)
	equal(s, "sealed", reader.Header.Sealed, true)
	for {
		kind, err := reader.Next()
		if err == io.EOF { //nolint:errorlint // Next returns it bare
			return blocks
		}
		s.ok(err)
		next := block{stream: string(reader.Heading.Stream), corrupt: kind == chunk.KindCorruptBlock}
		if kind == chunk.KindBlock {
			next.version, next.payload = reader.Body.Version, string(reader.Body.Payload)
		} else if mark := reader.Heading.Mark; mark != (chunk.Mark{}) {
			next.mark = chunk.Mark{Through: mark.Through, Deleted: mark.Deleted}
		} else if !next.corrupt {
			continue
		}
		blocks = append(blocks, next)
	}
}

// writerFunc lets a test act in the middle of an export.
type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }
