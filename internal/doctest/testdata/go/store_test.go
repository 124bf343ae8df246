package frames

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/pgtest"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/pebblestore"
	"github.com/ferrylog/ferrylog/pgstore"
)

var ctx = context.Background()

// must runs a sample in a function, so that it can return its errors.
func must(sample func() error) {
	if err := sample(); err != nil {
		panic(err)
	}
}

// cartStore has one event, in cart/1.
func cartStore() *core.Store {
	store := memstore.Open()
	if _, err := store.Append(ctx, "cart/1", []core.NewEvent{{Type: "Added"}}, nil); err != nil {
		panic(err)
	}
	return store
}

func TestReadme(t *testing.T) {
	t.Chdir(t.TempDir())
	must(func() error {
		// sample: README.md#ferrylog
		if head, err := store.Head(ctx, "cart/1"); head.Version != 1 {
			t.Error(head, err)
		}
		return nil
	})
}

func Example_appending() {
	store := cartStore()
	must(func() error {
		// sample: docs/go.md#appending
		return err
	})
	// Output:
	// deciding on 1 events
	// 1 3
}

func Example_subscribing() {
	store := cartStore()
	must(func() error {
		// sample: docs/go.md#reading
		return nil
	})
	// Output: cart/1 1 Added
}

func Example_chunks() {
	store := cartStore()
	must(func() error {
		// sample: docs/go.md#chunks
		return err
	})
	// Output: 1 true <nil>
}

func TestPostgreSQL(t *testing.T) {
	url := pgtest.Start(t).NewURL()
	must(func() error {
		// sample: docs/postgresql.md#postgresql
		if err != nil {
			return err
		}
		return store.Close()
	})
}
