package pgstore

import (
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

// A row of the table log has no copy of the event's canonical body. That is built again from the
// columns, so that what SQL shows is what Ferrylog reads. An erasure has its bytes as its payload.

// rowColumns leaves the payload and the metadata out where they are together larger than $4, and
// gives their size instead.
const rowColumns = `position, version, schema_version, append_index, checksum, time, received_at, stream, type, append_id, author,
	CASE WHEN ` + contentSize + ` <= $4 THEN metadata END,
	CASE WHEN ` + contentSize + ` <= $4 THEN payload END,
	CASE WHEN ` + contentSize + ` > $4 THEN ` + contentSize + ` END`

const contentSize = `octet_length(payload) + coalesce(octet_length(metadata), 0)`

// The places in rowColumns.
const (
	columnPosition = iota
	columnVersion
	columnSchemaVersion
	columnAppendIndex
	columnChecksum
	columnTime
	columnReceivedAt
	columnStream
	columnType
	columnAppendID
	columnAuthor
	columnMetadata
	columnPayload
	columnLeftOut
)

func rowChecksum(row *core.Row) uint64 {
	return checksum(row.Stream, row.Body, row.Position, row.Version)
}

// rowDecoder builds bodies in slabs, to save allocations.
type rowDecoder struct {
	slab   []byte
	stream string
}

const slabBytes = 64 << 10

func (d *rowDecoder) decode(c columns) (core.Row, error) {
	body := chunk.Body{
		Version: c.number(columnVersion), SchemaVersion: uint32(c.number(columnSchemaVersion)),
		Type: c.unescaped(columnType), Metadata: c[columnMetadata], Payload: c[columnPayload],
		AppendID: c.unescaped(columnAppendID), Index: c.number(columnAppendIndex), Time: c.millis(columnTime),
		Author: c.unescaped(columnAuthor), ReceivedAt: c.millis(columnReceivedAt),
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
	if d.stream != string(c[columnStream]) {
		d.stream = string(c[columnStream])
	}
	row := core.Row{Stream: d.stream, Position: c.number(columnPosition), Version: body.Version, Body: d.slab[start:len(d.slab):len(d.slab)]}
	if rowChecksum(&row) != c.number(columnChecksum) {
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
