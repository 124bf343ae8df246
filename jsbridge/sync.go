package jsbridge

import (
	"context"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/replica"
)

func init() {
	handle("startSync", startSync)
	handleOnReplica("status", func(c *call, r *replica.Replica, _ struct{}) (any, error) {
		status, err := r.Status(c.ctx)
		return statusOf(status), err
	})
	handleOnReplica("watchStatus", watchStatus)
	handleOnReplica("flush", func(c *call, r *replica.Replica, _ struct{}) (any, error) {
		flushed, err := r.Flush(c.ctx)
		return []uint64{flushed.Accepted, flushed.Rejected}, err
	})
	handleOnReplica("verdict", func(c *call, r *replica.Replica, id string) (any, error) {
		return nil, r.Verdict(c.ctx, id)
	})
	handleOnReplica("setScope", func(c *call, r *replica.Replica, scope core.Scope) (any, error) {
		return nil, r.SetScope(c.ctx, scope)
	})
	handleOnReplica("exportUnsent", func(c *call, r *replica.Replica, _ struct{}) (any, error) {
		return nil, r.ExportUnsent(c.ctx, itemWriter{c})
	})
	handleOnReplica("steer", steerReplica)
}

// handleOnReplica adds a method that only a replica has.
func handleOnReplica[Arguments any](name string, run func(*call, *replica.Replica, Arguments) (any, error)) {
	handle(name, func(c *call, arguments Arguments) (any, error) {
		r, err := c.replica()
		if err == nil && r == nil {
			err = core.Errorf(core.ErrInvalid, "the store is not a replica: open it with the sync option")
		}
		if err != nil {
			return nil, err
		}
		return run(c, r, arguments)
	})
}

// replica returns the store as a replica, or nil if it is a plain store. One that was opened
// without sync is offline, and another tab may have made it a replica since.
func (c *call) replica() (*replica.Replica, error) {
	s := c.session
	s.attaching.Lock()
	defer s.attaching.Unlock()
	if s.replica != nil {
		return s.replica, nil
	}
	state, err := c.store.State(c.ctx)
	if err == nil && state.Replica {
		s.replica, err = replica.Open(c.ctx, c.store, nil)
	}
	return s.replica, err
}

func startSync(c *call, arguments struct {
	URL, Cookies, User string
	Scope              core.Scope
	Paused             bool
}) (_ any, err error) {
	s := c.session
	s.attaching.Lock()
	defer s.attaching.Unlock()
	if s.replica != nil {
		return nil, core.Errorf(core.ErrInvalid, "sync starts with the store")
	}
	// The hooks of call 0 last as long as the session.
	standing := &call{session: s}
	s.replica, err = replica.Open(c.ctx, c.store, &replica.Options{
		Transport: transport{s.host.post, arguments.URL, arguments.Cookies},
		Token: func(ctx context.Context) (headers string, err error) {
			err = standing.ask("headers", nil).await(ctx, &headers)
			return headers, err
		},
		Scope: arguments.Scope, User: arguments.User, Paused: arguments.Paused,
	})
	return nil, err
}

func steerReplica(c *call, r *replica.Replica, order string) (_ any, err error) {
	switch order {
	case "wake":
		r.Wake()
	case "pause":
		r.Pause()
	case "resume":
		r.Resume()
	case "lead", "standBy":
		r.SetStandby(order == "standBy")
	case "rebuild":
		err = r.Rebuild(c.ctx)
	case "rebind":
		err = r.Rebind(c.ctx)
	default:
		err = core.Errorf(core.ErrInvalid, "a replica cannot %q", order)
	}
	return nil, err
}

func statusOf(s replica.Status) any {
	return &struct {
		State      replica.State `cbor:"state"`
		Paused     bool          `cbor:"paused"`
		Pending    uint64        `cbor:"pending"`
		Conflicts  uint64        `cbor:"conflicts"`
		Progress   float64       `cbor:"progress"`
		Pulled     uint64        `cbor:"pulled"`
		Rebuilding bool          `cbor:"rebuilding"`
		Error      *core.Error   `cbor:"error,omitempty"`
	}{s.State, s.Paused, s.Pending, s.Conflicts, s.Progress, s.Pulled, s.Rebuilding, s.Err}
}

func watchStatus(c *call, r *replica.Replica, _ struct{}) (any, error) {
	for status, err := range r.WatchStatus(c.ctx) {
		if err == nil {
			err = c.emit(statusOf(status))
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}
