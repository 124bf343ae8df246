package replica

import (
	"context"
	"errors"
	"sync"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
)

// credentials keep the app's last token until the server refuses it.
type credentials struct {
	mutex sync.Mutex
	token string
}

func (c *credentials) swap(old, replacement string) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.token == old {
		c.token = replacement
	}
	return c.token
}

// stranger is a store or a user that the replica is not bound to.
type stranger struct{ storeID, subject string }

func (s *stranger) Error() string { return "store " + s.storeID + ", user " + s.subject }

// response is a server's response, whose page is checked by whoever first asks for it.
type response struct {
	*wire.Response
	page func() (*core.Page, error)
}

// exchange sends a request, and returns a response that is from the replica's own store and user.
func (r *Replica) exchange(ctx context.Context, request *wire.Request) (*response, error) {
	encoded, err := r.send(ctx, wire.Encode(request))
	if err != nil {
		return nil, core.AsError(err)
	}
	return r.receive(request, encoded)
}

func (r *Replica) send(ctx context.Context, request []byte) ([]byte, error) {
	for {
		token, fresh := r.credentials.swap("", ""), false
		if token == "" && r.options.Token != nil {
			var err error
			if token, err = r.options.Token(ctx); err != nil {
				return nil, core.Errorf(core.ErrUnauthenticated, "the token function failed: %w", err)
			}
			token, fresh = r.credentials.swap("", token), true
		}
		response, err := r.options.Transport.Sync(ctx, token, request)
		if !errors.Is(err, core.ErrUnauthenticated) && !errors.Is(err, core.ErrForbidden) {
			return response, err
		}
		if r.credentials.swap(token, ""); fresh || r.options.Token == nil {
			return nil, err
		}
	}
}

func (r *Replica) receive(request *wire.Request, encoded []byte) (*response, error) {
	var message wire.Response
	if err := wire.Decode(encoded, &message); err != nil {
		return nil, err
	}
	met := &stranger{message.StoreID, message.Subject}
	switch {
	case met.storeID == "" || met.subject == "":
		return nil, core.Errorf(core.ErrMalformed, "the server's response names no store or no user")
	case request.StoreID != "" && met.storeID != request.StoreID:
		return nil, core.Errorf(core.ErrWrongServer, "the replica follows store %s, but the server answers as %w", request.StoreID, met)
	case request.Subject != "" && met.subject != request.Subject:
		// The app may have signed the right user in again by the next attempt.
		r.credentials.swap(r.credentials.swap("", ""), "")
		return nil, core.Errorf(core.ErrWrongUser, "the replica belongs to %s, but the server answers as %w", request.Subject, met)
	}
	return &response{&message, sync.OnceValues(func() (*core.Page, error) { return core.ReadPage(context.Background(), message.Page) })}, nil
}
