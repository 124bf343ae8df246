package client

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/ferrylog/ferrylog/internal/wire"
)

// Sync makes a Client a replica.Transport. It tries once, since a replica has its own back-off.
func (c *Client) Sync(ctx context.Context, token string, message []byte) ([]byte, error) {
	response, err := c.send(ctx, request{
		method: http.MethodPost, path: "/v1/sync", bodyType: wire.MediaType, body: bytes.NewReader(message), token: token,
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, brokeOff(ctx, err)
	}
	return answer, nil
}
