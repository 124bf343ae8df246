package jsonl

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferrylog/ferrylog/core"
)

// field is a bit for each thing that a line may say once.
type field uint16

const (
	fieldStream field = 1 << iota
	fieldType
	fieldPayload
	fieldMetadata
	fieldSchemaVersion
	fieldTime
	fieldExpected
	fieldVersion
	fieldPosition
	fieldID
	fieldAuthor
	fieldReceivedAt
	fieldPending
)

type parser struct {
	scanner
	// last lends its strings to the next line, where they are equal.
	last             core.Event
	time, receivedAt timeText
	unquoted, slab   []byte
}

func invalid(format string, args ...any) error { return core.Errorf(core.ErrInvalid, format, args...) }

func badLine(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return core.Errorf(core.ErrMalformed, "the object does not end on this line; each event takes exactly one line")
	}
	return notJSON(err)
}

func notJSON(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return core.Errorf(core.ErrMalformed, "not JSON at byte %d: %v", syntax.ByteOffset+1, syntax.Err)
	}
	return core.Errorf(core.ErrMalformed, "not JSON: %v", err)
}

func (p *parser) parse(text []byte, line *Line) error {
	*line = Line{}
	switch {
	case !utf8.Valid(text):
		return core.Errorf(core.ErrMalformed, "the text is not UTF-8")
	case text[0] == '[':
		return core.Errorf(core.ErrMalformed, "this is a JSON array, and the input is one object a line; jq -c '.[]' converts it")
	case text[0] != '{':
		return core.Errorf(core.ErrMalformed, `not a JSON object such as {"stream":"a","type":"T","data":{}}`)
	}
	seen, err := p.members(text, line)
	line.HasExpected, line.HasEvent = seen&fieldExpected != 0, seen&^(fieldStream|fieldExpected) != 0
	switch {
	case err != nil:
		return err
	case seen&fieldStream == 0:
		return invalid(`"stream" is missing`)
	case seen&fieldType == 0 && (line.HasEvent || !line.HasExpected):
		return invalid(`"type" is missing`)
	}
	return nil
}

func (p *parser) members(text []byte, line *Line) (seen field, err error) {
	p.start(text)
	for _, err = p.ReadToken(); err == nil && p.PeekKind() != '}'; {
		var name, value jsontext.Value
		if name, err = p.ReadValue(); err != nil {
			break
		}
		// The tokenizer spoils what it returned once it reads on.
		name = text[int(p.InputOffset())-len(name) : p.InputOffset()]
		if value, err = p.ReadValue(); err != nil {
			break
		}
		key, err := p.unquote(name)
		if err != nil {
			return 0, badLine(err)
		}
		which, err := p.member(key, value, line)
		switch {
		case err != nil:
			return 0, invalid("%s %s", name, core.AsError(err).Message)
		case seen&which != 0:
			return 0, invalid("%s says again what the line has said already", name)
		}
		seen |= which
	}
	if err == nil {
		_, err = p.ReadToken()
	}
	switch {
	case err != nil:
		return 0, badLine(err)
	case int(p.InputOffset()) != len(text):
		return 0, core.Errorf(core.ErrMalformed, "text follows the object at byte %d; each event takes a line of its own", p.InputOffset()+1)
	}
	return seen, nil
}

// nullable are the members for which a null is the same as leaving them out.
var nullable = []string{"metadata", "metadataBase64", "payloadBase64", "schemaVersion", "time", "version", "position", "id", "author", "receivedAt"}

func (p *parser) member(key []byte, value jsontext.Value, line *Line) (_ field, err error) {
	if string(value) == "null" && slices.Contains(nullable, string(key)) {
		return 0, nil
	}
	switch string(key) {
	case "stream":
		line.Stream, err = p.text(value, &p.last.Stream)
		return fieldStream, err
	case "type":
		line.Type, err = p.text(value, &p.last.Type)
		return fieldType, err
	case "data":
		line.Payload = p.keep(value)
		return fieldPayload, nil
	case "payloadBase64":
		line.Payload, err = p.base64(value)
		return fieldPayload, err
	case "metadata":
		line.Metadata = p.keep(value)
		return fieldMetadata, nil
	case "metadataBase64":
		line.Metadata, err = p.base64(value)
		return fieldMetadata, err
	case "schemaVersion":
		number, err := wholeNumber(value, 32)
		line.SchemaVersion = uint32(number)
		return fieldSchemaVersion, err
	case "time":
		line.Time, err = p.time.parse(value)
		return fieldTime, err
	case "expected":
		if line.Expected, err = core.ParseExpectation(strings.Trim(string(value), `"`)); err != nil || string(value) == `""` {
			err = invalid(`must be "any", "exists", a version or a head`)
		}
		return fieldExpected, err
	default:
		return p.stamp(key, value, line)
	}
}

