package client

import (
	"bytes"
	"context"
	"net/http"

	"github.com/ferrylog/ferrylog/internal/wire"
)

// Sync makes a Client a replica.Transport. It tries once, since a replica has its own back-off.
func (c *Client) Sync(ctx context.Context, token string, message []byte) ([]byte, error) {
	return c.fetch(ctx, request{method: http.MethodPost, path: "/v1/sync", bodyType: wire.MediaType, body: bytes.NewReader(message), token: token})
}
