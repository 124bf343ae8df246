package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

var payloads = map[string]bool{ // whether each is written as JSON
	`{"big":12345678901234567890123,"x":1.10,"e":1E400}`: true, `{ "a" : [1,	2] }`: true, `null`: true, `"\ud83d"`: true,
	`{"a":1,"a":2}`: true, `"<é\u00e9>"`: true, nested(maxDepth - 1): true,
	``: false, ` 1`: false, `1 `: false, "{\n}": false, "[\r]": false, `1,"type":"X"`: false, "\"\xff\"": false, `{`: false, `1 2`: false,
	nested(maxDepth): false,
}

func roundTrip(t *testing.T, payload []byte) string {
	t.Helper()
	event := core.Event{
		Stream: "a/\"é\\", Version: 3, Position: 1<<53 - 1, Type: "T\n", SchemaVersion: 2, ID: core.EventID{Append: `x:"`, Index: 7},
		Author: "ann", Time: time.UnixMilli(1700000000123), ReceivedAt: time.UnixMilli(1<<53 - 1), Pending: true,
	}
	if len(payload) > 0 {
		event.Payload, event.Metadata = payload, payload
	}
	var text bytes.Buffer
	w := NewWriter(&text)
	if err := errors.Join(w.Event(&event), w.Flush()); err != nil {
		t.Fatal(err)
	}
	written := text.String()
	if !json.Valid(text.Bytes()) || strings.Count(written, "\n") != 1 {
		t.Fatalf("not one line of JSON: %.200q", written)
	}
	var line Line
	if err := NewReader(&text).Read(&line); err != nil || !reflect.DeepEqual(line.Event, event) {
		t.Fatalf("%.200q came back as %.200v, %v", written, line.Event, err)
	}
	return written
}

func TestPayloadsComeBackByteForByte(t *testing.T) {
	for payload, asJSON := range payloads {
		if written := roundTrip(t, []byte(payload)); strings.Contains(written, `"payloadBase64"`) == asJSON {
			t.Errorf("%.40q was written as %.200q", payload, written)
		}
	}
}

