package soak

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/pebblestore"
	"github.com/ferrylog/ferrylog/server"
)

// host is a server on Pebble. It keeps its loopback port while it is down, so that no other
// program can take that.
type host struct {
	t       *testing.T
	dir     string
	http    *httptest.Server
	store   *core.Store
	handler atomic.Pointer[server.Handler]
}

func startHost(t *testing.T) *host {
	h := &host{t: t, dir: t.TempDir()}
	h.http = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler := h.handler.Load()
		if handler == nil {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	h.start()
	t.Cleanup(func() {
		h.stop()
		h.http.Close()
	})
	return h
}

// A token is a device's name, which starts with its team's path.
func authorize(r *http.Request) (server.Grant, error) {
	name := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	team, _, _ := strings.Cut(name, "/")
	return server.Grant{Subject: name, Read: core.Scope{team}, Write: core.Scope{team}}, nil
}

func (h *host) start() {
	store, err := pebblestore.Open(h.dir, nil)
	require.NoError(h.t, err)
	handler, err := server.New(store, authorize, &server.Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(h.t, err)
	h.store = store
	h.handler.Store(handler)
}

// stop cuts the connections first, so that answers to pushes that have landed get lost.
func (h *host) stop() {
	handler := h.handler.Swap(nil)
	if handler == nil {
		return
	}
	h.http.CloseClientConnections()
	require.NoError(h.t, handler.Close())
	require.NoError(h.t, h.store.Close())
}
