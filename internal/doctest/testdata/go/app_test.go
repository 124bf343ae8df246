package frames

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/ferrylog/ferrylog/app"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
)

type (
	CartEvent any
	Cart      map[string]int
	AddedV1   struct{ SKU string }
	Added     struct {
		SKU   string
		Count int
	}
	Emptied struct{}
	Add     struct{ SKU string }
)

var ErrFull = errors.New("the cart is full")

func TestTypedEventsProjectionsAndCommands(t *testing.T) {
	store := memstore.Open()
	must(func() error {
		// sample: docs/projections.md#typed-events
		if result.Head.Version != 1 {
			t.Fatal(result, err)
		}
		// sample: docs/projections.md#projections
		if !found || state["a"] != 2 {
			t.Fatal(state, err)
		}
		{
			// sample: docs/projections.md#commands
			if result.Head.Version != 2 {
				t.Fatal(result, err)
			}
		}
		return nil
	})
}

// searchIndex erases the stream that it is given, and stops the consumer when it hears of that.
type searchIndex struct {
	store *core.Store
	stop  func()
	calls []string
}

func (s *searchIndex) Add(ctx context.Context, batch []core.Event) error {
	s.calls = append(s.calls, "add "+batch[0].Stream)
	return s.store.DeleteStream(ctx, batch[0].Stream)
}

func (s *searchIndex) Remove(_ context.Context, stream string, _ uint64) error {
	s.calls = append(s.calls, "remove "+stream)
	s.stop()
	return nil
}

func TestConsumer(t *testing.T) {
	store := cartStore()
	ctx, stop := context.WithCancel(ctx)
	index := &searchIndex{store: store, stop: stop}
	// sample: docs/projections.md#consumers-go
	if !slices.Equal(index.calls, []string{"add cart/1", "remove cart/1"}) {
		t.Error(index.calls, err)
	}
}
