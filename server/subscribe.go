package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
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

	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	asked := core.Scope{filter.Stream + filter.Path}
	f := &feed{call: c, asked: asked, granted: asked.Intersect(c.grant.Read), cancel: cancel}
	f.mutex.Lock()
	f.heartbeat = time.AfterFunc(httpapi.Heartbeat, f.beat)
	f.mutex.Unlock()
	defer func() { _ = f.stop() }()
	for notice, err := range c.store.Subscribe(ctx, &options) {
		if err == nil {
			err = f.send(&notice)
		}
		if err != nil {
			return cmp.Or(f.stop(), err)
		}
	}
	return nil
}

// feed writes a subscription's notices, and a blank line where there have been none for a while,
// so that proxies keep the connection and both ends notice a dead one.
type feed struct {
	call *call
	// granted is the part of asked that the subject could read at the start.
	asked, granted core.Scope
	cancel         context.CancelFunc

	mutex     sync.Mutex
	heartbeat *time.Timer
	stopped   bool
	denial    error
}

// checkGrant asks the authoriser again, and ends the subscription unless its answer still holds.
// A wider grant ends it too: the cursor has passed events that the subject may now read.
func (f *feed) checkGrant() error {
	if f.denial == nil {
		f.denial = f.call.signIn()
	}
	if f.denial == nil && !slices.Equal(f.granted, f.asked.Intersect(f.call.grant.Read)) {
		f.denial = core.Errorf(core.ErrForbidden, "the streams that the credentials may read have changed since this subscription began; subscribe again")
	}
	if f.denial != nil {
		f.cancel()
	}
	return f.denial
}

func (f *feed) send(notice *core.Notice) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	// Each notice but the first may follow a wait, for an append or for a slow client.
	if f.call.started {
		if err := f.checkGrant(); err != nil {
			return err
		}
	}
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

// beat ignores write errors, since net/http ends the request's context after a failed write.
func (f *feed) beat() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if !f.stopped && f.checkGrant() == nil {
		_, _ = f.call.Write([]byte("\n"))
		_ = f.flush()
	}
}

// stop ends the heartbeats, and returns the denial that ended the subscription, if one did.
func (f *feed) stop() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.stopped = true
	f.heartbeat.Stop()
	return f.denial
}
