package jsbridge

import "github.com/ferrylog/ferrylog/core"

func init() {
	handle("deleteStream", func(c *call, stream string) (any, error) {
		return nil, c.store.DeleteStream(c.ctx, stream)
	})
	handle("truncateStream", func(c *call, erasure core.Erasure) (any, error) {
		return nil, c.store.TruncateStream(c.ctx, erasure.Stream, erasure.Before)
	})
	handle("erase", func(c *call, erasures []core.Erasure) (any, error) {
		return nil, c.store.Erase(c.ctx, erasures...)
	})
	handle("erasures", func(c *call, arguments struct{ Path string }) (any, error) {
		return nil, emitAll(c, c.store.Erasures(c.ctx, core.Scope{arguments.Path}), func(e core.Erasure) any { return e })
	})
}
