package main

import (
	"context"
	"io"
	"sync"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/jsonl"
)

type numberedLine struct {
	jsonl.Line
	number int
}

// lineQueue parses lines while earlier ones are committed. A batch is whatever has gathered since
// the last one, so a file goes in large batches and a line from a slow pipe lands at once.
type lineQueue struct {
	mutex   sync.Mutex
	changed sync.Cond
	// whole holds everything back until the input ends.
	whole        bool
	lines, spare []numberedLine
	bytes        int
	ended        error
}

const (
	batchBytes = 4 << 20
	// lineOverhead is a little less than core counts for each event.
	lineOverhead = 32
)

func readAhead(ctx context.Context, in io.Reader, whole bool) *lineQueue {
	q := &lineQueue{whole: whole}
	q.changed.L = &q.mutex
	context.AfterFunc(ctx, func() { q.end(core.Errorf(core.ErrCanceled, "interrupted")) })
	go func() {
		reader := jsonl.NewReader(in)
		var line numberedLine
		var err error
		for err == nil {
			if err = q.read(reader, &line.Line); err == nil {
				line.number = reader.Number()
				err = q.add(&line)
			}
		}
		q.end(err)
	}()
	return q
}

// read checks each line of a whole input alone, since that cannot be halved to find a bad one.
func (q *lineQueue) read(reader *jsonl.Reader, line *jsonl.Line) error {
	if err := reader.Read(line); err != nil || !q.whole {
		return err
	}
	if err := (&core.Batch{ID: "-", Runs: line.AddTo(nil)}).Check(); err != nil {
		return reader.Blame(err)
	}
	return nil
}

func (q *lineQueue) add(line *numberedLine) error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for !q.whole && q.bytes >= batchBytes && q.ended == nil {
		q.changed.Wait()
	}
	if q.ended != nil {
		return q.ended
	}
	if q.bytes += len(line.Type) + len(line.Payload) + len(line.Metadata) + lineOverhead; q.whole && q.bytes > core.MaxAppend {
		return core.Errorf(core.ErrTooLarge, "line %d: --atomic takes at most %d MiB", line.number, core.MaxAppend>>20)
	}
	q.lines = append(q.lines, *line)
	q.changed.Broadcast()
	return nil
}

func (q *lineQueue) end(err error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.ended == nil {
		q.ended = err
	}
	q.changed.Broadcast()
}

// take waits for lines, which are valid until the next call. With the last of them comes what
// ended the input, which is io.EOF if all went well.
func (q *lineQueue) take() (lines []numberedLine, ended error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for q.ended == nil && (q.whole || len(q.lines) == 0) {
		q.changed.Wait()
	}
	q.lines, q.spare, q.bytes = q.spare[:0], q.lines, 0
	q.changed.Broadcast()
	return q.spare, q.ended
}
