package pebblestore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ferrylog/ferrylog/core/packed"
)

// Purge compacts all tables, and then sees to it that every older file has left the directory.
func (e *engine) Purge(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.fuse.life, cancel)()
	e.fuse.freshLogs.Add(1)
	defer e.fuse.freshLogs.Add(-1)
	err := e.use(func() error {
		for _, step := range []func(context.Context) error{e.dropLogs, e.compact, e.awaitDroppedTables} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return syncDirectory(e.fuse, e.dir)
	})
	return cmp.Or(e.stopped(), err)
}

// dropLogs flushes until none of the present logs is left. One flush is not enough: Pebble keeps
// a few old logs for reuse, and each flush takes only one of those.
func (e *engine) dropLogs(ctx context.Context) error {
	logs, err := e.files(isLog)
	if err != nil {
		return err
	}
	return e.awaitRemoval(ctx, logs, func(left []string) ([]string, error) { return left, e.db.Flush() })
}

func (e *engine) compact(ctx context.Context) error {
	if err := e.checkRoom(0); err != nil {
		return err
	}
	// In parallel, it goes range by range, and so frees room as it goes.
	return e.db.Compact(ctx, []byte{0}, []byte{byte(len(packed.PartitionNames))}, true)
}

// awaitDroppedTables waits for Pebble, which removes a table in the background once no read has it
// open. A table that a compaction is still writing is waited for too, until it is live.
func (e *engine) awaitDroppedTables(ctx context.Context) error {
	tables, err := e.files(isTable)
	if err != nil {
		return err
	}
	return e.awaitRemoval(ctx, tables, func(left []string) ([]string, error) {
		levels, err := e.db.SSTables()
		live := map[string]bool{}
		for _, table := range slices.Concat(levels...) {
			live[table.BackingSSTNum.String()+".sst"] = true
		}
		return slices.DeleteFunc(left, func(name string) bool { return live[name] }), err
	})
}

// awaitRemoval repeats step, which may excuse some of the files, until the others are gone.
func (e *engine) awaitRemoval(ctx context.Context, left []string, step func(left []string) ([]string, error)) (err error) {
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		if left, err = step(left); err != nil {
			return err
		}
		if left, err = e.files(func(name string) bool { return slices.Contains(left, name) }); err != nil || len(left) == 0 {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (e *engine) files(wanted func(name string) bool) ([]string, error) {
	names, err := e.disk.List(e.dir)
	return slices.DeleteFunc(names, func(name string) bool { return !wanted(name) }), err
}
