package server

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// purger follows erasures with a purge. Those of one PurgeDelay share it.
type purger struct {
	store   *core.Store
	options *Options

	mutex       sync.Mutex
	timer       *time.Timer
	due, closed bool

	// working is held during a purge, and guards purged: the newest erasure that one has covered.
	working sync.Mutex
	purged  uint64
}

// startPurger looks once unasked, since an earlier process may have died before its purge.
func startPurger(store *core.Store, options *Options) *purger {
	p := &purger{store: store, options: options}
	p.schedule(false)
	return p
}

func (p *purger) schedule(due bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.due = p.due || due; p.timer == nil && !p.closed {
		p.timer = time.AfterFunc(p.options.PurgeDelay, p.fire)
	}
}

func (p *purger) fire() {
	p.mutex.Lock()
	p.timer = nil
	p.mutex.Unlock()
	if err := p.purge(); err != nil && !errors.Is(err, core.ErrClosed) {
		p.options.Logger.Error("ferrylog: the purge failed, and will be tried again", "error", err.Error())
		p.schedule(true)
	}
}

func (p *purger) purge() error {
	p.working.Lock()
	defer p.working.Unlock()
	state, err := p.store.State(context.Background())
	if err != nil || state.LastErasure == p.purged {
		return err
	}
	if err = p.store.Purge(context.Background()); err == nil {
		p.purged = state.LastErasure
	}
	return err
}

func (p *purger) close() error {
	p.mutex.Lock()
	due := p.due
	if p.due, p.closed = false, true; p.timer != nil {
		p.timer.Stop()
	}
	p.mutex.Unlock()
	if !due {
		return nil
	}
	return p.purge()
}
