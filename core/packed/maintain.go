package packed

import (
	"context"
	"sync"
	"time"
)

const (
	// While commits keep coming, merges wait for twice the usual number of runs. That halves their
	// work just when it would be felt. After quietTime without one, they catch up.
	quietTime = 100 * time.Millisecond
	// With more than runsPerFanout times Options.Fanout in a table, writers help with merging,
	// so that reads stay fast however hard they write.
	runsPerFanout = 8
	// A merge of more than longMergeSteps would hold up commit after commit. It waits for a quiet
	// time, unless its table has half the runs at which writers help.
	longMergeSteps = 8
	// Even then it goes only as fast as it must: mergedPerPacked bytes for each that is packed.
	mergedPerPacked = 4
)

// pace says which merges are due.
type pace struct {
	fanout int
	// A merge of more than longBytes is due only in a table of more than manyRuns.
	longBytes, manyRuns int
}

func (o *Options) quietPace() pace { return pace{fanout: o.Fanout} }

func (o *Options) longMergeBytes() int { return longMergeSteps * o.StepBytes }

func (o *Options) busyPace(allowanceLeft bool) pace {
	manyRuns := runsPerFanout * o.Fanout
	if allowanceLeft {
		manyRuns /= 2
	}
	return pace{2 * o.Fanout, o.longMergeBytes(), manyRuns}
}

// maintenance runs merges in a goroutine that lives only while there may be work.
type maintenance struct {
	// stepping lets one step be built at a time.
	stepping sync.Mutex

	mutex           sync.Mutex
	running, wanted bool
	// allowance is how many bytes long merges may still rewrite while commits keep coming.
	allowance int
	stop      chan struct{}
	stopped   sync.WaitGroup
}

// afterPacking does what must not wait, and leaves the rest to the background. The commit is
// durable, so a failure here is not the writer's: a later attempt, or Purge, will meet it again.
func (b *Backend) afterPacking(ctx context.Context, packedBytes int) {
	b.allowMerging(mergedPerPacked * packedBytes)
	_ = b.finishErasing(ctx)
	for more := true; more && (b.options.MergeInline || b.tooManyRuns()); {
		more, _ = b.mergeStep(ctx, b.options.quietPace())
	}
	if !b.options.MergeInline && b.current.Load().manifest.pickMerge(b.options.quietPace()) != nil {
		b.startMaintenance()
	}
}

// allowMerging adds to the allowance or takes from it, and says whether any is left.
// Little of a debt or a surplus outlasts the next addition.
func (b *Backend) allowMerging(bytes int) bool {
	m := &b.maintenance
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if bytes > 0 {
		m.allowance = min(max(m.allowance, -b.options.StepBytes), b.options.longMergeBytes())
	}
	m.allowance += bytes
	return m.allowance > 0
}

func (b *Backend) tooManyRuns() bool {
	for _, target := range b.current.Load().manifest.mergeables() {
		if len(*target.table) > runsPerFanout*b.options.Fanout {
			return true
		}
	}
	return false
}

func (b *Backend) finishErasing(ctx context.Context) (err error) {
	for err == nil && b.current.Load().manifest.erasingLog() != nil {
		err = b.write(ctx, func(r *reader) (*transition, error) {
			e := newEdit(r)
			log := e.manifest.erasingLog()
			if log == nil {
				return nil, nil
			}
			return e.transition(e.eraseStep(log))
		})
	}
	return err
}

// mergeStep takes one step, and says whether there was one to take.
func (b *Backend) mergeStep(ctx context.Context, due pace) (found bool, err error) {
	b.maintenance.stepping.Lock()
	defer b.maintenance.stepping.Unlock()
	if b.current.Load().manifest.pickMerge(due) == nil {
		return false, nil
	}
	var step *merge
	err = b.read(ctx, func(r *reader) error {
		if step = r.state.manifest.pickMerge(due); step == nil {
			return nil
		}
		return step.build(r)
	})
	if err != nil || step == nil {
		return false, err
	}
	if step.bytes > b.options.longMergeBytes() {
		b.allowMerging(-b.options.StepBytes)
	}
	err = b.write(ctx, func(r *reader) (*transition, error) {
		e := newEdit(r)
		if applied, err := e.applyMerge(step); !applied {
			return nil, err
		}
		return e.transition(nil)
	})
	return err == nil, err
}

func (b *Backend) startMaintenance() {
	m := &b.maintenance
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.wanted = true; !m.running {
		m.running = true
		m.stopped.Go(func() {
			for m.takeWanted() {
				b.maintain()
			}
		})
	}
}

func (m *maintenance) takeWanted() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.running, m.wanted = m.wanted, false
	return m.running
}

// maintain merges until nothing is due, a step fails or the backend closes.
func (b *Backend) maintain() {
	ctx := context.Background()
	quietSince := int64(-1)
	for {
		commits := b.commits.Load()
		due := b.options.quietPace()
		if commits != quietSince {
			due = b.options.busyPace(b.allowMerging(0))
		}
		found, err := b.mergeStep(ctx, due)
		if err != nil || !found && commits == quietSince {
			return
		}
		var pause time.Duration
		if !found {
			pause, quietSince = quietTime, commits
		}
		select {
		case <-b.maintenance.stop:
			return
		default:
		}
		if pause > 0 {
			select {
			case <-b.maintenance.stop:
				return
			case <-time.After(pause):
			}
		}
	}
}
