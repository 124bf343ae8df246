// Package client calls a Ferrylog server over HTTP. Its methods have the shapes and the error codes
// of those of core.Store.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"github.com/klauspost/compress/gzhttp"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
)

// Options are the optional settings of a Client.
type Options struct {
	// Token is sent as a bearer token. TokenFunc, which is called for each request, replaces it.
	Token     string
	TokenFunc func(context.Context) (string, error)
	// Header is added to each request.
	Header http.Header
	// HTTPClient lends its transport, cookies and timeout. Redirects are never followed.
	HTTPClient *http.Client
	// Attempts is how often a call is tried while the server is unavailable or out of reach, with
	// pauses that double from 100 ms to 5 s. Imports are tried once. Default: 5.
	Attempts int
}

// Client is a connection to one server. It is safe for concurrent use, and its errors are *core.Error.
type Client struct {
	base    *url.URL
	options Options
	http    http.Client
	// owned is the transport, if the Client made it.
	owned *http.Transport
}

// New makes a Client for the address at which a handler is mounted, without "/v1". It sends nothing.
func New(address string, options *Options) (*Client, error) {
	base, err := url.Parse(address)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.RawQuery != "" || base.Fragment != "" {
		return nil, core.Errorf(core.ErrInvalid, "a server's address is an http:// or https:// URL without a query")
	}
	c := &Client{base: base}
	if options != nil {
		c.options = *options
	}
	if c.options.Attempts <= 0 {
		c.options.Attempts = 5
	}
	if c.options.HTTPClient != nil {
		c.http = *c.options.HTTPClient
	}
	if standard, ok := http.DefaultTransport.(*http.Transport); ok && c.http.Transport == nil {
		c.owned = standard.Clone()
		c.owned.MaxIdleConnsPerHost = c.owned.MaxIdleConns
		c.http.Transport = c.owned
	} else if c.http.Transport == nil {
		c.http.Transport = http.DefaultTransport
	}
	c.http.Transport = gzhttp.Transport(c.http.Transport)
	// A redirect would hand the token, or the events, to an address that the caller never named.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

// Close drops the idle connections that the Client made. Calls in progress go on.
func (c *Client) Close() error {
	if c.owned != nil {
		c.owned.CloseIdleConnections()
	}
	return nil
}

type request struct {
	method, path string
	query        url.Values
	bodyType     string
	body         io.Reader
	// token, if set, replaces the client's own.
	token string
	// report, if set, receives the one that comes with an error.
	report any
}

// unanswered marks a failure after which the server may have acted: the request may have left, and
// no answer of the server's own came back.
type unanswered struct{ error }

func (u unanswered) Unwrap() error { return u.error }

func isUnanswered(err error) bool {
	_, found := errors.AsType[unanswered](err)
	return found
}

// brokeOff gives a code to a failure of the network.
func brokeOff(ctx context.Context, err error) *core.Error {
	if ctx.Err() != nil {
		return core.Errorf(core.ErrCanceled, "%w", unanswered{ctx.Err()})
	}
	return core.Errorf(core.ErrUnavailable, "no whole answer from the server: %w", unanswered{err})
}

// send makes one attempt. It returns a response, for the caller to close, only if the server
// itself answered with success.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	var dialed, connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { dialed.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	prepared, err := c.prepare(traced, r)
	if err != nil {
		return nil, core.AsError(err)
	}
	response, err := c.http.Do(prepared)
	if detailed, ok := errors.AsType[*url.Error](err); ok {
		err = detailed.Err
	}
	switch {
	case err != nil && dialed.Load() && !connected.Load():
		return nil, core.Errorf(brokeOff(ctx, err).Code, "cannot reach %s: %w", c.base.Redacted(), err)
	case err != nil:
		return nil, brokeOff(ctx, err)
	}
	if err := c.judge(ctx, response, r.report); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

func (c *Client) prepare(ctx context.Context, r request) (*http.Request, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	address := c.base.JoinPath(r.path)
	address.RawQuery = r.query.Encode()
	prepared, err := http.NewRequestWithContext(ctx, r.method, address.String(), r.body)
	if err != nil {
		return nil, err
	}
	maps.Copy(prepared.Header, c.options.Header)
	if r.bodyType != "" {
		prepared.Header.Set("Content-Type", r.bodyType)
	}
	token := cmp.Or(r.token, c.options.Token)
	if r.token == "" && c.options.TokenFunc != nil {
		token, err = c.options.TokenFunc(ctx)
	}
	if token != "" {
		prepared.Header.Set("Authorization", "Bearer "+token)
	}
	return prepared, err
}

func (c *Client) judge(ctx context.Context, response *http.Response, report any) error {
	switch protocol := response.Header.Get(httpapi.ProtocolHeader); {
	case protocol == "":
		code := core.ErrUnavailable
		if response.StatusCode == http.StatusUnauthorized {
			code = core.ErrUnauthenticated
		}
		return core.Errorf(code, "what answered at %s is not a Ferrylog server: %w", c.base.Redacted(), unanswered{errors.New(response.Status)})
	case protocol != httpapi.Protocol:
		return core.Errorf(core.ErrUpgrade, "the server speaks protocol %q, and this client %s", protocol, httpapi.Protocol)
	case response.StatusCode/100 == 2:
		return nil
	}
	failure := httpapi.Failure{Error: &core.Error{}, Report: report}
	if err := json.NewDecoder(response.Body).Decode(&failure); err != nil || failure.Code == "" {
		return brokeOff(ctx, errors.Join(errors.New(response.Status), err))
	}
	return failure.Error
}

// fetch makes one attempt, and returns the whole answer.
func (c *Client) fetch(ctx context.Context, r request) ([]byte, error) {
	response, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, brokeOff(ctx, err)
	}
	return answer, nil
}

// exchange makes one attempt, and decodes the answer into result, unless that is nil.
func (c *Client) exchange(ctx context.Context, r request, result any) error {
	answer, err := c.fetch(ctx, r)
	if err != nil || result == nil {
		return err
	}
	if err := json.Unmarshal(answer, result); err != nil {
		return brokeOff(ctx, err)
	}
	return nil
}
