package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// connection is a ResponseWriter whose every write has a deadline. Between writes it has none, so
// a subscription outlives the http.Server's WriteTimeout. Where the writer beneath cannot set
// deadlines, as in some middleware, only that server's own timeouts apply.
type connection struct {
	http.ResponseWriter
	control *http.ResponseController
	stall   time.Duration
	written int64
}

func newConnection(w http.ResponseWriter, stall time.Duration) *connection {
	c := &connection{ResponseWriter: w, control: http.NewResponseController(w), stall: stall}
	c.rest()
	return c
}

func (c *connection) expectProgress() { _ = c.control.SetWriteDeadline(time.Now().Add(c.stall)) }
func (c *connection) rest()           { _ = c.control.SetWriteDeadline(time.Time{}) }

// writeStep is what a client must take in each StallTimeout.
const writeStep = 64 << 10

func (c *connection) Write(data []byte) (total int, err error) {
	defer c.rest()
	for step := range slices.Chunk(data, writeStep) {
		c.expectProgress()
		n, err := c.ResponseWriter.Write(step)
		total += n
		if c.written += int64(n); err != nil {
			return total, clientGone(err)
		}
	}
	return total, nil
}

// FlushError is what http.ResponseController calls.
func (c *connection) FlushError() error {
	c.expectProgress()
	defer c.rest()
	err := c.control.Flush()
	if err == nil || errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return clientGone(err)
}

func clientGone(err error) error {
	return refuse(statusClientGone, core.ErrCanceled, "the client has gone or stalled: %v", err)
}

// requestBody bounds a body's size, its share of memory and the time spent waiting for it.
// Its errors are *core.Error, apart from io.EOF.
type requestBody struct {
	call       *call
	connection *connection
	seat       *seat
	limit      int64
	// window, if set, is the most that the route has in memory, however long the body is.
	window int64
	count  int64
	// patience shrinks with each wait and grows with each byte, so that a trickle runs it out too.
	patience time.Duration
	ended    bool
}

const (
	freeBodyBytes = 256 << 10
	// patiencePerByte makes the slowest body that is taken a kilobyte a second.
	patiencePerByte = time.Millisecond
)

func (b *requestBody) open(limit int64, seat *seat) error {
	b.limit, b.seat = limit, seat
	if b.call.request.Header.Get("Content-Encoding") != "" {
		return refuse(http.StatusUnsupportedMediaType, core.ErrInvalid, "a request's body cannot be compressed")
	}
	return b.checkSize(b.call.request.ContentLength)
}

func (b *requestBody) checkSize(size int64) error {
	if size > b.limit {
		return core.Errorf(core.ErrTooLarge, "%s takes a body of at most %d bytes", b.call.served.Route, b.limit)
	}
	return nil
}

func (b *requestBody) Read(into []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	if b.call.ctx.Err() != nil {
		return 0, core.AsError(context.Cause(b.call.ctx))
	}
	began := time.Now()
	_ = b.connection.control.SetReadDeadline(began.Add(b.patience))
	// A chunked body fills all that it is offered before it returns, so it is offered little.
	n, err := b.call.request.Body.Read(into[:min(len(into), readStep)])
	b.patience = min(b.patience-time.Since(began)+time.Duration(n)*patiencePerByte, b.connection.stall)
	b.count += int64(n)
	b.ended = err == io.EOF
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, refuse(http.StatusRequestTimeout, core.ErrUnavailable, "the request's body came too slowly")
	case err != nil && !b.ended:
		return n, refuse(http.StatusBadRequest, core.ErrUnavailable, "the request's body broke off")
	}
	_ = b.connection.control.SetReadDeadline(time.Time{})
	if refusal := b.charge(); refusal != nil {
		b.ended = false
		return 0, refusal
	}
	return n, err
}

const readStep = 16 << 10

func (b *requestBody) charge() error {
	held := b.count
	if b.window > 0 {
		held = min(held, b.window)
	}
	if err := b.checkSize(b.count); err != nil || held <= freeBodyBytes {
		return err
	}
	return b.seat.hold(held - freeBodyBytes)
}

// abandon bounds the time in which net/http drains a body that was not read. It does so before it
// sends the answer, so that time must end before the answer's own deadline.
func (b *requestBody) abandon() {
	if !b.ended {
		_ = b.connection.control.SetReadDeadline(time.Now().Add(min(b.patience/2, time.Second)))
	}
}
