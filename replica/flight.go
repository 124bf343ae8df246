package replica

import (
	"bytes"
	"context"
	"runtime"

	"github.com/ferrylog/ferrylog/internal/wire"
)

// flight is an exchange that is under way.
type flight struct {
	request *wire.Request
	// asked is what callers wanted when it was sent. It cannot meet a later demand to catch up.
	asked  wishes
	done   chan exchanged
	cancel context.CancelFunc
}

type exchanged struct {
	response *response
	err      error
}

const largePageBytes = 64 << 10

func (l *loop) launch(ctx context.Context, request *wire.Request) *flight {
	f := &flight{request: request, asked: l.asked, done: make(chan exchanged, 1)}
	ctx, f.cancel = context.WithCancel(ctx)
	l.stopped.Go(func() {
		response, err := l.exchange(ctx, request)
		if f.done <- (exchanged{response, err}); err == nil && len(response.Page) > largePageBytes {
			// If the loop is still storing the page before, this one is checked meanwhile.
			runtime.Gosched()
			_, _ = response.page()
		}
	})
	return f
}

// fetchAhead lets the server and the network work on the next page while this one is stored.
func (l *loop) fetchAhead(ctx context.Context, guess *wire.Request) {
	if guess != nil {
		l.ahead = l.launch(ctx, guess)
		// A browser has one thread, and the request would else wait there for the page to be parsed.
		runtime.Gosched()
	}
}

// flightFor sends a request, unless the very same one has gone ahead. So a wrong guess costs only
// traffic, and a right one is no different from a response that was slow to arrive.
func (l *loop) flightFor(ctx context.Context, request *wire.Request) *flight {
	if f := l.ahead; f != nil && f.asked == l.asked && bytes.Equal(wire.Encode(f.request), wire.Encode(request)) {
		l.ahead = nil
		return f
	}
	l.dropAhead()
	return l.launch(ctx, request)
}

func (l *loop) dropAhead() {
	if l.ahead != nil {
		l.ahead.cancel()
		l.ahead = nil
	}
}