// stamp reads the members that a store adds, and that an append passes over.
func (p *parser) stamp(key []byte, value jsontext.Value, line *Line) (_ field, err error) {
	switch string(key) {
	case "version":
		line.Version, err = wholeNumber(value, 64)
		return fieldVersion, err
	case "position":
		line.Position, err = wholeNumber(value, 64)
		return fieldPosition, err
	case "id":
		line.ID, err = p.id(value)
		return fieldID, err
	case "author":
		line.Author, err = p.text(value, &p.last.Author)
		return fieldAuthor, err
	case "receivedAt":
		line.ReceivedAt, err = p.receivedAt.parse(value)
		return fieldReceivedAt, err
	case "pending":
		line.Pending = string(value) == "true"
		return fieldPending, nil
	default:
		return 0, invalid(`is not a field of an event; put your own fields inside "data" or "metadata"`)
	}
}

// unquote gives a string's content, which is valid until the next call.
func (p *parser) unquote(value jsontext.Value) (_ []byte, err error) {
	if value[0] != '"' {
		return nil, invalid("must be a string")
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1], nil
	}
	if p.unquoted, err = jsontext.AppendUnquote(p.unquoted[:0], value); err != nil {
		return nil, invalid("has half of a surrogate pair")
	}
	return p.unquoted, nil
}

func (p *parser) text(value jsontext.Value, last *string) (string, error) {
	content, err := p.unquote(value)
	return reuse(last, content), err
}

func reuse(last *string, content []byte) string {
	if *last != string(content) {
		*last = string(content)
	}
	return *last
}

func (p *parser) id(value jsontext.Value) (id core.EventID, err error) {
	content, err := p.unquote(value)
	colon := bytes.LastIndexByte(content, ':')
	if err == nil {
		id.Index, err = wholeNumber(content[colon+1:], 64)
	}
	if err != nil || colon <= 0 {
		return id, invalid(`is given by the store; put an id of your own inside "data" or "metadata"`)
	}
	id.Append = reuse(&p.last.ID.Append, content[:colon])
	return id, nil
}

func (p *parser) base64(value jsontext.Value) ([]byte, error) {
	content, err := p.unquote(value)
	if err != nil {
		return nil, err
	}
	decoded, err := base64.StdEncoding.AppendDecode(nil, content)
	if err != nil {
		return nil, invalid("must be standard base64, with padding")
	}
	return decoded, nil
}

// keep copies bytes into a slab, to save allocations. Slabs double, so that one line gets a small one.
func (p *parser) keep(value []byte) []byte {
	if cap(p.slab)-len(p.slab) < len(value) {
		p.slab = make([]byte, 0, max(len(value), min(2*cap(p.slab), 32<<10)))
	}
	start := len(p.slab)
	p.slab = append(p.slab, value...)
	return p.slab[start:len(p.slab):len(p.slab)]
}

func wholeNumber(value []byte, bits int) (uint64, error) {
	number, err := strconv.ParseUint(string(value), 10, bits)
	if err != nil {
		return 0, invalid("must be a whole number below 2^%d, without quotes or a point", bits)
	}
	return number, nil
}

func (t *timeText) parse(value []byte) (time.Time, error) {
	if bytes.Equal(value, t.text) {
		return t.time, nil
	}
	at, ok := parseTime(value)
	if !ok {
		return at, invalid(`must be a time such as "2026-01-31T12:00:00Z", with its zone`)
	}
	t.time, t.text = at.Local(), append(t.text[:0], value...)
	return t.time, nil
}

// otherZones are the layouts with a zone as strftime and PostgreSQL write it.
var otherZones = []string{`"2006-01-02T15:04:05Z0700"`, `"2006-01-02T15:04:05Z07"`}

func parseTime(value []byte) (at time.Time, ok bool) {
	// RFC 3339 lets a space stand for the T, as Python and SQL write it.
	value = bytes.Replace(value, []byte(" "), []byte("T"), 1)
	if at.UnmarshalJSON(value) == nil {
		return at, true
	}
	for _, layout := range otherZones {
		if at, err := time.Parse(layout, string(value)); err == nil {
			return at, true
		}
	}
	millis, err := wholeNumber(value, 53)
	return time.UnixMilli(int64(millis)), err == nil && millis > lastMillisecond
}
