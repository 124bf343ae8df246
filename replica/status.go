package replica

import (
	"context"
	"errors"
	"iter"

	"github.com/ferrylog/ferrylog/core"
)

// State says how a replica stands with its server.
type State string

// The states. In all of them the replica can be read and written.
const (
	// Connecting: on its way to Live, which includes a first sync or a rebuild. See Status.Progress.
	Connecting State = "connecting"
	// Live: caught up, and hearing of new events at once.
	Live State = "live"
	// Offline: the server cannot be reached, sync is paused, or there is no transport.
	Offline State = "offline"
	// NeedsToken: the server refuses the credentials, or the token function fails.
	NeedsToken State = "needsToken"
	// WrongServer and WrongUser: nothing is sent or wiped until that is put right, or Rebind is called.
	WrongServer State = "wrongServer"
	WrongUser   State = "wrongUser"
	// Upgrade: the replica and the server speak different versions of the protocol.
	Upgrade State = "upgrade"
)

var statesOfErrors = map[core.Code]State{
	core.ErrUnauthenticated: NeedsToken, core.ErrForbidden: NeedsToken,
	core.ErrWrongServer: WrongServer, core.ErrWrongUser: WrongUser, core.ErrUpgrade: Upgrade,
}

// Status is what an app shows of sync.
type Status struct {
	State  State
	Paused bool
	// Pending counts the appends in the outbox.
	Pending, Conflicts uint64
	// Progress is between 0 and 1: how much of the server's log the pages have covered.
	Progress float64
	// Pulled counts the events that this Replica has pulled since it was opened.
	Pulled uint64
	// Rebuilding says that the confirmed log is being fetched anew.
	Rebuilding bool
	// Err is why the last attempt failed, or nil if it did not.
	Err *core.Error
}

// Status returns the status now.
func (r *Replica) Status(ctx context.Context) (Status, error) {
	status, _, err := r.status(ctx)
	return status, err
}

func (r *Replica) status(ctx context.Context) (status Status, changed <-chan struct{}, err error) {
	l := &r.link
	changed = l.read(func() {
		status = Status{State: l.state, Paused: l.paused, Progress: l.progress, Pulled: l.pulled, Err: l.err}
	})
	if status.Paused {
		status.State = Offline
	}
	err = r.View(ctx, func(v *core.View) error {
		outbox, outboxErr := v.OutboxState()
		conflicts, countErr := readCount(v)
		state, stateErr := readState(v)
		status.Pending, status.Conflicts, status.Rebuilding = outbox.Batches, conflicts.Count, state.Rebuild != nil
		return errors.Join(outboxErr, countErr, stateErr)
	})
	return status, changed, err
}

// WatchStatus yields the status now, and again after each change, until ctx or the replica ends.
func (r *Replica) WatchStatus(ctx context.Context) iter.Seq2[Status, error] {
	return func(yield func(Status, error) bool) {
		watcher := r.Watch(nil)
		defer watcher.Stop()
		for shown := (Status{}); ; {
			status, changed, err := r.status(ctx)
			if (err != nil || status != shown) && !yield(status, err) || err != nil {
				return
			}
			shown = status
			select {
			case <-changed:
			case <-watcher.C:
			case <-ctx.Done():
			}
		}
	}
}
