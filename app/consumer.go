package app

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// Consumer describes a durable subscription, for a read model or for side effects. Its callbacks
// run one at a time and in order, each at least once: a call that returns an error, or whose
// success was not yet recorded when the process stopped, is made again.
type Consumer struct {
	// Name identifies the consumer's place in the store. A new name starts from the beginning.
	Name   string
	Filter core.Filter
	// FromNow makes a new name leave out what is stored already.
	FromNow bool

	// Handle takes the next confirmed events. An error that is ErrUpgrade, as Events.Decode gives
	// for an event that is newer than the code, stops the consumer before that batch.
	Handle func(context.Context, []core.Event) error
	// Erased must forget what was made from the erased events. It is required, so that a read model
	// cannot keep them by oversight.
	Erased func(context.Context, core.Erasure) error
	// Reset must forget everything: the store's history was replaced, and follows from its
	// beginning. Without it, the consumer stops with ErrHistoryChanged.
	Reset func(context.Context) error

	// GiveUp, if set, is called for an event that has failed Attempts times (default 5) on its own.
	// Return nil to go on after it, perhaps having copied it somewhere, or an error to stop.
	// Without it, the consumer tries for ever and skips nothing.
	GiveUp   func(context.Context, core.Event, error) error
	Attempts int
	// OnError hears of each failure that will be tried again. The default logs it with slog.
	OnError func(error)

	// BatchSize is the most events in one call of Handle. The default is 500.
	BatchSize int
	// MinBackoff and MaxBackoff bound the pause after a failure, which doubles with each one in a
	// row. The defaults are 100 ms and 30 s.
	MinBackoff, MaxBackoff time.Duration
	// Lease is how long a runner may be silent before another takes over. The default is 15 s.
	Lease time.Duration
}

// Consume runs a consumer until ctx ends (ErrCanceled), the store closes (ErrClosed) or the consumer
// stops. Of all calls with one name, in any process, one runs and the others wait to take over.
// A runner that cannot renew its lease cancels its callback's context before another may start.
func Consume(ctx context.Context, store *core.Store, c Consumer) error {
	if err := c.prepare(); err != nil {
		return err
	}
	run := consumption{Consumer: c, store: store, lease: lease{store: store, key: "consumer/" + c.Name, term: c.Lease}}
	for {
		err := run.lease.hold(ctx, run.follow)
		if stopped, ok := errors.AsType[stopError](err); ok {
			return stopped.error
		}
		if errors.Is(err, core.ErrClosed) || errors.Is(err, core.ErrStoreReplaced) {
			return err
		}
		if err := run.backOff(ctx, err); err != nil {
			return err
		}
	}
}

func (c *Consumer) prepare() error {
	if c.Name == "" || c.Handle == nil || c.Erased == nil {
		return core.Errorf(core.ErrInvalid, "a consumer needs Name, Handle and Erased")
	}
	if c.Attempts < 0 || c.BatchSize < 0 || c.MinBackoff < 0 || c.MaxBackoff < 0 || c.Lease < 0 {
		return core.Errorf(core.ErrInvalid, "consumer %q has a negative setting", c.Name)
	}
	c.Attempts, c.BatchSize, c.Lease = cmp.Or(c.Attempts, 5), cmp.Or(c.BatchSize, 500), cmp.Or(c.Lease, 15*time.Second)
	c.MinBackoff, c.MaxBackoff = cmp.Or(c.MinBackoff, 100*time.Millisecond), cmp.Or(c.MaxBackoff, 30*time.Second)
	if c.OnError == nil {
		c.OnError = func(err error) { slog.Warn("ferrylog consumer will try again", "consumer", c.Name, "error", err) }
	}
	return nil
}

// stopError ends Consume, where other errors are tried again.
type stopError struct{ error }

// consumption is a running Consumer.
type consumption struct {
	Consumer
	store *core.Store
	lease lease
	// cursor is after the last call that succeeded.
	cursor core.Cursor
	// failures counts those in a row, and strikes those of the lone event at the position struck.
	failures, strikes int
	struck            uint64
	// singlyThrough is the end of a failed batch, whose events now go one by one.
	singlyThrough uint64
}

