package replica

import (
	"cmp"
	"context"
	"iter"
	"sort"

	"github.com/ferrylog/ferrylog/core"
)

// Conflict is a batch that the server rejected, or lost. It stays until the app resolves it.
type Conflict struct {
	core.Batch
	// Reason has the code core.ErrConflict, ErrForbidden, ErrInvalid, ErrDeleted, ErrTooLarge or
	// ErrServerLost.
	Reason *core.Error
	// Group is the same for batches that failed because of one rejection, or in one restore.
	Group string
	// Own says that this replica wrote the batch. Others' events appear only when a server lost them.
	Own bool
	// ReadOnly says that Retry refuses it: it is not Own, or the replica holds only a part of it.
	ReadOnly bool
	// Author is that of lost events.
	Author string
}

// Conflicts returns all conflicts, oldest first, with those of a group side by side.
func (r *Replica) Conflicts(ctx context.Context) (conflicts []Conflict, err error) {
	err = r.View(ctx, func(v *core.View) (err error) {
		conflicts, err = readConflicts(v)
		return err
	})
	return conflicts, err
}

func readConflicts(v *core.View) ([]Conflict, error) {
	all, err := readParked(v)
	first := map[string]uint64{}
	for _, p := range all {
		first[p.Group] = min(cmp.Or(first[p.Group], p.Number), p.Number)
	}
	sort.Slice(all, func(a, b int) bool {
		return cmp.Or(cmp.Compare(first[all[a].Group], first[all[b].Group]), cmp.Compare(all[a].Number, all[b].Number)) < 0
	})
	conflicts := make([]Conflict, len(all))
	for i := 0; i < len(all) && err == nil; i++ {
		conflicts[i], err = all[i].conflict()
	}
	return conflicts, err
}

// WatchConflicts yields the conflicts now, and again after each change, until ctx or the replica ends.
func (r *Replica) WatchConflicts(ctx context.Context) iter.Seq2[[]Conflict, error] {
	return func(yield func([]Conflict, error) bool) {
		watcher := r.Watch(nil)
		defer watcher.Stop()
		var err error
		for shown := (*parkedCount)(nil); err == nil; {
			var count parkedCount
			var conflicts []Conflict
			err = r.View(ctx, func(v *core.View) (err error) {
				if count, err = readCount(v); err == nil && (shown == nil || count != *shown) {
					conflicts, err = readConflicts(v)
				}
				return err
			})
			if err != nil {
				break
			}
			if (shown == nil || count != *shown) && !yield(conflicts, nil) {
				return
			}
			shown, err = &count, watcher.Wait(ctx)
		}
		yield(nil, err)
	}
}

// resolve removes conflicts, and lets decide append in their place, in one transaction. If decide
// fails, they stay.
func (r *Replica) resolve(ctx context.Context, ids []string, decide func(*core.Tx, Conflict) error) error {
	return r.Update(ctx, func(tx *core.Tx) error {
		for _, id := range ids {
			conflict, err := unpark(tx, id)
			if err == nil {
				err = decide(tx, conflict)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Retry queues the conflicts' events again, in the given order and under the same ids, on top of
// what the replica shows now.
func (r *Replica) Retry(ctx context.Context, ids ...string) error {
	return r.resolve(ctx, ids, func(tx *core.Tx, conflict Conflict) error {
		if conflict.ReadOnly {
			return core.Errorf(core.ErrInvalid, "conflict %q cannot be retried, since this replica did not write it or holds only a part of it; "+
				"replace or discard it", conflict.ID)
		}
		_, err := tx.Requeue(conflict.Batch)
		return err
	})
}

// Replace appends other events in place of a conflict. If the append fails, the conflict stays.
func (r *Replica) Replace(ctx context.Context, id string, runs []core.Run, options *core.AppendOptions) (result core.AppendResult, err error) {
	err = r.resolve(ctx, []string{id}, func(tx *core.Tx, _ Conflict) (err error) {
		result, err = tx.Append(runs, options)
		return err
	})
	return result, err
}

// Discard drops conflicts for good.
func (r *Replica) Discard(ctx context.Context, ids ...string) error {
	return r.resolve(ctx, ids, func(*core.Tx, Conflict) error { return nil })
}
