package client

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// retry repeats an attempt while a later one may do better.
func (c *Client) retry(ctx context.Context, attempt func() error) error {
	for failures := 1; ; failures++ {
		if err := attempt(); !c.pauseAfter(ctx, err, failures) {
			return err
		}
	}
}

// pauseAfter says whether to try again after so many failures in a row, and waits if so.
func (c *Client) pauseAfter(ctx context.Context, err error, failures int) bool {
	passing := errors.Is(err, core.ErrUnavailable) || errors.Is(err, core.ErrOutcomeUnknown)
	if !passing || failures >= c.options.Attempts {
		return false
	}
	pause := min(100*time.Millisecond<<min(failures-1, 6), 5*time.Second)
	select {
	case <-ctx.Done():
	case <-time.After(pause + rand.N(pause/2)):
	}
	return true
}

// get starts a request that changes nothing.
func (c *Client) get(ctx context.Context, path string, query url.Values) (response *http.Response, err error) {
	err = c.retry(ctx, func() (err error) {
		response, err = c.send(ctx, request{method: http.MethodGet, path: path, query: query}) //nolint:bodyclose // the caller does
		return err
	})
	return response, err
}

func (c *Client) getJSON(ctx context.Context, path string, query url.Values, result any) error {
	return c.retry(ctx, func() error {
		return c.exchange(ctx, request{method: http.MethodGet, path: path, query: query}, result)
	})
}

// write posts a body that is safe to repeat. Once an attempt has gone unanswered, only an answer
// that the store itself gave settles what became of it.
func (c *Client) write(ctx context.Context, r request, body []byte, result any) error {
	inDoubt := false
	err := c.retry(ctx, func() error {
		r.method, r.body = http.MethodPost, bytes.NewReader(body)
		err := c.exchange(ctx, r, result)
		inDoubt = inDoubt || isUnanswered(err) || errors.Is(err, core.ErrOutcomeUnknown)
		return err
	})
	if err == nil || !inDoubt || errors.Is(err, core.ErrConflict) || errors.Is(err, core.ErrDeleted) {
		return err
	}
	return outcomeUnknown(err)
}

// outcomeUnknown does not wrap its cause, whose code would say that nothing has landed.
func outcomeUnknown(cause error) error {
	return core.Errorf(core.ErrOutcomeUnknown, "the write may or may not have landed: %s", core.AsError(cause).Message)
}
