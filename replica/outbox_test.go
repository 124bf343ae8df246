package replica_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
)

type countingSnapshot struct {
	core.Snapshot
	bytes int
}

func (s *countingSnapshot) Records(keys []string) ([][]byte, error) {
	values, err := s.Snapshot.Records(keys)
	for _, value := range values {
		s.bytes += len(value)
	}
	return values, err
}

func TestAPushOfSmallAppendsDoesNotLoadAllLargeOnesBehindThem(t *testing.T) {
	const large = 50_000
	scenario(t, func(t *testing.T, s *site) {
		ann := s.open(memstore.NewEngine(), nil)
		require.NoError(t, ann.Update(t.Context(), func(tx *core.Tx) (err error) {
			for i := 0; i < 512 && err == nil; i++ {
				_, err = tx.Append([]core.Run{{Stream: "diary", Events: events(strings.Repeat("x", i/256*large))}}, nil)
			}
			return err
		}))
		require.NoError(t, ann.View(t.Context(), func(v *core.View) error {
			counting := &countingSnapshot{Snapshot: v.Snapshot}
			batches, err := (&core.View{Snapshot: counting}).Outbox(2000, large)
			require.Len(t, batches, 256)
			require.Less(t, counting.bytes, 40*large)
			return err
		}))
	})
}
