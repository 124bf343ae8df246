package server

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
)

// call is one request, as a route sees it.
type call struct {
	*Handler
	// ctx ends when the client goes, when the grant expires and at Close.
	ctx     context.Context
	request *http.Request
	// grant has normal scopes, which are never nil.
	grant Grant
	query query
	body  *requestBody
	// out compresses, and gives up on a client that stalls.
	out     http.ResponseWriter
	started bool
	served  Served
	// report goes out with an error.
	report any
}

var (
	errClosing = refuse(http.StatusServiceUnavailable, core.ErrUnavailable, "the server is shutting down")
	errExpired = core.Errorf(core.ErrUnauthenticated, "the credentials have expired")
)

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(h.running, func() { cancel(errClosing) })()

	connection := newConnection(w, h.options.StallTimeout)
	c := &call{Handler: h, ctx: ctx, request: r, served: Served{Status: http.StatusOK}}
	c.body = &requestBody{call: c, connection: connection, patience: h.options.StallTimeout, ended: r.ContentLength == 0}
	brokeOff := false
	h.compress(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		c.out = out
		err := c.run()
		c.body.abandon()
		if err != nil {
			brokeOff = c.started
			c.fail(err)
		}
	}))(connection, r)
	if brokeOff {
		_ = connection.FlushError()
	}
	connection.expectProgress() // net/http has yet to send the last bytes
	if h.options.Observe != nil {
		c.served.Duration, c.served.BytesIn, c.served.BytesOut = time.Since(began), c.body.count, connection.written
		h.options.Observe(c.served)
	}
	if brokeOff {
		panic(http.ErrAbortHandler)
	}
}

func (c *call) run() error {
	path, route, err := findRoute(c.request)
	if c.served.Route = path; err != nil {
		c.out.Header().Set("Allow", route.method)
		return err
	}
	if c.running.Err() != nil {
		return errClosing
	}
	if c.crossSite.Check(c.request) != nil {
		return core.Errorf(core.ErrForbidden, "the origin %q is not among those that the server allows", c.request.Header.Get("Origin"))
	}
	if err := c.signIn(); err != nil {
		return err
	}
	c.served.Subject = c.grant.Subject
	if !c.grant.Expires.IsZero() {
		var cancel context.CancelFunc
		c.ctx, cancel = context.WithDeadlineCause(c.ctx, c.grant.Expires, errExpired)
		defer cancel()
	}
	seat, err := c.limits.admit(c.grant.Subject, route.waits)
	if err != nil {
		return err
	}
	defer seat.leave()
	if c.query, err = parseQuery(c.request.URL.RawQuery, route.query); err != nil {
		return err
	}
	if err := c.body.open(route.maxBody, seat); err != nil {
		return err
	}
	return c.explain(route.serve(c))
}

// explain replaces a bare cancellation with its cause.
func (c *call) explain(err error) error {
	if err != nil && c.ctx.Err() != nil && core.AsError(err).Code == core.ErrCanceled {
		return context.Cause(c.ctx)
	}
	return err
}

// Write sends a part of a successful response. An error after it breaks the connection off.
func (c *call) Write(data []byte) (int, error) {
	c.started = true
	return c.out.Write(data)
}

func (c *call) setType(mediaType string) { c.out.Header().Set("Content-Type", mediaType) }

func (c *call) sendJSON(value any) error {
	c.setType(httpapi.TypeJSON)
	return json.NewEncoder(c).Encode(value)
}

func (c *call) sendNothing() error {
	c.served.Status = http.StatusNoContent
	c.out.WriteHeader(http.StatusNoContent)
	return nil
}

// fail answers with an error or, in a response that has started, adds it as the last line.
func (c *call) fail(err error) {
	failure, status := c.publicError(err)
	c.served.Code = failure.Code
	header := c.out.Header()
	if c.started {
		if header.Get("Content-Type") == httpapi.TypeLines {
			_ = json.NewEncoder(c.out).Encode(httpapi.Control{Error: failure})
		}
		return
	}
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
	c.setType(httpapi.TypeJSON)
	c.served.Status = status
	c.out.WriteHeader(status)
	_ = json.NewEncoder(c.out).Encode(httpapi.Failure{Error: failure, Report: c.report})
}
