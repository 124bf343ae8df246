package replica

import (
	"errors"
	"sync"

	"github.com/ferrylog/ferrylog/core"
)

// link is what the sync loop and its callers tell each other.
type link struct {
	mutex sync.Mutex
	// changed closes at the next change of any field.
	changed chan struct{}

	// Set by callers. demands counts their calls for a round right now, and wakes those of them
	// which say that the network may have changed.
	paused, standby, closed bool
	demands, wakes          uint64
	reported                Flushed

	// Set by the loop. A round that started after demand number met has caught up, and one that
	// started after number tried has ended.
	state      State
	err        *core.Error
	stranger   *stranger
	progress   float64
	pulled     uint64
	met, tried uint64
}

func (l *link) start(options *Options, settled Flushed) {
	l.changed, l.paused, l.reported, l.state = make(chan struct{}), options.Paused, settled, Connecting
	if options.Transport == nil {
		l.state = Offline
	}
}

func (l *link) update(change func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	change()
	close(l.changed)
	l.changed = make(chan struct{})
}

// read calls look under the lock, and returns a channel that closes at the next change.
func (l *link) read(look func()) <-chan struct{} {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	look()
	return l.changed
}

// fail records an error. The caller holds the lock.
func (l *link) fail(err error) {
	l.err = core.AsError(err)
	l.stranger, _ = errors.AsType[*stranger](err)
	if l.state = statesOfErrors[l.err.Code]; l.state == "" {
		l.state = Offline
	}
}

// Wake makes the replica try its server right now, as it should when the network is back.
func (r *Replica) Wake() {
	r.link.update(func() {
		r.link.demands++
		r.link.wakes++
	})
}

// Pause stops all traffic until Resume.
func (r *Replica) Pause() { r.link.update(func() { r.link.paused = true }) }

// Resume undoes Pause.
func (r *Replica) Resume() {
	r.link.update(func() {
		if r.link.paused && r.options.Transport != nil {
			r.link.state = Connecting
		}
		r.link.paused = false
		r.link.demands++
	})
}

// SetStandby saves traffic where several tabs share one store. A replica on standby holds no
// long-poll open. It still pushes what the others leave, answers Flush and Wake, and looks now and then.
func (r *Replica) SetStandby(standby bool) { r.link.update(func() { r.link.standby = standby }) }
