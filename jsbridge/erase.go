package jsbridge

import (
	"context"

	"github.com/ferrylog/ferrylog/core"
)

func init() {
	handleErasure("deleteStream", func(c *call, e eraser, stream string) error { return e.DeleteStream(c.ctx, stream) })
	handleErasure("truncateStream", func(c *call, e eraser, erasure core.Erasure) error {
		return e.TruncateStream(c.ctx, erasure.Stream, erasure.Before)
	})
	handleErasure("erase", func(c *call, e eraser, erasures []core.Erasure) error { return e.Erase(c.ctx, erasures...) })
	handle("erasures", func(c *call, arguments struct{ Path string }) (any, error) {
		return nil, emitAll(c, c.store.Erasures(c.ctx, core.Scope{arguments.Path}), func(e core.Erasure) any { return e })
	})
}

// eraser is a store, or a replica, which erases through its server.
type eraser interface {
	DeleteStream(ctx context.Context, stream string) error
	TruncateStream(ctx context.Context, stream string, before uint64) error
	Erase(ctx context.Context, erasures ...core.Erasure) error
}

func handleErasure[Arguments any](name string, run func(*call, eraser, Arguments) error) {
	handle(name, func(c *call, arguments Arguments) (any, error) {
		switch r, err := c.replica(); {
		case err != nil:
			return nil, err
		case r != nil:
			return nil, run(c, r, arguments)
		}
		return nil, run(c, c.store, arguments)
	})
}
