package server

import (
	"cmp"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/internal/jsonl"
)

func serveSubscribe(c *call) error {
	filter, err := c.readableFilter()
	after, cursorErr := core.ParseCursor(c.query.text("after"))
	options := core.SubscribeOptions{Filter: filter, After: after, FromNow: c.query.flag("fromNow")}
	if err := cmp.Or(err, cursorErr, c.query.err); err != nil {
		return err
	}
	c.setType(httpapi.TypeLines)
	// A compressor would be the larger part of an idle subscription's memory.
	c.out.Header().Set(gzhttp.HeaderNoCompression, "1")
	c.out.Header().Set("X-Accel-Buffering", "no")

	f := &feed{call: c}
	f.mutex.Lock()
	f.heartbeat = time.AfterFunc(httpapi.Heartbeat, f.beat)
	f.mutex.Unlock()
	defer f.stop()
	for notice, err := range c.store.Subscribe(c.ctx, &options) {
		if err == nil {
			err = f.send(&notice)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// feed writes a subscription's notices, and a blank line where there have been none for a while,
// so that proxies keep the connection and both ends notice a dead one.
type feed struct {
	call      *call
	mutex     sync.Mutex
	heartbeat *time.Timer
	stopped   bool
}

func (f *feed) send(notice *core.Notice) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	lines := jsonl.NewWriter(f.call)
	for i := range notice.Events {
		if err := lines.Event(&notice.Events[i]); err != nil {
			return err
		}
	}
	control := httpapi.Control{Notice: notice.Kind, Cursor: &notice.Cursor}
	if notice.Kind == core.NoticeErasure {
		control.Erasure = &notice.Erasure
	}
	return cmp.Or(lines.Value(control), lines.Flush(), f.flush())
}

func (f *feed) flush() error {
	f.heartbeat.Reset(httpapi.Heartbeat)
	err := http.NewResponseController(f.call.out).Flush()
	if errors.Is(err, http.ErrNotSupported) {
		return core.Errorf(core.ErrUnavailable, "a subscription needs a ResponseWriter that can flush; give middleware's wrappers an Unwrap method")
	}
	return err
}

// beat ignores errors, since net/http ends the request's context after a failed write.
func (f *feed) beat() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if !f.stopped {
		_, _ = f.call.Write([]byte("\n"))
		_ = f.flush()
	}
}

func (f *feed) stop() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.stopped = true
	f.heartbeat.Stop()
}
