package replica

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

const (
	pollTime = 25 * time.Second
	// patience is how long a request may take beyond its wait. It grows with each time-out until
	// all work is done, so that large batches and pages get through a slow link in the end.
	patience = 20 * time.Second

	firstBackOff = 250 * time.Millisecond
	lastBackOff  = 20 * time.Second
	firstGrace   = time.Second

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
	timeouts int
	caughtUp bool
	// asked is what callers wanted when the round began.
	asked wishes
	// grace is how long a retry may take before Wake gives it up. It grows each time that one is
	// given up, or frequent wakes would never let one finish.
	grace       time.Duration
	repairsFrom <-chan time.Time
	// ahead, if not nil, is fetching the page that the next round is likely to want.
	ahead *flight
}

type wishes struct {
	paused, standby bool
	demands, wakes  uint64
}

func (l *loop) wishes() (now wishes, changed <-chan struct{}) {
	changed = l.link.read(func() { now = wishes{l.link.paused, l.link.standby, l.link.demands, l.link.wakes} })
	return now, changed
}

func (l *loop) run(ctx context.Context) {
	l.commits = l.Watch(nil)
	defer l.commits.Stop()
	for ctx.Err() == nil {
		if l.asked, _ = l.wishes(); l.asked.paused {
			l.caughtUp = false
			l.dropAhead()
			_, _ = l.wait(ctx, nil, nil, nil)
			continue
		}
		err := l.round(ctx)
		if err == nil || ctx.Err() != nil {
			continue
		}
		l.dropAhead()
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
		l.failures, l.grace, l.caughtUp = l.failures+1, 0, false
		switch {
		case errors.Is(err, errTimeout):
			l.timeouts++
		case errors.Is(err, core.ErrWrongServer), errors.Is(err, core.ErrWrongUser), errors.Is(err, core.ErrUpgrade):
			l.session.refused = true
		}
		longest := min(firstBackOff<<min(l.failures-1, 10), lastBackOff)
		_, _ = l.wait(ctx, nil, nil, l.options.After(longest/2+time.Duration(l.options.Random()%uint64(longest/2))))
	}
}

func (l *loop) round(ctx context.Context) error {
	select {
	case <-l.commits.C: // the round sees all that has been committed
	default:
	}
	r, err := l.session.prepare(ctx)
	if err != nil {
		return err
	}
	var met uint64
	l.link.read(func() { met = l.link.met })
	// An idle round gives way to local work. Any other is seen through, since it may have written.
	var idle *round
	timeout := patience * time.Duration(1+min(l.timeouts, 30))
	if r.idle() && l.caughtUp && met == l.asked.demands {
		if l.timeouts = 0; l.asked.standby {
			return l.standBy(ctx, r)
		}
		idle, r.request.WaitMillis, timeout = r, uint64(pollTime.Milliseconds()), patience+pollTime
	}
	sent := l.flightFor(ctx, r.request)
	defer sent.cancel()
	result, err := l.wait(ctx, idle, sent.done, l.options.After(timeout))
	if err != nil || result == nil {
		return err
	}
	if result.err != nil {
		return result.err
	}
	l.session.refused = false
	l.fetchAhead(ctx, r.following(result.response.Response))
	reached, err := l.session.apply(ctx, r, result.response)
	if err == nil {
		l.report(reached)
	}
	return err
}

func (l *loop) report(reached progress) {
	if l.failures, l.grace = 0, 0; !reached.applied {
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
// that is not idle gives way only to a pause or, if the one before it failed, to Wake.
func (l *loop) wait(ctx context.Context, idle *round, done <-chan exchanged, timeout <-chan time.Time) (*exchanged, error) {
	var commits <-chan struct{}
	if idle != nil {
		commits = l.commits.C
	}
	var grace <-chan time.Time
	if l.grace > 0 {
		grace = l.options.After(l.grace)
	}
	for {
		now, changed := l.wishes()
		if now.paused != l.asked.paused || now != l.asked && (done == nil || idle != nil) {
			return nil, nil
		}
		if now.wakes != l.asked.wakes && l.failures > 0 && grace == nil {
			l.grace = max(2*l.grace, firstGrace)
			return nil, nil
		}
		select {
		case <-grace:
			grace = nil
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
	var stuck bool
	l.link.read(func() { stuck = l.link.err != nil && l.link.err.Code == core.ErrCorrupt })
	// If even this fails, the status shows the damage with the next round.
	_ = l.changeState(ctx, func(state *syncState) {
		// Reads meet the damage until the swap, which is no reason to start a long rebuild over.
		if state.Rebuild == nil || stuck {
			state.startRebuild()
		}
	})
}
