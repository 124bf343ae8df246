package jsbridge

import (
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/idbstore"
)

func init() { handleAnyTime("destroy", destroy) }

func destroy(c *call, arguments struct {
	location
	Force bool
}) (_ any, err error) {
	deleted := false
	if !arguments.Force {
		deleted, err = c.guardUnsent(arguments.location)
	}
	if err == nil && c.store != nil {
		err = c.closeStore()
	}
	if err != nil || deleted || arguments.Memory {
		return nil, err
	}
	return nil, c.session.host.destroyDatabase(c.ctx, arguments.Name)
}

// guardUnsent fails if the store is a replica with unsent work, and otherwise lets no later call in.
// Other tabs can write to a replica's database, so that is deleted in one step with the check.
func (c *call) guardUnsent(where location) (deleted bool, err error) {
	if c.store == nil {
		return false, errClosed
	}
	// If the store stays, the calls that came meanwhile must not have found it closed.
	release := c.session.holdCalls()
	defer func() {
		if err == nil {
			c.session.setStore(nil)
		}
		release()
	}()
	// An empty transaction waits for the appends that are queued.
	if err := c.store.Update(c.ctx, func(*core.Tx) error { return nil }); err != nil {
		return false, err
	}
	r, err := c.replica()
	if r == nil {
		return false, err
	}
	check := func() error { return r.CheckAllSent(c.ctx) }
	if where.Memory {
		return false, check()
	}
	err = idbstore.DestroyIf(c.ctx, where.Name, check)
	return err == nil, err
}

// holdCalls keeps later calls waiting until release, which starts them in order.
func (s *session) holdCalls() (release func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.holding = true
	return func() {
		s.mutex.Lock()
		held := s.held
		s.holding, s.held = false, nil
		s.mutex.Unlock()
		for _, f := range held {
			s.take(f)
		}
	}
}
