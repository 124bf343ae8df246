// Package jsonl is the JSON Lines form of events, which the HTTP routes and the CLI share.
// It keeps payloads byte for byte, and what it writes it also reads as input for an append.
package jsonl

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/json/jsontext"
	"io"
	"iter"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/ferrylog/ferrylog/core"
)

// Writer writes lines through a buffer. Call Flush at the end.
type Writer struct {
	out              io.Writer
	buffer           []byte
	time, receivedAt timeText
	checker          checker
}

// NewWriter makes a Writer that hands out whole lines only.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out} }

const flushBytes = 64 << 10

// Flush writes out what is buffered.
func (w *Writer) Flush() error {
	if len(w.buffer) == 0 {
		return nil
	}
	_, err := w.out.Write(w.buffer)
	if w.buffer = w.buffer[:0]; cap(w.buffer) > 4*flushBytes {
		w.buffer = nil
	}
	return err
}

func (w *Writer) endLine(line []byte) error {
	if w.buffer = append(line, '\n'); len(w.buffer) < flushBytes { //nolint:gocritic // line is the buffer, grown
		return nil
	}
	return w.Flush()
}

// WriteAll writes a line for each item, up to the first error.
func WriteAll[T any](w *Writer, items iter.Seq2[T, error], write func(*Writer, *T) error) (err error) {
	var item T // declared once, since it escapes
	for item, err = range items {
		if err == nil {
			err = write(w, &item)
		}
		if err != nil {
			break
		}
	}
	return err
}

// Value writes a line that is not an event.
func (w *Writer) Value(value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.endLine(append(w.buffer, encoded...))
}

// Event writes an event that was read.
func (w *Writer) Event(event *core.Event) error {
	line := appendText(w.buffer, `{"stream":`, event.Stream)
	line = strconv.AppendUint(append(line, `,"version":`...), event.Version, 10)
	line = strconv.AppendUint(append(line, `,"position":`...), event.Position, 10)
	content := event.NewEvent()
	line = w.appendContent(line, &content)
	if event.ID.Append != "" {
		line = appendText(line, `,"id":`, event.ID.Append)
		line[len(line)-1] = ':'
		line = append(strconv.AppendUint(line, event.ID.Index, 10), '"')
	}
	if event.Author != "" {
		line = appendText(line, `,"author":`, event.Author)
	}
	line = w.receivedAt.append(line, `,"receivedAt":`, event.ReceivedAt)
	if event.Pending {
		line = append(line, `,"pending":true`...)
	}
	return w.endLine(append(line, '}'))
}

// Run writes a run of an append. Its first line has the expectation, which sets it off from a run
// of the same stream before it.
func (w *Writer) Run(run *core.Run) error {
	for i := range max(len(run.Events), 1) {
		line := appendText(w.buffer, `{"stream":`, run.Stream)
		if i == 0 {
			line = appendText(line, `,"expected":`, run.Expected.String())
		}
		if len(run.Events) > 0 {
			line = w.appendContent(line, &run.Events[i])
		}
		if err := w.endLine(append(line, '}')); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) appendContent(line []byte, event *core.NewEvent) []byte {
	line = appendText(line, `,"type":`, event.Type)
	line = strconv.AppendUint(append(line, `,"schemaVersion":`...), uint64(max(event.SchemaVersion, 1)), 10)
	if w.checker.fitsInLine(event.Payload) {
		line = append(append(line, `,"data":`...), event.Payload...)
	} else {
		line = appendBase64(line, `,"payloadBase64":"`, event.Payload)
	}
	switch {
	case len(event.Metadata) == 0:
	case string(event.Metadata) != "null" && w.checker.fitsInLine(event.Metadata): // a null is read as no metadata
		line = append(append(line, `,"metadata":`...), event.Metadata...)
	default:
		line = appendBase64(line, `,"metadataBase64":"`, event.Metadata)
	}
	return w.time.append(line, `,"time":`, event.Time)
}

func appendText(line []byte, key, text string) []byte {
	line, _ = jsontext.AppendQuote(append(line, key...), text) // core takes UTF-8 only
	return line
}

func appendBase64(line []byte, key string, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(line, key...), data), '"')
}

// lenient takes what JSON.stringify can write, such as half a surrogate pair as an escape. The
// bytes themselves are checked for UTF-8 apart from it.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// scanner is a JSON tokenizer that is cheap to point at other bytes.
type scanner struct {
	jsontext.Decoder
	source bytes.Buffer
}

func (s *scanner) start(data []byte) {
	s.source = *bytes.NewBuffer(data)
	s.Reset(&s.source, lenient...)
}

type checker struct{ scanner }

// maxDepth is the tokenizer's bound on nesting, of which a line takes one level itself.
const maxDepth = 10000

// fitsInLine says whether data can stand in a line as a JSON value, and be read back exactly.
func (c *checker) fitsInLine(data []byte) bool {
	c.start(data)
	value, err := c.ReadValue()
	if err != nil || len(value) != len(data) || !utf8.Valid(data) || bytes.IndexByte(data, '\n') >= 0 || bytes.IndexByte(data, '\r') >= 0 {
		return false
	}
	if len(data) >= 2*maxDepth && bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) >= maxDepth {
		c.start(append(append([]byte("["), data...), ']'))
		_, err = c.ReadValue()
	}
	return err == nil
}

// timeText remembers the last time that it wrote, since neighbours mostly share it.
type timeText struct {
	time time.Time
	text []byte
}

// lastMillisecond is the end of the year 9999. RFC 3339 has no later time, so one is a number.
const lastMillisecond = 253402300799999

func (t *timeText) append(line []byte, key string, at time.Time) []byte {
	switch {
	case at.IsZero():
		return line
	case at.Equal(t.time):
	case at.UnixMilli() > lastMillisecond:
		t.text = strconv.AppendInt(t.text[:0], at.UnixMilli(), 10)
	default:
		t.text = at.UTC().AppendFormat(t.text[:0], `"2006-01-02T15:04:05.000Z"`)
	}
	t.time = at
	return append(append(line, key...), t.text...)
}
