package client

import (
	"bytes"
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/internal/jsonl"
)

// Append adds events to one stream. See AppendMany.
func (c *Client) Append(ctx context.Context, stream string, events []core.NewEvent, options *core.AppendOptions) (core.AppendResult, error) {
	rest := orZero(options)
	run := core.Run{Stream: stream, Expected: rest.Expected, Events: events}
	rest.Expected = core.Any
	return c.AppendMany(ctx, []core.Run{run}, &rest)
}

// AppendMany adds events to several streams: all runs land, or none. It gives the append an id if
// it has none, and so can retry it. If its fate stays unknown, the error is core.ErrOutcomeUnknown
// and the result has the ID to repeat it with; after any other error it has not landed.
// The head of a stream that the subject may not read is zero.
func (c *Client) AppendMany(ctx context.Context, runs []core.Run, options *core.AppendOptions) (core.AppendResult, error) {
	o := orZero(options)
	if o.Expected != core.Any || o.Author != "" || len(o.Note)+len(o.Command) > 0 {
		return core.AppendResult{}, core.Errorf(core.ErrInvalid, "over HTTP, each run has its own expectation, the server names the author, and there is no note or command")
	}
	if o.ID == "" {
		o.ID = core.NewID(rand.Uint64)
	}
	// JSON would replace what is not UTF-8, so that the server could not refuse it.
	if err := (&core.Batch{ID: o.ID, Runs: runs}).Check(); err != nil {
		return core.AppendResult{}, err
	}
	body := bytes.NewBuffer(make([]byte, 0, likelySize(runs)))
	lines := jsonl.NewWriter(body)
	for i := range runs {
		_ = lines.Run(&runs[i]) // a Buffer takes everything
	}
	_ = lines.Flush()
	var result httpapi.Appended
	r := request{path: "/v1/append", query: query{}.text("id", o.ID).values(), bodyType: httpapi.TypeLines}
	if err := c.write(ctx, r, body.Bytes(), &result); err != nil {
		return core.AppendResult{ID: o.ID}, err
	}
	return core.AppendResult(result), nil
}

// likelySize is about that of the runs as lines. Growing a large body costs as much as encoding it.
func likelySize(runs []core.Run) (size int) {
	const otherFields = 128
	for _, run := range runs {
		for i := range run.Events {
			event := &run.Events[i]
			size += len(run.Stream) + len(event.Type) + len(event.Payload) + len(event.Metadata) + otherFields
		}
	}
	return min(size, core.MaxAppend)
}

// Erase applies erasures in one transaction. The server purges its files soon after.
func (c *Client) Erase(ctx context.Context, erasures ...core.Erasure) error {
	for _, erasure := range erasures {
		if err := core.CheckStreamID(erasure.Stream); err != nil {
			return err
		}
	}
	body, err := json.Marshal(erasures)
	if err != nil {
		return core.AsError(err)
	}
	return c.write(ctx, request{path: "/v1/erase", bodyType: httpapi.TypeJSON}, body, nil)
}

// TruncateStream erases a stream's events before a version.
func (c *Client) TruncateStream(ctx context.Context, stream string, before uint64) error {
	return c.Erase(ctx, core.Erasure{Stream: stream, Before: before})
}

// DeleteStream erases all of a stream's events, for good.
func (c *Client) DeleteStream(ctx context.Context, stream string) error {
	return c.Erase(ctx, core.Erasure{Stream: stream, Deleted: true})
}

// Purge returns once the bytes of erased events have left the server's files.
func (c *Client) Purge(ctx context.Context) error {
	return c.retry(ctx, func() error { return c.exchange(ctx, request{method: http.MethodPost, path: "/v1/purge"}, nil) })
}
