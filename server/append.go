package server

import (
	"context"
	"io"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/internal/jsonl"
)

// maxAppendBody leaves the largest append room for base64 and for the names of fields.
const maxAppendBody = 3 * core.MaxAppend

// maxAppendLines is more than core takes. It stops tiny lines before they swell in memory.
const maxAppendLines = core.MaxAppend / 32

func serveAppend(c *call) error {
	id := c.query.text("id")
	if c.query.err != nil {
		return c.query.err
	}
	if len(c.grant.Write)+len(c.grant.Read) == 0 {
		return core.Errorf(core.ErrForbidden, "the credentials do not allow you to write anything")
	}
	runs, err := readRuns(c.body, c.request.ContentLength)
	if err == nil {
		err = c.admitAppend(id, runs)
	}
	if err != nil {
		return err
	}
	// Once it is queued, an append is seen through, so that its client learns its fate.
	result, err := c.store.AppendMany(context.WithoutCancel(c.ctx), runs, &core.AppendOptions{ID: id, Author: c.grant.Subject})
	if err != nil {
		return err
	}
	heads := make([]core.Head, len(runs))
	for i, run := range runs {
		if c.grant.Read.Covers(run.Stream) {
			heads[i] = result.Heads[i]
		}
	}
	result.Heads, result.Head = heads, heads[len(heads)-1]
	return c.sendJSON(httpapi.Appended(result))
}

func readRuns(body io.Reader, length int64) (runs []core.Run, err error) {
	// Most appends are small, and a large one would pay a system call for each small read.
	lines := jsonl.NewReaderSize(body, int(min(max(length, 4<<10), readStep)))
	var line jsonl.Line
	for range maxAppendLines + 1 {
		if err := lines.Read(&line); err == io.EOF { //nolint:errorlint // a reader's end is never wrapped
			return runs, nil
		} else if err != nil {
			return nil, err
		}
		runs = line.AddTo(runs)
	}
	return nil, core.Errorf(core.ErrTooLarge, "an append takes at most %d lines", maxAppendLines)
}

// admitAppend puts the runs to core's rules first, so that a validator sees sound ones only.
func (c *call) admitAppend(id string, runs []core.Run) error {
	if err := (&core.Batch{ID: "-", Runs: runs}).Check(); err != nil {
		return err
	}
	rejection, err := c.checkRuns(runs)
	if rejection == nil {
		return err
	}
	if id == "" {
		return rejection
	}
	// A repeat of an accepted append writes nothing, and gets its first result whatever has changed.
	return c.store.View(c.ctx, func(v *core.View) error {
		known, err := v.Acceptances([]core.AppendRef{{Author: c.grant.Subject, ID: id}})
		if err == nil && !known[0].Accepted {
			return rejection
		}
		return err
	})
}
