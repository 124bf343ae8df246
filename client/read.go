package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/internal/jsonl"
)

// Info describes a server's store, and what the client's credentials allow.
type Info struct {
	StoreID string
	// Position is the highest one that the store has handed out.
	Position           uint64
	Subject            string
	Read, Write, Admin core.Scope
	Expires            time.Time
}

// Info asks the server who it is, and who it takes the client for.
func (c *Client) Info(ctx context.Context) (Info, error) {
	var info httpapi.Info
	err := c.getJSON(ctx, "/v1/info", nil, &info)
	return Info(info), err
}

// Verify has the server check its whole store. With core.ErrCorrupt, the report has the damage.
func (c *Client) Verify(ctx context.Context) (report core.VerifyReport, err error) {
	err = c.retry(ctx, func() error {
		return c.exchange(ctx, request{method: http.MethodGet, path: "/v1/verify", report: &report}, &report)
	})
	return report, err
}

// Stream describes one stream, whether it exists or not.
func (c *Client) Stream(ctx context.Context, stream string) (core.StreamInfo, error) {
	var found httpapi.Stream
	if err := c.getJSON(ctx, "/v1/head", query{}.text("stream", stream).values(), &found); err != nil {
		return core.StreamInfo{}, err
	}
	return found.Info(), nil
}

// Head returns a stream's head, which is zero if it has never had an event.
func (c *Client) Head(ctx context.Context, stream string) (core.Head, error) {
	info, err := c.Stream(ctx, stream)
	return info.Head, err
}

// Load returns a stream's events and the head that they lead to. Pass the head to core.AtHead.
// It fails with core.ErrInterrupted if an erasure comes in between.
func (c *Client) Load(ctx context.Context, stream string) (events []core.Event, head core.Head, err error) {
	info, err := c.Stream(ctx, stream)
	if err != nil || info.First > info.Head.Version {
		return nil, info.Head, err
	}
	count := int(info.Head.Version - info.First + 1)
	for event, err := range c.ReadStream(ctx, stream, &core.ReadOptions{From: info.First, Limit: count}) {
		if err != nil {
			return nil, core.Head{}, err
		}
		events = append(events, event)
	}
	if len(events) != count || events[0].Version != info.First {
		return nil, core.Head{}, core.Errorf(core.ErrInterrupted, "stream %q was erased while it was loaded", stream)
	}
	return events, info.Head, nil
}

// ReadStream lazily yields a stream's events.
func (c *Client) ReadStream(ctx context.Context, stream string, options *core.ReadOptions) iter.Seq2[core.Event, error] {
	o := orZero(options)
	q := query{}.text("stream", stream).number("from", o.From).flag("backward", o.Backward).limit(o.Limit)
	return items(ctx, c, "/v1/read", q, nil, parseEvent)
}

// ReadAll lazily yields the events that the subject may read, in the order of their commits.
func (c *Client) ReadAll(ctx context.Context, options *core.ReadAllOptions) iter.Seq2[core.Event, error] {
	o := orZero(options)
	q := query{}.filter(o.Filter).number("after", o.After).number("before", o.Before).flag("backward", o.Backward).limit(o.Limit)
	return items(ctx, c, "/v1/all", q, refuseWithin(o.Within), parseEvent)
}

// ListStreams lazily yields the streams that the subject may read, in byte order of their ids.
func (c *Client) ListStreams(ctx context.Context, options *core.ListOptions) iter.Seq2[core.StreamInfo, error] {
	o := orZero(options)
	q := query{}.text("path", o.Path).text("after", o.After).limit(o.Limit)
	return items(ctx, c, "/v1/streams", q, refuseWithin(o.Within), func(_ *jsonl.Reader, text []byte) (core.StreamInfo, error) {
		var stream httpapi.Stream
		err := json.Unmarshal(text, &stream)
		return stream.Info(), err
	})
}

// Erasures yields the current erasure of each stream in a scope of which the subject is an admin.
// A nil scope is all streams.
func (c *Client) Erasures(ctx context.Context, scope core.Scope) iter.Seq2[core.Erasure, error] {
	all := items(ctx, c, "/v1/erasures", query{}, nil, func(_ *jsonl.Reader, text []byte) (erasure core.Erasure, err error) {
		err = json.Unmarshal(text, &erasure)
		return erasure, err
	})
	return func(yield func(core.Erasure, error) bool) {
		for erasure, err := range all {
			if (err != nil || scope == nil || scope.Covers(erasure.Stream)) && !yield(erasure, err) {
				return
			}
		}
	}
}
