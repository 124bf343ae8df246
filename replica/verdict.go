package replica

import (
	"context"
	"sync"

	"github.com/ferrylog/ferrylog/core"
)

// Verdict waits until the server has decided one of this replica's appends. It returns nil once the
// append is confirmed here, and the reason if it became a conflict. It may be called at any time,
// also after a restart.
func (r *Replica) Verdict(ctx context.Context, id string) error {
	for {
		var verdict error
		var pending bool
		var settled uint64
		err := r.View(ctx, func(v *core.View) (err error) {
			if settled, err = countSettled(v); err == nil {
				pending, verdict, err = readVerdict(v, id)
			}
			return err
		})
		if err == nil && !pending {
			return verdict
		}
		if err == nil {
			err = r.awaitSettlement(ctx, settled)
		}
		if err != nil {
			return err
		}
	}
}

func readVerdict(v *core.View, id string) (pending bool, verdict, err error) {
	receipt, err := v.Receipt(id)
	switch {
	case err != nil:
		return false, nil, err
	case receipt == nil:
		return false, nil, core.Errorf(core.ErrInvalid, "this replica has queued no append with the id %q", id)
	case receipt.Verdict == core.VerdictPending || receipt.Verdict == core.VerdictAccepted:
		return receipt.Verdict == core.VerdictPending, nil, nil
	}
	p := parked{Reason: core.Errorf(receipt.Code, "the append became a conflict, which has been resolved")}
	_, err = v.Decode(parkedKeys+id, &p)
	return false, p.Reason, err
}

func countSettled(v *core.View) (uint64, error) {
	outbox, err := v.OutboxState()
	return outbox.Accepted + outbox.Rejected, err
}

// settlements lets many callers wait for verdicts while only one, the scout, reads after each commit.
type settlements struct {
	scout chan struct{}
	mutex sync.Mutex
	// count is the most settled batches that a scout has seen, and raised closes when it rises.
	count  uint64
	raised chan struct{}
}

func (s *settlements) raise(count uint64) (seen uint64, raised <-chan struct{}) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if count > s.count && s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
	if s.count = max(s.count, count); s.raised == nil {
		s.raised = make(chan struct{})
	}
	return s.count, s.raised
}

// awaitSettlement returns once more than count batches have ever left the outbox.
func (r *Replica) awaitSettlement(ctx context.Context, count uint64) error {
	seen, raised := r.settlements.raise(count)
	if seen > count {
		return nil
	}
	select {
	case <-raised:
		return nil
	case <-ctx.Done():
		return core.AsError(ctx.Err())
	case r.settlements.scout <- struct{}{}:
		defer func() { <-r.settlements.scout }()
	}
	watcher := r.Watch(nil)
	defer watcher.Stop()
	for {
		err := r.View(ctx, func(v *core.View) (err error) {
			seen, err = countSettled(v)
			return err
		})
		if err == nil && seen > count {
			r.settlements.raise(seen)
			return nil
		}
		if err == nil {
			err = watcher.Wait(ctx)
		}
		if err != nil {
			return err
		}
	}
}
