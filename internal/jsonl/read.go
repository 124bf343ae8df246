package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/ferrylog/ferrylog/core"
)

// maxLine bounds a line, in bytes. The largest event fits, in base64.
const maxLine = 24 << 20

// Reader splits its input into lines, and parses them.
type Reader struct {
	in     *bufio.Reader
	long   []byte
	number int
	parser parser
}

// NewReader makes a Reader.
func NewReader(in io.Reader) *Reader { return NewReaderSize(in, 64<<10) }

// NewReaderSize makes a Reader that asks for size bytes at a time.
func NewReaderSize(in io.Reader, size int) *Reader { return &Reader{in: bufio.NewReaderSize(in, size)} }

// Number is that of the line that Next returned last, from 1.
func (r *Reader) Number() int { return r.number }

// Next returns the next line that is not blank, which is valid until the next call, or io.EOF.
// The last line needs no line break, but one that a failure of the input cut short is not returned.
func (r *Reader) Next() ([]byte, error) {
	for {
		line, err := r.readLine()
		if err != nil {
			return nil, err
		}
		if line = bytes.Trim(bytes.TrimPrefix(line, []byte("\ufeff")), " \t\r\n"); len(line) > 0 {
			return line, nil
		}
	}
}

func (r *Reader) readLine() ([]byte, error) {
	r.number++
	line, err := r.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		r.long = append(r.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) {
			line, err = r.in.ReadSlice('\n')
			if r.long = append(r.long, line...); len(r.long) > maxLine {
				return nil, core.Errorf(core.ErrTooLarge, "line %d is longer than %d MiB", r.number, maxLine>>20)
			}
		}
		line = r.long
	}
	if err == io.EOF && len(line) > 0 {
		err = nil
	}
	return line, err
}

// Line is an event, or a check of a stream.
type Line struct {
	core.Event
	Expected core.Expectation
	// HasExpected says that the line starts a run. Without HasEvent, it only checks the stream.
	HasExpected, HasEvent bool
}

// Parse reads the line that Next returned last. What it gives shares no memory with the line.
func (r *Reader) Parse(text []byte, line *Line) error {
	if err := r.parser.parse(text, line); err != nil {
		return r.Blame(err)
	}
	return nil
}

// Blame puts the current line's number into an error.
func (r *Reader) Blame(err error) error {
	failure := core.AsError(err)
	return core.Errorf(failure.Code, "line %d: %s", r.number, failure.Message)
}

// Read is Next and Parse.
func (r *Reader) Read(line *Line) error {
	text, err := r.Next()
	if err != nil {
		return err
	}
	return r.Parse(text, line)
}

// AddTo adds the line to the last of runs, or as a new run if it has another stream or an expectation.
func (l *Line) AddTo(runs []core.Run) []core.Run {
	if len(runs) == 0 || l.HasExpected || runs[len(runs)-1].Stream != l.Stream {
		runs = append(runs, core.Run{Stream: l.Stream, Expected: l.Expected})
	}
	if run := &runs[len(runs)-1]; l.HasEvent {
		run.Events = append(run.Events, l.NewEvent())
	}
	return runs
}