func FuzzCodec(f *testing.F) {
	for payload := range payloads {
		f.Add([]byte(payload[:min(len(payload), 100)]))
	}
	f.Add([]byte(`{"stream":"a","type":"T","data":1,"id":"x:1","time":"2026-01-01T00:00:00Z","expected":"1:ff"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		roundTrip(t, data)
		reader := NewReader(bytes.NewReader(data))
		if text, err := reader.Next(); err == nil && reader.Parse(text, &Line{}) == nil && !json.Valid(text) {
			t.Fatalf("took %q, which is not JSON", text)
		}
	})
}

func TestRunsComeBackAsTheyWere(t *testing.T) {
	event := core.NewEvent{Type: "T", SchemaVersion: 1, Payload: []byte("1")}
	runs := []core.Run{
		{Stream: "a", Events: []core.NewEvent{event, event}},
		{Stream: "a", Events: []core.NewEvent{event}},
		{Stream: "b", Expected: core.AtHead(core.Head{Version: 2, Hash: 99})},
		{Stream: "b", Expected: core.NoStream, Events: []core.NewEvent{event}},
	}
	var text bytes.Buffer
	w := NewWriter(&text)
	for i := range runs {
		_ = w.Run(&runs[i])
	}
	_ = w.Flush()
	var got []core.Run
	for reader, line := NewReader(&text), (Line{}); reader.Read(&line) == nil; {
		got = line.AddTo(got)
	}
	if !reflect.DeepEqual(got, runs) {
		t.Fatalf("got %+v", got)
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	const start = `{"stream":"a","type":"T"`
	for text, code := range map[string]core.Code{
		`[1]`: core.ErrMalformed, `hello`: core.ErrMalformed, start: core.ErrMalformed, start + `,}`: core.ErrMalformed,
		start + `}{}`: core.ErrMalformed, start + `,"data":NaN}`: core.ErrMalformed, start + ",\"data\":\"\xe9\"}": core.ErrMalformed,
		start + `,"data":` + nested(1e6) + `}`: core.ErrMalformed,
		`{"type":"T"}`:                         core.ErrInvalid, `{"stream":"a"}`: core.ErrInvalid, `{"stream":1,"type":"T"}`: core.ErrInvalid,
		`{"stream":"\ud800","type":"T"}`: core.ErrInvalid, `{"stream":"a","expected":0,"data":1}`: core.ErrInvalid,
		start + `,"payload":1}`: core.ErrInvalid, start + `,"payload":null}`: core.ErrInvalid, start + `,"data":1,"payloadBase64":""}`: core.ErrInvalid,
		start + `,"stream":"b"}`: core.ErrInvalid, start + `,"id":"mine"}`: core.ErrInvalid, start + `,"time":1700000000}`: core.ErrInvalid,
		start + `,"time":"2026-01-01T00:00:00"}`: core.ErrInvalid, start + `,"expected":-1}`: core.ErrInvalid, start + `,"expected":""}`: core.ErrInvalid,
		start + `,"schemaVersion":4294967296}`: core.ErrInvalid, start + `,"payloadBase64":"!"}`: core.ErrInvalid,
		strings.Repeat("x", maxLine+1<<20): core.ErrTooLarge,
	} {
		reader := NewReader(strings.NewReader("\ufeff" + start + `,"metadata":null,"time":"1970-01-01 01:00:05+01:00"}` + "\r\n \r\n" + text))
		var line Line
		if err := reader.Read(&line); err != nil || line.Metadata != nil || line.Time.Unix() != 5 {
			t.Fatal(line, err)
		}
		if err := reader.Read(&line); !errors.Is(err, code) || !strings.Contains(err.Error(), "line 3") {
			t.Errorf("%.60q: got %v, want %s at line 3", text, err, code)
		}
	}
}

func TestAZoneMayBeWrittenAsStrftimeAndSQLDo(t *testing.T) {
	for _, at := range []string{"1970-01-01T05:30:05.250+0530", "1970-01-01 01:00:05.25+01"} {
		var line Line
		if err := NewReader(strings.NewReader(`{"stream":"a","type":"T","time":"` + at + `"}`)).Read(&line); err != nil || line.Time.UnixMilli() != 5250 {
			t.Errorf("%s: got %v, %v", at, line.Time, err)
		}
	}
}

func TestALineCutByAFailureIsNotTaken(t *testing.T) {
	in := io.MultiReader(strings.NewReader(`{"stream":"a","type":"T"}`), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := NewReader(in).Next(); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatal(err)
	}
}

func BenchmarkCodec(b *testing.B) {
	event := core.Event{
		Stream: "cart/1234", Version: 12, Position: 123456, Type: "ItemAdded", ID: core.EventID{Append: "sN49yGwvT5VPw7Fb5Kyo"}, Time: time.Now(),
		Payload: []byte(`{"sku":"sku-000123","quantity":3,"price":1999,"currency":"EUR","note":"left at the door of the second house","tags":["a","b"],"gift":false}`),
	}
	b.Run("write", func(b *testing.B) {
		for w := NewWriter(io.Discard); b.Loop(); {
			_ = w.Event(&event)
		}
	})
	b.Run("parse", func(b *testing.B) {
		w, reader := NewWriter(nil), NewReader(nil)
		_ = w.Event(&event)
		var line Line
		for b.Loop() {
			_ = reader.Parse(w.buffer[:len(w.buffer)-1], &line)
		}
	})
}

func TestDecodeStrictlyExplainsInItsOwnWords(t *testing.T) {
	for input, want := range map[string]string{
		"\xa5":                          "not JSON at byte 1",
		`[{"stream":"a"`:                "not JSON at byte 15",
		`[{"stream":"a","stream":"b"}]`: "duplicate",
		`[{"steam":"a"}]`:               `no field "steam"`,
		`[{"before":"2"}]`:              "at /0/before",
		`{"stream":"a"}`:                "not a JSON array",
	} {
		err := DecodeStrictly(strings.NewReader(input), new([]core.Erasure))
		if !errors.Is(err, core.ErrMalformed) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q in it", input, err, want)
		}
	}
}
