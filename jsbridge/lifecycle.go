package jsbridge

import (
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
)

func init() {
	handleAnyTime("hello", hello)
	handleAnyTime("open", open)
	handle("close", func(c *call, _ struct{}) (any, error) { return nil, c.closeStore() })
	handleAnyTime("destroy", destroy)
}

func hello(c *call, build string) (any, error) {
	if own := c.session.host.build; build != own {
		return nil, core.Errorf(core.ErrUpgrade,
			"ferrylog.wasm is of build %s and the JavaScript of build %s: serve both from one copy of the package, and check for a stale cache", own, build)
	}
	return nil, nil
}

type location struct {
	Name   string
	Memory bool
}

func open(c *call, where location) (_ any, err error) {
	s := c.session
	var store *core.Store
	if where.Memory {
		store = memstore.Open()
	} else if store, err = s.host.openDatabase(c.ctx, where.Name); err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.store = store
	return nil, nil
}

// closeStore lets queued writes land, and returns once the calls before it have their replies.
func (c *call) closeStore() error {
	s := c.session
	s.mutex.Lock()
	s.store = nil
	var others []*call
	for _, other := range s.calls {
		if other.id < c.id && other.finished == nil {
			other.finished = make(chan struct{})
			others = append(others, other)
		}
	}
	s.mutex.Unlock()
	err := c.store.Close()
	for _, other := range others {
		other.cancel(errClosed)
		<-other.finished
	}
	return err
}

func destroy(c *call, where location) (any, error) {
	if c.store != nil {
		if err := c.closeStore(); err != nil {
			return nil, err
		}
	}
	if where.Memory {
		return nil, nil
	}
	return nil, c.session.host.destroyDatabase(c.ctx, where.Name)
}
