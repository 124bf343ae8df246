package pgstore

import (
	"bytes"
	"encoding/binary"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

// A row of the table log has no copy of the event's canonical body. That is built again from the
// columns, so that what SQL shows is what Ferrylog reads. An erasure has its bytes as its payload.

// rowColumns leaves out metadata or a payload that is larger than $4.
const rowColumns = `envelope, CASE WHEN octet_length(metadata) <= $4 THEN metadata END, CASE WHEN octet_length(payload) <= $4 THEN payload END`

// fetched is a row of rowColumns.
type fetched struct{ envelope, metadata, payload []byte }

// The offsets in an envelope, which schema.sql lays out.
const (
	atPosition      = 0
	atVersion       = 8
	atChecksum      = 16
	atAppendIndex   = 24
	atSchemaVersion = 32
	atTime          = 40
	atReceivedAt    = 48
	atContentSize   = 56
	atTexts         = 60
)

// textSeparator cannot occur in a stream id, nor in escaped text.
var textSeparator = []byte("\x01;")

func (f *fetched) number(at int) uint64 { return binary.BigEndian.Uint64(f.envelope[at:]) }

// postgresEpoch is the start of 2000, from which timestamps count microseconds, in Unix milliseconds.
const postgresEpoch = 946_684_800_000

func (f *fetched) millis(at int) uint64 { return uint64(int64(f.number(at))/1000 + postgresEpoch) }

func timestamp(millis uint64) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: time.UnixMilli(int64(millis)), Valid: millis != 0}
}

func (f *fetched) contentSize() int { return int(binary.BigEndian.Uint32(f.envelope[atContentSize:])) }

func (f *fetched) whole() bool { return len(f.metadata)+len(f.payload) == f.contentSize() }

func rowChecksum(row *core.Row) uint64 {
	return checksum(row.Stream, row.Body, row.Position, row.Version)
}

// rowDecoder builds bodies and stream ids in slabs, to save allocations.
type rowDecoder struct {
	slab   []byte
	ids    strings.Builder
	stream string
}

const slabBytes = 64 << 10

func (d *rowDecoder) decode(f *fetched) (core.Row, error) {
	stream, texts, _ := bytes.Cut(f.envelope[atTexts:], textSeparator)
	eventType, texts, _ := bytes.Cut(texts, textSeparator)
	appendID, author, _ := bytes.Cut(texts, textSeparator)
	body := chunk.Body{
		Version: f.number(atVersion), SchemaVersion: uint32(f.number(atSchemaVersion)),
		Type: unescaped(eventType), Metadata: f.metadata, Payload: f.payload,
		AppendID: unescaped(appendID), Index: f.number(atAppendIndex), Time: f.millis(atTime),
		Author: unescaped(author), ReceivedAt: f.millis(atReceivedAt),
	}
	if size := body.MaxEncodedSize(); cap(d.slab)-len(d.slab) < size {
		d.slab = make([]byte, 0, max(size, min(4*cap(d.slab), slabBytes)))
	}
	start := len(d.slab)
	if body.Version == 0 {
		d.slab = append(d.slab, body.Payload...)
	} else {
		d.slab = body.Encode(d.slab)
	}
	if d.stream != string(stream) {
		if d.ids.Cap()-d.ids.Len() < len(stream) {
			d.ids.Reset()
			d.ids.Grow(max(len(stream), cap(d.slab)/16))
		}
		d.ids.Write(stream)
		d.stream = d.ids.String()[d.ids.Len()-len(stream):]
	}
	row := core.Row{Stream: d.stream, Position: f.number(atPosition), Version: body.Version, Body: d.slab[start:len(d.slab):len(d.slab)], Private: true}
	if rowChecksum(&row) != f.number(atChecksum) {
		return row, corruptIn(row.Stream, "the row at position %d (version %d of stream %q) fails its checksum", row.Position, row.Version, row.Stream)
	}
	return row, nil
}

func (w *writes) insertRows(rows []core.Row) error {
	n := len(rows)
	numbers := newNumberColumns(5, n)
	times, receivedAt := make([]pgtype.Timestamptz, n), make([]pgtype.Timestamptz, n)
	streams, types, appendIDs, authors := make([]string, n), make([]string, n), make([]string, n), make([]string, n)
	metadata, payloads := make([][]byte, n), make([][]byte, n)
	for i := range rows {
		row := &rows[i]
		body := chunk.Body{Payload: row.Body}
		if row.Version > 0 {
			if err := body.Parse(row.Body); err != nil || body.Version != row.Version || body.Identity() == nil {
				return core.Errorf(core.ErrInvalid, "version %d of stream %q has no canonical body", row.Version, row.Stream)
			}
		}
		numbers.set(i, row.Position, row.Version, uint64(body.SchemaVersion), body.Index, rowChecksum(row))
		times[i], receivedAt[i] = timestamp(body.Time), timestamp(body.ReceivedAt)
		streams[i], types[i], appendIDs[i], authors[i] = row.Stream, escaped(body.Type), escaped(body.AppendID), escaped(body.Author)
		metadata[i], payloads[i] = body.Metadata, body.Payload
	}
	w.add(`INSERT INTO {schema}.log
		(position, version, schema_version, append_index, checksum, time, received_at, stream, type, append_id, author, metadata, payload)
		SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[]), unnest($5::bigint[]),
			unnest($6::timestamptz[]), unnest($7::timestamptz[]), unnest($8::text[]), unnest($9::text[]),
			nullif(unnest($10::text[]), ''), nullif(unnest($11::text[]), ''), unnest($12::bytea[]), unnest($13::bytea[])`,
		numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], times, receivedAt, streams, types, appendIDs, authors, metadata, payloads)
	return nil
}
