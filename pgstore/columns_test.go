package pgstore

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

func TestEventsCanBeQueriedWithSQL(t *testing.T) {
	s := newSubject(t)
	added := core.NewEvent{
		Type: "Added", SchemaVersion: 2, Payload: []byte(`{"sku":"a"}`), Metadata: []byte(`{"trace":7}`),
		Time: time.Date(2026, 3, 1, 12, 0, 0, 5e6, time.UTC),
	}
	need(s.Append(s.ctx, "cart/1", []core.NewEvent{added}, &core.AppendOptions{ID: "first", Author: "user-1"}))(t)
	s.add("blob", "not JSON", "\xff", "", `"\u0000"`, strings.Repeat("[", 100_000))
	s.add("gone", "{}")
	ok(t, s.DeleteStream(s.ctx, "gone"))

	s.answers(`SELECT concat_ws(' ', position, stream, version, type, schema_version, data->>'sku', metadata->>'trace', id,
		time AT TIME ZONE 'UTC', author, received_at > time) FROM events WHERE data ? 'sku'`,
		"1 cart/1 1 Added 2 a 7 first:0 2026-03-01 12:00:00.005 user-1 t")
	s.answers(`SELECT (count(*), count(data), count(metadata), count(author)) FROM events`, "(6,1,1,1)")
}

func TestColumnsHoldAllThatAChunkCan(t *testing.T) {
	var encoded bytes.Buffer
	out := chunk.NewWriter(&encoded, chunk.Header{})
	ok(t, out.Heading(chunk.Heading{Stream: []byte(`a"{,}\ NULL`)}))
	for i, body := range []chunk.Body{
		{Type: []byte("a\x00b\x01;c\x010\x011\\101é"), AppendID: []byte("\x00"), Author: []byte("\x01\x00")},
		{Time: 1, ReceivedAt: chunk.MaxNumber, Index: chunk.MaxNumber, SchemaVersion: math.MaxUint32},
		{Type: bytes.Repeat([]byte{0}, chunk.MaxType), Payload: make([]byte, smallRowBytes), Metadata: []byte{0}},
		{Type: []byte("NULL")},
	} {
		body.Version, body.SchemaVersion = uint64(i+1), max(body.SchemaVersion, 1)
		ok(t, out.Block(body.Encode(nil)))
	}
	ok(t, out.Close())
	s := newSubject(t)
	need(s.Import(s.ctx, bytes.NewReader(encoded.Bytes()), nil))(t)
	var exported bytes.Buffer
	ok(t, s.Export(s.ctx, &exported, nil))
	if !bytes.Equal(exported.Bytes(), encoded.Bytes()) {
		t.Fatal("the export differs from the import")
	}
}

func TestEditsByHandGiveCorrupt(t *testing.T) {
	s := newSubject(t)
	s.add("a", "1", "2", "3")
	const written = `position, metadata, payload, stream, type, append_id, author, version, schema_version, append_index, checksum, time, received_at`
	s.exec(`CREATE TABLE good AS SELECT ` + written + ` FROM log`)
	for _, edit := range []string{
		`payload = 'x'`, `metadata = 'x'`, `type = 'Other'`, `schema_version = 2`, `stream = 'b'`, `version = 9`, `position = 9`,
		`append_id = NULL`, `append_index = 5`, `time = now() + '1 day'`, `time = 'infinity'`, `author = 'x'`, `received_at = now()`, ``,
	} {
		if edit == "" {
			s.exec(`DELETE FROM log WHERE position = 2`)
		} else {
			s.exec(`UPDATE log SET ` + edit + ` WHERE position = 2`)
		}
		fails(t, core.ErrCorrupt, errorOf(collect(s.ReadAll(s.ctx, nil))))
		fails(t, core.ErrCorrupt, errorOf(collect(s.ReadAll(s.ctx, &core.ReadAllOptions{Backward: true}))))
		fails(t, core.ErrCorrupt, errorOf(collect(s.ReadStream(s.ctx, "a", nil))))
		fails(t, core.ErrCorrupt, errorOf(s.Verify(s.ctx)))
		s.exec(`DELETE FROM log; INSERT INTO log (` + written + `) TABLE good`)
		need(s.Verify(s.ctx))(t)
	}
	s.exec(`UPDATE records SET value = 'x'`)
	fails(t, core.ErrCorrupt, errorOf(s.Verify(s.ctx)))
	s.exec(`UPDATE streams SET version = 2`)
	fails(t, core.ErrCorrupt, errorOf(s.Append(s.ctx, "a", events("4"), nil)))
	s.exec(`DELETE FROM streams`)
	fails(t, core.ErrCorrupt, errorOf(s.Append(s.ctx, "a", events("4"), nil)))
	s.exec(`UPDATE store SET last_position = 1`)
	fails(t, core.ErrCorrupt, errorOf(s.Append(s.ctx, "b", events("1"), nil)))
}

func TestTextBoundsOrderIDsAsTheirBytesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	join := func(parts []string) (joined string) {
		for range random.IntN(4) {
			joined += parts[random.IntN(len(parts))]
		}
		return joined
	}
	letters := []string{"a", "~", "é", "\ud7ff", "\ue000", "\ufffd", "\U0010ffff"}
	anyBytes := append([]string{"\x00", "\x80", "\xc3", "\xed\xa0", "\xef\xbf", "\xf4\x90", "\xff"}, letters...)
	for range 20_000 {
		id, bound := join(letters), join(anyBytes)
		text := textBound(bound)
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") || (id < bound) != (id < text) {
			t.Fatalf("bound %q became %q, which is wrong for id %q", bound, text, id)
		}
	}
}
