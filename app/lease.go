package app

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// consumerRecord keeps a consumer's place with its lease, so that only the owner can move it.
type consumerRecord struct {
	_      struct{} `cbor:",toarray"`
	Cursor *core.Cursor
	// Owner is empty while nobody runs. It raises Beat well within each Term.
	Owner string
	Beat  uint64
	Term  time.Duration
}

// lease lets one runner at a time use a consumerRecord. It compares no clocks of different machines:
// a rival takes over once it has itself seen the record stand still for a whole term.
type lease struct {
	store *core.Store
	key   string
	term  time.Duration
	owner string
}

var errLeaseLost = core.Errorf(core.ErrBlocked, "the consumer lost its lease")

// hold waits for the lease, and keeps it while work runs. Work's context ends if it is lost.
func (l *lease) hold(ctx context.Context, work func(context.Context, *core.Cursor) error) error {
	record, since, err := l.acquire(ctx)
	if err != nil {
		return err
	}
	held, cancel := context.WithCancelCause(ctx)
	// Renewing outlasts ctx, since a callback may take a while to wind up.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	var renewer sync.WaitGroup
	renewer.Go(func() { l.renew(renewing, since, cancel) })
	defer func() {
		cancel(nil)
		stopRenewing()
		renewer.Wait()
		// If this fails, the next runner waits for the term to pass.
		_ = l.update(context.WithoutCancel(ctx), func(r *consumerRecord) { r.Owner = "" })
	}()
	err = work(held, record.Cursor)
	if ctx.Err() == nil && held.Err() != nil {
		return context.Cause(held)
	}
	return err
}

func (l *lease) acquire(ctx context.Context) (taken consumerRecord, since time.Time, err error) {
	if l.owner == "" {
		l.owner = core.NewID(rand.Uint64)
	}
	var seen consumerRecord
	var seenAt time.Time
	for {
		since = time.Now()
		err := l.store.Update(ctx, func(tx *core.Tx) error {
			taken = consumerRecord{}
			if _, err := tx.Decode(l.key, &taken); err != nil {
				return err
			}
			if taken.Owner != seen.Owner || taken.Beat != seen.Beat {
				seen, seenAt = taken, time.Now()
			}
			if taken.Owner == "" || taken.Owner == l.owner || time.Since(seenAt) >= taken.Term {
				taken.Owner, taken.Term = l.owner, l.term
				taken.Beat++
				tx.Encode(l.key, &taken)
			}
			return nil
		})
		if err == nil && taken.Owner != l.owner {
			if err = sleep(ctx, l.term/10); err == nil {
				continue
			}
		}
		return taken, since, err
	}
}

// renew gives the lease up a quarter of a term before a rival may take it, counted from the start
// of the last write that landed. The timer does so even while a write hangs.
func (l *lease) renew(ctx context.Context, since time.Time, lose context.CancelCauseFunc) {
	safeFor := l.term * 3 / 4
	expiry := time.AfterFunc(safeFor-time.Since(since), func() { lose(errLeaseLost) })
	defer expiry.Stop()
	for sleep(ctx, l.term/4) == nil {
		since = time.Now()
		switch err := l.update(ctx, func(*consumerRecord) {}); {
		case err == nil:
			expiry.Reset(safeFor - time.Since(since))
		case errors.Is(err, errLeaseLost) || errors.Is(err, core.ErrClosed):
			lose(err)
			return
		}
	}
}

// update changes the record, or gives errLeaseLost if it has another owner.
func (l *lease) update(ctx context.Context, change func(*consumerRecord)) error {
	return l.store.Update(ctx, func(tx *core.Tx) error {
		var record consumerRecord
		if _, err := tx.Decode(l.key, &record); err != nil {
			return err
		}
		if record.Owner != l.owner {
			return errLeaseLost
		}
		record.Beat++
		change(&record)
		tx.Encode(l.key, &record)
		return nil
	})
}

// sleep gives ErrCanceled when ctx ends first.
func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return core.AsError(ctx.Err())
	}
}
