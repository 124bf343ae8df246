package pebblestore

import (
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// Asking the system takes a thirtieth of a small commit. So when the disk has ampleBytes to spare,
// small writes go unchecked for a time in which it cannot fill.
const (
	ampleBytes = 4 << 30
	ampleFor   = 50 * time.Millisecond
)

// checkRoom refuses a write while the store can still be read, tidied and opened again.
func (e *engine) checkRoom(size uint64) error {
	if ample := e.roomWasAmple.Load(); ample != nil && size < ampleBytes/64 && time.Since(*ample) < ampleFor {
		return nil
	}
	usage, err := e.disk.GetDiskUsage(e.dir)
	needed := size + e.tuning.minFree
	switch {
	case err != nil: // where the system does not say, the fuse is the only guard
	case usage.AvailBytes < needed:
		return core.Errorf(core.ErrQuota, "the disk of %s is nearly full: it has %d MiB free, and this write needs %d MiB with the reserve",
			e.dir, usage.AvailBytes>>20, needed>>20+1)
	case usage.AvailBytes-needed > ampleBytes:
		e.roomWasAmple.Store(new(time.Now()))
	}
	return nil
}
