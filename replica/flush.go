package replica

import (
	"context"

	"github.com/ferrylog/ferrylog/core"
)

// Flushed counts the appends that the server has decided.
type Flushed struct{ Accepted, Rejected uint64 }

// Flush returns once the server has decided every append made before the call, and the replica has
// caught up with the server as it was at some moment since. It counts the decisions since the
// last Flush, or since Open. It waits out being offline, but not a state that needs the app's help.
func (r *Replica) Flush(ctx context.Context) (flushed Flushed, err error) {
	if err := r.flush(ctx, false); err != nil {
		return flushed, err
	}
	outbox, err := r.outboxState(ctx)
	if err != nil {
		return flushed, err
	}
	r.link.read(func() {
		before := r.link.reported
		r.link.reported = Flushed{max(outbox.Accepted, before.Accepted), max(outbox.Rejected, before.Rejected)}
		flushed = Flushed{r.link.reported.Accepted - before.Accepted, r.link.reported.Rejected - before.Rejected}
	})
	return flushed, nil
}

func (r *Replica) outboxState(ctx context.Context) (outbox core.OutboxState, err error) {
	err = r.View(ctx, func(v *core.View) (err error) {
		outbox, err = v.OutboxState()
		return err
	})
	return outbox, err
}

func (r *Replica) flush(ctx context.Context, impatient bool) error {
	if r.options.Transport == nil {
		return core.Errorf(core.ErrUnavailable, "the replica was opened without a server to sync with")
	}
	// Another tab may be the one to settle the last batch.
	commits := r.Watch(nil)
	defer commits.Stop()
	start, err := r.outboxState(ctx)
	l := &r.link
	var demand uint64
	l.update(func() {
		l.demands++
		demand = l.demands
	})
	for err == nil {
		var met bool
		changed := l.read(func() {
			switch met = l.met >= demand; {
			case l.closed:
				err = core.Errorf(core.ErrClosed, "the store is closed")
			case l.paused && impatient:
				err = core.Errorf(core.ErrUnavailable, "sync is paused")
			case l.tried >= demand && l.err != nil && (impatient || statesOfErrors[l.err.Code] != ""):
				err = l.err
			}
		})
		if met {
			outbox, readErr := r.outboxState(ctx)
			if readErr != nil || outbox.First >= start.Next {
				return readErr
			}
		}
		if err == nil {
			select {
			case <-changed:
			case <-commits.C:
			case <-ctx.Done():
				err = core.AsError(ctx.Err())
			}
		}
	}
	return err
}
