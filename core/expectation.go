package core

import (
	"strconv"
	"strings"
)

// Expectation is what a stream must be for an append to land. The zero value is Any.
type Expectation struct {
	kind expectationKind
	head Head
}

type expectationKind uint8

const (
	expectAny expectationKind = iota
	expectExists
	expectVersion
	expectHead
)

var (
	// Any appends whatever the stream holds.
	Any = Expectation{}
	// Exists needs the stream to have had at least one event.
	Exists = Expectation{kind: expectExists}
	// NoStream needs the stream never to have had an event.
	NoStream = AtVersion(0)
)

// AtVersion needs the stream to be at this version. A replica takes only 0, because there a number
// does not say which history the caller saw: use AtHead.
func AtVersion(version uint64) Expectation {
	return Expectation{expectVersion, Head{Version: version}}
}

// AtHead needs the stream to have exactly the history that the head was read from.
func AtHead(head Head) Expectation { return Expectation{expectHead, head} }

// Exact says whether the expectation names a version or a head.
func (e Expectation) Exact() bool { return e.kind >= expectVersion }

func (e Expectation) check(stream string, run int, actual Head) error {
	var err *Error
	switch {
	case e.kind == expectExists && actual.Version == 0:
		err = Errorf(ErrConflict, "stream %q was expected to exist, and does not", stream)
	case e.Exact() && e.head.Version != actual.Version:
		err = Errorf(ErrConflict, "stream %q is at version %d, not the expected %d", stream, actual.Version, e.head.Version)
	case e.kind == expectHead && e.head != actual:
		err = Errorf(ErrConflict, "stream %q is at version %d, but has other events than expected", stream, actual.Version)
	default:
		return nil
	}
	err.Stream, err.Run, err.Expected, err.Actual = stream, run, e.head.Version, actual.Version
	return err
}

// String gives "any", "exists", a version, or a head as Head.String writes it.
func (e Expectation) String() string {
	switch e.kind {
	case expectExists:
		return "exists"
	case expectVersion:
		return strconv.FormatUint(e.head.Version, 10)
	case expectHead:
		return e.head.String()
	default:
		return "any"
	}
}

// ParseExpectation reads the form of Expectation.String. The empty string is Any.
func ParseExpectation(text string) (Expectation, error) {
	switch {
	case text == "" || text == "any":
		return Any, nil
	case text == "exists":
		return Exists, nil
	case strings.Contains(text, ":"):
		var head Head
		err := head.UnmarshalText([]byte(text))
		return AtHead(head), err
	}
	version, err := strconv.ParseUint(text, 10, 53)
	if err != nil {
		return Any, Errorf(ErrInvalid, `an expectation is "any", "exists", a version or a head, not %q`, text)
	}
	return AtVersion(version), nil
}

// MarshalText gives the form of String.
func (e Expectation) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText reads the form of String.
func (e *Expectation) UnmarshalText(text []byte) (err error) {
	*e, err = ParseExpectation(string(text))
	return err
}
