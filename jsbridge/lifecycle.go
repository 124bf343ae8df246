package jsbridge

import (
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
)

func init() {
	handleAnyTime("hello", hello)
	handleAnyTime("open", open)
	handle("close", func(c *call, _ struct{}) (any, error) { return nil, c.closeStore() })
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
	s.setStore(store)
	return nil, nil
}

// setStore sets the store that later calls get. With nil they are refused.
func (s *session) setStore(store *core.Store) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.store = store
}

// closeStore lets queued writes land, and returns once the calls before it have their replies.
func (c *call) closeStore() (err error) {
	s := c.session
	s.setStore(nil)
	s.attaching.Lock()
	r := s.replica
	s.attaching.Unlock()
	if r != nil {
		err = r.Close()
	} else {
		err = c.store.Close()
	}
	for _, other := range c.earlierCalls() {
		other.cancel(errClosed)
		<-other.finished
	}
	return err
}

// earlierCalls returns those that are still under way, and that no one waits for yet.
func (c *call) earlierCalls() (earlier []*call) {
	c.session.mutex.Lock()
	defer c.session.mutex.Unlock()
	for _, other := range c.session.calls {
		if other.id < c.id && other.finished == nil {
			other.finished = make(chan struct{})
			earlier = append(earlier, other)
		}
	}
	return earlier
}
