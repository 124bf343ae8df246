package replica

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
)

const (
	pollTime = 25 * time.Second
	// patience is how long a request may take beyond its wait. It grows with each failure in a
	// row, so that a large batch gets through a slow link in the end.
	patience = 20 * time.Second

	firstBackOff = 250 * time.Millisecond
	lastBackOff  = 20 * time.Second

	// A replica on standby leaves new batches to the others for standbyGrace.
	standbyGrace = 300 * time.Millisecond
	standbyLook  = 30 * time.Second

	// repairPause keeps damage that a rebuild cannot mend from causing one after another.
	repairPause = 10 * time.Minute
)

// loop runs one round after another, and decides when.
type loop struct {
	*Replica
	session  session
	commits  *core.Watcher
	failures int
	caughtUp bool
	// asked is what callers wanted when the round began.
	asked       wishes
	repairsFrom <-chan time.Time
}

type wishes struct {
	paused, standby bool
	demands         uint64
}

func (l *loop) wishes() (now wishes, changed <-chan struct{}) {
	changed = l.link.read(func() { now = wishes{l.link.paused, l.link.standby, l.link.demands} })
	return now, changed
}

func (l *loop) run(ctx context.Context) {
	l.commits = l.Watch(nil)
	defer l.commits.Stop()
	for ctx.Err() == nil {
		if l.asked, _ = l.wishes(); l.asked.paused {
			l.caughtUp = false
			_, _ = l.wait(ctx, nil, nil, nil)
			continue
		}
		err := l.round(ctx)
		if err == nil || ctx.Err() != nil {
			continue
		}
		// The server's own storage can fail with the same codes, so only the store can say.
		_, storeErr := l.State(ctx)
		gone := errors.Is(storeErr, core.ErrClosed) || errors.Is(storeErr, core.ErrStoreReplaced)
		l.link.update(func() {
			l.link.fail(err)
			l.link.tried, l.link.closed = l.asked.demands, gone
		})
		if gone {
			return
		}
		l.failures, l.caughtUp = l.failures+1, false
		longest := min(firstBackOff<<min(l.failures-1, 10), lastBackOff)
		_, _ = l.wait(ctx, nil, nil, l.options.After(longest/2+time.Duration(l.options.Random()%uint64(longest/2))))
	}
}

type exchanged struct {
	response *wire.Response
	err      error
}

func (l *loop) round(ctx context.Context) error {
	r, err := l.session.prepare(ctx)
	if err != nil {
		return err
	}
	var met uint64
	l.link.read(func() { met = l.link.met })
	// An idle round gives way to local work. Any other is seen through, since it may have written.
	var idle *round
	timeout := patience * time.Duration(1+min(l.failures, 30))
	if r.idle() && l.caughtUp && met == l.asked.demands {
		if l.asked.standby {
			return l.standBy(ctx, r)
		}
		idle, r.request.WaitMillis, timeout = r, uint64(pollTime.Milliseconds()), timeout+pollTime
	}
	sending, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan exchanged, 1)
	l.stopped.Go(func() {
		response, err := l.exchange(sending, r.request)
		done <- exchanged{response, err}
	})
	result, err := l.wait(ctx, idle, done, l.options.After(timeout))
	if err != nil || result == nil {
		return err
	}
	if result.err != nil {
		return result.err
	}
	reached, err := l.session.apply(ctx, r, result.response)
	if err == nil {
		l.report(reached)
	}
	return err
}

func (l *loop) report(reached progress) {
	if l.failures = 0; !reached.applied {
		return
	}
	l.caughtUp = reached.caughtUp
	l.link.update(func() {
		link := &l.link
		link.state, link.err, link.stranger, link.tried = Connecting, nil, nil, l.asked.demands
		link.pulled, link.progress = link.pulled+reached.events, float64(reached.cursor.Position)/float64(max(reached.cursor.Newest, 1))
		if reached.caughtUp {
			link.state, link.progress, link.met = Live, 1, l.asked.demands
		}
	})
}

func (l *loop) standBy(ctx context.Context, idle *round) error {
	_, err := l.wait(ctx, idle, nil, l.options.After(standbyLook))
	if errors.Is(err, errTimeout) {
		l.caughtUp = false
		return nil
	}
	if now, _ := l.wishes(); err == nil && now == l.asked {
		_, _ = l.wait(ctx, nil, nil, l.options.After(standbyGrace))
	}
	return err
}

var errTimeout = core.Errorf(core.ErrUnavailable, "the server did not answer in time")

// wait returns the result from done, or errTimeout, or nothing once it is time for another round:
// when callers' wishes change or, beside an idle round, when the store has work for one. An exchange
// that is not idle gives way only to a pause.
func (l *loop) wait(ctx context.Context, idle *round, done <-chan exchanged, timeout <-chan time.Time) (*exchanged, error) {
	var commits <-chan struct{}
	if idle != nil {
		commits = l.commits.C
	}
	for {
		now, changed := l.wishes()
		if now.paused != l.asked.paused || now != l.asked && (done == nil || idle != nil) {
			return nil, nil
		}
		select {
		case result := <-done:
			return &result, nil
		case <-timeout:
			return nil, errTimeout
		case <-ctx.Done():
			return nil, nil
		case <-changed:
		case <-l.Damaged():
			l.repair(ctx)
		case <-commits:
			if outdated, err := l.outdated(ctx, idle); outdated || err != nil {
				return nil, err
			}
		}
	}
}

// outdated says whether there is something to push, or another tab has changed what to pull.
func (l *loop) outdated(ctx context.Context, idle *round) (outdated bool, err error) {
	err = l.View(ctx, func(v *core.View) error {
		outbox, outboxErr := v.OutboxState()
		state, stateErr := readState(v)
		outdated = outbox.Batches > 0 || !l.asked.standby && (state.Rebuild != nil || !slices.Equal(state.Wanted, idle.state.Wanted))
		return errors.Join(outboxErr, stateErr)
	})
	return outdated, err
}

func (l *loop) repair(ctx context.Context) {
	if l.repairsFrom != nil {
		select {
		case <-l.repairsFrom:
		default:
			return
		}
	}
	l.repairsFrom = l.options.After(repairPause)
	// If even this fails, the status shows the damage with the next round.
	_ = l.Rebuild(ctx)
}
