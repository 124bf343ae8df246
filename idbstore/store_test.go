//go:build js && wasm

package idbstore

import (
	"iter"
	"testing"

	"github.com/ferrylog/ferrylog/core"
)

var oneEvent = []core.NewEvent{{Type: "Added", Payload: []byte(`{}`)}}

func openStore(t *testing.T, name string) *core.Store {
	t.Helper()
	store, err := Open(t.Context(), name)
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// follow subscribes to the store, and returns a function that waits for its next events or error.
func follow(t *testing.T, store *core.Store) func() ([]core.Event, error) {
	next, stop := iter.Pull2(store.Subscribe(t.Context(), nil))
	t.Cleanup(stop)
	return func() ([]core.Event, error) {
		for {
			if notice, err, ok := next(); !ok || err != nil || len(notice.Events) > 0 {
				return notice.Events, err
			}
		}
	}
}

func TestASubscriberAndAWriterLearnThatTheStoreIsGone(t *testing.T) {
	for want, remove := range map[core.Code]func(t *testing.T, name string){
		core.ErrClosed:        func(t *testing.T, name string) { must(t, Destroy(t.Context(), name)) },
		core.ErrStoreReplaced: func(t *testing.T, _ string) { host(t, "clear") },
	} {
		t.Run(string(want), func(t *testing.T) {
			name := freshName()
			reader, writer := openStore(t, name), openStore(t, name)
			next := follow(t, reader)
			_, err := writer.Append(t.Context(), "cart/1", oneEvent, nil)
			must(t, err)
			if events, err := next(); len(events) != 1 || events[0].Stream != "cart/1" {
				t.Fatalf("the subscriber got %v, %v", events, err)
			}

			ended := make(chan error)
			go func() {
				_, err := next()
				ended <- err
			}()
			remove(t, name)
			wantError(t, <-ended, want)
			_, _, err = writer.Load(t.Context(), "cart/1")
			wantError(t, err, want)
			_, err = writer.Append(t.Context(), "cart/1", oneEvent, nil)
			wantError(t, err, want)
		})
	}
}
