package fold

import (
	"context"
	"errors"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// A checkpoint is a record with a cursor, whose key is followed by one record for each state:
//
//	DerivedKey(source, name) NUL version shape           the cursor
//	DerivedKey(source, name) NUL version shape "/" key   a state
//
// Core purges all of them when events under the source are erased or reset. So a checkpoint that
// exists is true, as long as Save never writes one that was computed before such a purge.

func (f *Feed) versionKey(version uint32) string {
	return core.DerivedKey(f.spec.Stream+f.spec.Path, f.spec.Name) + "\x00" + core.KeyNumber(uint64(version))
}

func (f *Feed) cursorKey() string {
	shape := byte('a')
	if f.spec.Keyed {
		shape++
	}
	if f.spec.Stream != "" {
		shape += 2
	}
	return f.versionKey(f.spec.Version) + string(shape)
}

// storedCursor returns the checkpoint's cursor, which is zero if there is none that can be used.
func (f *Feed) storedCursor(v *core.View) (cursor core.Cursor, exists bool, err error) {
	value, err := v.Record(f.cursorKey())
	if value == nil || f.distrust || cursor.UnmarshalText(value) != nil {
		return core.Cursor{}, value != nil, err
	}
	if _, err = v.Cursor(cursor); errors.Is(err, core.ErrHistoryChanged) {
		return core.Cursor{}, true, nil
	}
	return cursor, true, err
}

func (f *Feed) load(v *core.View) (saved []Entry, err error) {
	if f.cursor, _, err = f.storedCursor(v); err != nil || f.cursor.Position == 0 {
		return nil, err
	}
	f.savedAt = f.cursor.Position
	prefix := f.cursorKey() + "/"
	for record, err := range v.EachRecord(core.Prefixed(prefix), false) {
		if err != nil {
			return nil, err
		}
		saved = append(saved, Entry{record.Key[len(prefix):], record.Value})
		f.schedule.stateBytes = len(record.Value)
	}
	return saved, nil
}

// Save writes a checkpoint of the confirmed states after the last Step, and keeps their bytes.
// Entries are those of the keys that had confirmed events since the last Restart or Save. If the
// store lacks what they build on, it writes nothing and asks for all: call it again with every
// state, and whole set. A fold that an erasure or a reset has overtaken is not saved.
func (f *Feed) Save(ctx context.Context, entries []Entry, whole bool) (needsAll bool, err error) {
	err = f.store.Update(ctx, func(tx *core.Tx) (err error) {
		needsAll, err = f.stage(tx, entries, whole)
		return err
	})
	if needsAll && err == nil {
		return true, nil
	}
	f.schedule.saved(entries, err == nil)
	if err == nil {
		f.savedAt, f.tidy, f.distrust = f.cursor.Position, true, false
	}
	return false, err
}

// Other tabs and nodes save the same checkpoint, and get the same states from the same events. So
// one that is ahead stays, and one anywhere from savedAt on lacks nothing but the changed keys.
func (f *Feed) stage(tx *core.Tx, entries []Entry, whole bool) (needsAll bool, err error) {
	if outdated, err := f.outdated(&tx.View); outdated || err != nil {
		return false, err
	}
	stored, exists, err := f.storedCursor(&tx.View)
	switch {
	case err != nil || stored.Position >= f.cursor.Position:
		return false, err
	case stored.Position < f.savedAt && !whole:
		return true, nil
	case exists && (whole || stored.Position == 0):
		tx.Purge(core.Prefixed(f.cursorKey()))
	}
	tx.Put(f.cursorKey(), []byte(f.cursor.String()))
	prefix := f.cursorKey() + "/"
	for _, entry := range entries {
		tx.Put(prefix+entry.Key, entry.State)
	}
	if f.tidy {
		return false, nil
	}
	// Newer versions stay, or a tab with old code would keep undoing the work of one with new code.
	older := core.Range{From: f.versionKey(0), To: f.versionKey(f.spec.Version)}
	found, err := tx.ScanRecords(older, false, 1)
	if len(found) > 0 {
		tx.Purge(older)
	}
	return false, err
}

// Due says whether there is anything to save, and how long that should wait.
func (f *Feed) Due() (wait time.Duration, unsaved bool) {
	s := &f.schedule
	outweighs := f.upToDate && !s.failed && s.eventBytes >= s.stateBytes
	switch {
	case f.spec.Snapshot:
		return 0, outweighs && s.events >= snapshotEvents
	case outweighs && s.events >= checkpointEvents:
		return 0, true
	}
	pause := leastPause + time.Duration(s.stateBytes)*(time.Second/bytesPerSecond)
	if !f.upToDate {
		pause += catchUpPause
	}
	return max(0, pause-time.Since(s.since)), s.events > 0
}

// A checkpoint is written at once when many events, which outweigh the last write, would otherwise
// be folded again. Short of that, writes are spaced out by their size.
const (
	snapshotEvents   = 100
	checkpointEvents = 1000
	eventOverhead    = 256
	leastPause       = time.Second
	catchUpPause     = 10 * time.Second // a reader is waiting
	bytesPerSecond   = 256 << 10
)

// schedule weighs the events since the last write against the size of that write.
type schedule struct {
	since              time.Time
	failed             bool
	stateBytes         int
	events, eventBytes int
}

func (s *schedule) count(events []core.Event) {
	s.events += len(events)
	for i := range events {
		s.eventBytes += eventOverhead + len(events[i].Payload)
	}
}

func (s *schedule) saved(entries []Entry, landed bool) {
	s.since, s.failed, s.stateBytes = time.Now(), !landed, 0
	for _, entry := range entries {
		s.stateBytes += len(entry.State)
	}
	if landed {
		s.events, s.eventBytes = 0, 0
	}
}