func (c *consumption) backOff(ctx context.Context, failure error) error {
	if ctx.Err() != nil {
		return core.AsError(ctx.Err())
	}
	c.OnError(failure)
	pause := c.MinBackoff
	for i := 0; i < c.failures && pause < c.MaxBackoff; i++ {
		pause *= 2
	}
	c.failures++
	pause = min(pause, c.MaxBackoff)
	return sleep(ctx, pause-rand.N(pause/4+1))
}

// follow reads anew after each failure, so that it never delivers what was erased meanwhile.
func (c *consumption) follow(ctx context.Context, saved *core.Cursor) error {
	watcher := c.store.Watch(core.Scope{c.Filter.Stream + c.Filter.Path})
	defer watcher.Stop()
	if err := c.start(ctx, saved); err != nil {
		return err
	}
	for {
		atEnd, err := c.deliverPage(ctx)
		_, stopped := errors.AsType[stopError](err)
		switch {
		case stopped || errors.Is(err, errLeaseLost):
		case err != nil:
			err = c.backOff(ctx, err)
		case atEnd:
			err = watcher.Wait(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (c *consumption) start(ctx context.Context, saved *core.Cursor) error {
	if saved != nil {
		c.cursor = *saved
		return nil
	}
	var first core.Cursor
	err := c.store.View(ctx, func(v *core.View) (err error) {
		if c.FromNow {
			first, err = v.Cursor()
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.record(ctx, first)
}

// record saves progress even if ctx has just ended, since the work is done.
func (c *consumption) record(ctx context.Context, cursor core.Cursor) error {
	c.cursor, c.failures = cursor, 0
	return c.lease.update(context.WithoutCancel(ctx), func(r *consumerRecord) { r.Cursor = &cursor })
}

func (c *consumption) deliverPage(ctx context.Context) (atEnd bool, err error) {
	var notices []core.Notice
	var end core.Cursor
	err = c.store.View(ctx, func(v *core.View) (err error) {
		notices, end, err = v.Notices(c.Filter, c.cursor)
		return err
	})
	if errors.Is(err, core.ErrHistoryChanged) && c.Reset != nil {
		if err := c.Reset(ctx); err != nil {
			return false, err
		}
		c.singlyThrough = 0
		return false, c.record(ctx, core.Cursor{})
	}
	if err != nil && !errors.Is(err, core.ErrUnavailable) && !errors.Is(err, core.ErrCanceled) {
		return false, stopError{err}
	}
	for i := 0; i < len(notices) && err == nil; i++ {
		err = c.deliver(ctx, &notices[i])
	}
	if err != nil {
		return false, err
	}
	// A long stretch that the filter leaves out is not worth reading again after a restart.
	if atEnd = end.Position == end.Newest; !atEnd && len(notices) == 0 {
		return false, c.record(ctx, end)
	}
	c.cursor = end
	return atEnd, nil
}

func (c *consumption) deliver(ctx context.Context, notice *core.Notice) error {
	if notice.Kind == core.NoticeErasure {
		if err := c.Erased(ctx, notice.Erasure); err != nil {
			return err
		}
		return c.record(ctx, notice.Cursor)
	}
	for events, cursor := notice.Events, notice.Cursor; len(events) > 0; {
		size := min(c.BatchSize, len(events))
		if events[0].Position <= c.singlyThrough {
			size = 1
		}
		cursor.Position = events[size-1].Position
		err := ctx.Err()
		if err == nil {
			err = c.handle(ctx, slices.Clip(events[:size]))
		}
		if err == nil {
			err = c.record(ctx, cursor)
		}
		if err != nil {
			return err
		}
		events = events[size:]
	}
	return nil
}

func (c *consumption) handle(ctx context.Context, batch []core.Event) error {
	last := batch[len(batch)-1]
	err := c.Handle(ctx, batch)
	switch {
	case errors.Is(err, core.ErrUpgrade):
		return stopError{err}
	case err == nil || ctx.Err() != nil || c.GiveUp == nil:
		return err
	case len(batch) > 1:
		c.singlyThrough = last.Position
		return err
	case c.struck != last.Position:
		c.struck, c.strikes = last.Position, 0
	}
	if c.strikes++; c.strikes < c.Attempts {
		return err
	}
	if err := c.GiveUp(ctx, last, err); err != nil {
		return stopError{err}
	}
	return nil
}
