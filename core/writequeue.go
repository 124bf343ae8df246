package core

import (
	"context"
	"runtime"
	"slices"
	"sync"
)

// A commit takes queued appends up to these bounds, and always at least one.
const (
	groupBytes  = 4 << 20
	groupWrites = 4096
)

// write is one caller's part of a commit.
type write struct {
	// stage may run again if the commit is retried. Unless the write is alone, it must leave the
	// Tx untouched when it fails.
	stage func(*Tx) error
	// batches lists what stage will append. A write without any gets a commit to itself.
	batches []*Batch
	bytes   int
	err     error
	done    chan struct{}
}

// writeQueue gives group commit without a goroutine of its own: whichever waiter holds the turn
// commits for everyone who is queued. A lone writer so never waits for the scheduler.
type writeQueue struct {
	mutex  sync.Mutex
	queued []*write
	turn   chan struct{}
	// writers is how many the last commit served or kept waiting. The holder of the turn owns it.
	writers int
}

func (s *Store) enqueue(w *write) *write {
	w.done = make(chan struct{})
	// Holding the queue while entering means that Close finds every write that was let in.
	s.writes.mutex.Lock()
	defer s.writes.mutex.Unlock()
	if w.err = s.enter(); w.err != nil {
		close(w.done)
	} else {
		s.writes.queued = append(s.writes.queued, w)
	}
	return w
}

// await returns the write's own result. Once its commit has begun, ctx no longer cuts that short,
// so an error from ctx always means that nothing was written.
func (s *Store) await(ctx context.Context, w *write) error {
	for canceled := ctx.Done(); ; {
		if canceled != nil && ctx.Err() != nil {
			canceled = nil
			s.withdraw(w, AsError(ctx.Err()))
		}
		select {
		case <-w.done:
			return s.noteDamage(w.err)
		default:
		}
		select {
		case <-w.done:
		case <-canceled:
		case s.writes.turn <- struct{}{}:
			s.commitGroup()
		}
	}
}

func (s *Store) withdraw(w *write, reason error) {
	s.writes.mutex.Lock()
	defer s.writes.mutex.Unlock()
	if i := slices.Index(s.writes.queued, w); i >= 0 {
		s.writes.queued = slices.Delete(s.writes.queued, i, i+1)
		w.err = reason
		s.finish(w)
	}
}

func (s *Store) finish(w *write) {
	close(w.done)
	s.busy.Done()
}

func (s *Store) drainWrites() {
	for more := true; more; {
		s.writes.turn <- struct{}{}
		more = s.commitGroup()
	}
}

func (q *writeQueue) length() int {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return len(q.queued)
}

// gatherYields bounds how often a commit lets the writers that the last one served run first. If
// they write again at once, they then share this commit, where they would else take turns in halves.
const gatherYields = 8

func (q *writeQueue) takeGroup() []*write {
	for i := 0; i < gatherYields && q.length() < q.writers; i++ {
		runtime.Gosched()
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	count, bytes := 0, 0
	for _, w := range q.queued {
		bytes += w.bytes
		if count > 0 && (w.batches == nil || q.queued[0].batches == nil || bytes > groupBytes || count == groupWrites) {
			break
		}
		count++
	}
	group := slices.Clone(q.queued[:count])
	clear(q.queued[:count])
	q.queued = q.queued[count:]
	return group
}

// commitGroup commits the front of the queue, if there is one, and gives the turn back.
func (s *Store) commitGroup() (found bool) {
	group := s.writes.takeGroup()
	var err error = errPanicked
	defer func() {
		s.writes.writers = len(group) + s.writes.length()
		for _, w := range group {
			if err != nil {
				w.err = err
			}
			s.finish(w)
		}
		<-s.writes.turn
	}()
	if len(group) == 0 {
		return false
	}
	var tx *Tx
	// The commit serves several callers, so no one caller's context may end it.
	err = s.backend.Update(context.Background(), func(snapshot Snapshot) (*Commit, error) {
		if err := checkRestored(snapshot.State()); err != nil {
			return nil, err
		}
		tx = newTx(s, snapshot)
		return tx.stageGroup(group)
	})
	if err == nil {
		s.watchers.wakeFor(tx)
	}
	return true
}

var errPanicked = Errorf(ErrOutcomeUnknown, "the commit panicked")

func (tx *Tx) stageGroup(group []*write) (*Commit, error) {
	if len(group) > 1 || len(group[0].batches) > 1 {
		// An error here belongs to one of the writes, which will meet it again.
		_ = tx.prefetch(group)
	}
	for _, w := range group {
		w.err = w.stage(tx)
		if w.err != nil && w.batches == nil {
			return nil, w.err
		}
	}
	return tx.commit(), nil
}

// prefetch looks up in one go what the appends would each look up alone.
func (tx *Tx) prefetch(group []*write) error {
	var streams, records []string
	for _, w := range group {
		for _, batch := range w.batches {
			for i := range batch.Runs {
				streams = append(streams, batch.Runs[i].Stream)
			}
			records = batch.appendRecordKeys(records)
		}
	}
	if _, err := tx.Records(records); err != nil {
		return err
	}
	_, err := tx.streamsFor(streams)
	return err
}
