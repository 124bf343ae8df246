package server

import (
	"cmp"
	"iter"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/internal/jsonl"
)

// sendLines answers with a line for each item. Those before a failure are sent too.
func sendLines[T any](c *call, items iter.Seq2[T, error], write func(*jsonl.Writer, *T) error) error {
	end := c.query.flag("end")
	if c.query.err != nil {
		return c.query.err
	}
	c.setType(httpapi.TypeLines)
	lines := jsonl.NewWriter(c)
	err := jsonl.WriteAll(lines, items, write)
	if err == nil && end {
		err = lines.Value(httpapi.Control{End: true})
	}
	return cmp.Or(err, lines.Flush())
}

// readableStream gives the request's one stream.
func (c *call) readableStream() (string, error) {
	stream := c.query.text("stream")
	return stream, cmp.Or(c.query.err, core.CheckStreamID(stream), c.needRead("", stream))
}

// readableFilter gives the request's filter, within the grant.
func (c *call) readableFilter() (core.Filter, error) {
	filter := core.Filter{Path: c.query.text("path"), Types: c.query.values["type"], Within: c.grant.Read}
	if !c.query.values.Has("stream") {
		return filter, c.needRead(filter.Path)
	}
	var err error
	filter.Stream, err = c.readableStream()
	return filter, err
}

func serveRead(c *call) error {
	stream, err := c.readableStream()
	if err != nil {
		return err
	}
	options := core.ReadOptions{From: c.query.number("from"), Backward: c.query.flag("backward"), Limit: c.query.limit()}
	return sendLines(c, c.store.ReadStream(c.ctx, stream, &options), (*jsonl.Writer).Event)
}

func serveAll(c *call) error {
	filter, err := c.readableFilter()
	if err != nil {
		return err
	}
	options := core.ReadAllOptions{
		Filter: filter, After: c.query.number("after"), Before: c.query.number("before"),
		Backward: c.query.flag("backward"), Limit: c.query.limit(),
	}
	return sendLines(c, c.store.ReadAll(c.ctx, &options), (*jsonl.Writer).Event)
}

func serveHead(c *call) error {
	stream, err := c.readableStream()
	if err != nil {
		return err
	}
	info, err := c.store.Stream(c.ctx, stream)
	if err != nil {
		return err
	}
	return c.sendJSON(httpapi.StreamOf(info))
}

func serveStreams(c *call) error {
	options := core.ListOptions{Path: c.query.text("path"), Within: c.grant.Read, After: c.query.text("after"), Limit: c.query.limit()}
	if err := c.needRead(options.Path); err != nil {
		return err
	}
	return sendLines(c, c.store.ListStreams(c.ctx, &options), func(lines *jsonl.Writer, info *core.StreamInfo) error {
		return lines.Value(httpapi.StreamOf(*info))
	})
}
