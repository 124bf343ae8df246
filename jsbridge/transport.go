package jsbridge

import (
	"context"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/internal/wire"
)

// request is a POST that follows no redirect.
type request struct {
	url, mediaType string
	// cookies is the credentials mode of fetch.
	cookies string
	// headers is a JSON object, which only JavaScript reads.
	headers string
	body    []byte
}

type response struct {
	status   int
	protocol string
	body     []byte
	// refusal is the error in the body, if the body is one.
	refusal *core.Error
}

// transport is a replica's way to its server. What it takes for a token is all of the app's
// headers, so that the replica renews those too when the server refuses them.
type transport struct {
	post         func(context.Context, request) (response, error)
	url, cookies string
}

func (t transport) Sync(ctx context.Context, headers string, message []byte) ([]byte, error) {
	r, err := t.post(ctx, request{url: t.url, mediaType: wire.MediaType, cookies: t.cookies, headers: headers, body: message})
	switch {
	case err != nil:
		return nil, err
	case r.protocol == "":
		return nil, core.Errorf(core.ErrUnavailable, "the answer from %s, with status %d, is not from a Ferrylog server", t.url, r.status)
	case r.protocol != httpapi.Protocol:
		return nil, core.Errorf(core.ErrUpgrade, "the server speaks protocol %s, and this package %s", r.protocol, httpapi.Protocol)
	case r.refusal != nil:
		return nil, r.refusal
	case r.status != 200:
		return nil, core.Errorf(core.ErrUnavailable, "the server answered with status %d", r.status)
	}
	return r.body, nil
}
