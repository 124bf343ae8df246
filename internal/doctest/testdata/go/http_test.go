package frames

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/pebblestore"
	"github.com/ferrylog/ferrylog/replica"
	"github.com/ferrylog/ferrylog/server"
)

const token = "ann's token"

type person struct {
	ID, Team   string
	SessionEnd time.Time
}

type signIn struct{}

func (signIn) User(r *http.Request) (person, bool) {
	return person{"ann", "a", time.Now().Add(time.Hour)}, r.Header.Get("Authorization") == "Bearer "+token
}

// serve mounts the handler. When the test ends, ann must have written one event.
func serve(t *testing.T) (url string) {
	store, mux, sessions := memstore.Open(), http.NewServeMux(), signIn{}
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	must(func() error {
		// sample: docs/http.md#mounting-the-handler
		t.Cleanup(func() { handler.Close() })
		return nil
	})
	t.Cleanup(func() {
		if events, _, err := store.Load(ctx, "team/a/cart"); len(events) != 1 || events[0].Author != "ann" {
			t.Error(events, err)
		}
	})
	return site.URL + "/events"
}

func TestClient(t *testing.T) {
	url, events := serve(t), []core.NewEvent{{Type: "Added"}}
	must(func() error {
		// sample: docs/http.md#the-go-client
		if result.Head.Version != 1 {
			t.Error(result)
		}
		return err
	})
}

func TestReplica(t *testing.T) {
	t.Chdir(t.TempDir())
	url, events, head := serve(t), []core.NewEvent{{Type: "Added"}}, core.Head{}
	getToken := func(context.Context) (string, error) { return token, nil }
	must(func() error {
		// sample: docs/sync.md#sync-and-conflicts
		defer store.Close()
		defer r.Close()
		return err
	})
}
