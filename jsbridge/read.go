package jsbridge

import "github.com/ferrylog/ferrylog/core"

func init() {
	handle("readStream", readStream)
	handle("readAll", func(c *call, options core.ReadAllOptions) (any, error) {
		return nil, sendEvents(c.store.ReadAllRaw(c.ctx, &options), c.emit)
	})
	handle("load", load)
	handle("stream", func(c *call, stream string) (any, error) {
		info, err := c.store.Stream(c.ctx, stream)
		return streamInfoOf(info), err
	})
	handle("listStreams", func(c *call, options core.ListOptions) (any, error) {
		return nil, emitAll(c, c.store.ListStreams(c.ctx, &options), streamInfoOf)
	})
	handle("subscribe", subscribe)
	handle("verify", func(c *call, _ struct{}) (any, error) {
		report, err := c.store.Verify(c.ctx)
		return reported{report, c.failure(err)}, nil
	})
}

// reported is the result of a method whose report counts even if it fails.
type reported struct {
	Report any         `cbor:"report"`
	Error  *core.Error `cbor:"error"`
}

func readStream(c *call, arguments struct {
	Stream string
	core.ReadOptions
}) (any, error) {
	return nil, sendEvents(c.store.ReadStreamRaw(c.ctx, arguments.Stream, &arguments.ReadOptions), c.emit)
}

func load(c *call, stream string) (any, error) {
	events, head, err := c.store.LoadRaw(c.ctx, stream)
	if err != nil {
		return nil, err
	}
	return headOf(head), c.tellEvents("events", events)
}

func streamInfoOf(info core.StreamInfo) any {
	return &struct {
		Stream  string `cbor:"stream"`
		Version uint64 `cbor:"version"`
		Head    head   `cbor:"head"`
		Pending uint64 `cbor:"pending"`
		First   uint64 `cbor:"first"`
		Deleted bool   `cbor:"deleted"`
	}{info.Stream, info.Head.Version, headOf(info.Head), info.Pending, info.First, info.Deleted}
}

type notice struct {
	Kind    core.NoticeKind `cbor:"kind"`
	Events  *eventPage      `cbor:"events,omitempty"`
	Erasure *core.Erasure   `cbor:"erasure,omitempty"`
	Cursor  string          `cbor:"cursor"`
}

func noticeOf(n core.Notice) notice {
	converted := notice{Kind: n.Kind, Cursor: n.Cursor.String()}
	switch n.Kind {
	case core.NoticeEvents:
		converted.Events = pageOf(n.Events)
	case core.NoticeErasure:
		converted.Erasure = &n.Erasure
	}
	return converted
}

func subscribe(c *call, arguments struct {
	core.SubscribeOptions
	// Stream is set, if only to "", when one stream is meant.
	Stream *string
}) (any, error) {
	if arguments.Stream != nil {
		if err := core.CheckStreamID(*arguments.Stream); err != nil {
			return nil, err
		}
		arguments.Filter.Stream = *arguments.Stream
	}
	for n, err := range c.store.Subscribe(c.ctx, &arguments.SubscribeOptions) {
		if err == nil {
			err = c.emit(noticeOf(n))
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}
