package jsbridge

import (
	"runtime/debug"
	"sync"
)

// sparingly counts the calls that have asked for fewer collections, and has the usual setting.
var sparingly struct {
	sync.Mutex
	calls, usualPercent int
}

// collectSparingly is for a call that keeps most of what it allocates, so that collections would
// free little. They come less often until done is called.
func collectSparingly() (done func()) {
	sparingly.Lock()
	defer sparingly.Unlock()
	if sparingly.calls++; sparingly.calls == 1 {
		sparingly.usualPercent = debug.SetGCPercent(400)
	}
	return func() {
		sparingly.Lock()
		defer sparingly.Unlock()
		if sparingly.calls--; sparingly.calls == 0 {
			debug.SetGCPercent(sparingly.usualPercent)
		}
	}
}
