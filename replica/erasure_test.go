package replica_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/lz/lztest"
	"github.com/ferrylog/ferrylog/memstore"
)

func TestABatchErasedBeforeARebuildSettlesItLeavesNoCopy(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		engine := memstore.NewEngine()
		ann := s.open(engine, s.options("ann", "ann"))
		flush(t, ann)
		s.proxy(func(w http.ResponseWriter, _ []byte, forward func(http.ResponseWriter)) {
			w.WriteHeader(http.StatusBadGateway)
			forward(w)
		})
		add(t, ann, "gone", core.Any, "<erased>")
		time.Sleep(time.Minute)
		ann.Pause()
		s.change(func() { s.inFront = nil })
		require.NoError(t, s.store.DeleteStream(t.Context(), "gone"))
		for range 2 {
			add(t, s.store, "filler", core.Any, strings.Repeat("x", 30_000))
		}
		require.NoError(t, ann.Rebuild(t.Context()))
		require.EqualValues(t, 1, flush(t, ann).Accepted)
		for key, value := range engine.Dump() {
			require.False(t, bytes.Contains(lztest.Searchable(value), []byte("<erased>")), key)
		}
	})
}

func TestAPageOfManyErasures(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		ann := s.device("ann")
		add(t, ann, "user/0", core.Any, "a")
		flush(t, ann)
		ann.Pause()
		erasures := make([]core.Erasure, 20_000)
		for i := range erasures {
			erasures[i] = core.Erasure{Stream: fmt.Sprint("user/", i), Deleted: true}
		}
		require.NoError(t, s.store.Erase(t.Context(), erasures...))
		var encoded bytes.Buffer
		require.NoError(t, s.store.View(t.Context(), func(v *core.View) error {
			_, err := v.WritePage(&encoded, everything, core.Cursor{}, 2<<20)
			return err
		}))
		page, err := core.ReadPage(t.Context(), encoded.Bytes())
		require.NoError(t, err)
		require.NoError(t, ann.Update(t.Context(), func(tx *core.Tx) error {
			applied, err := tx.ApplyPage(page)
			require.NoError(t, err)
			require.Len(t, applied, len(erasures))
			return tx.PurgeSettled(applied)
		}))
		require.Empty(t, log(t, ann.Store))
	})
}

func TestLongStreamIDsCountTowardsAPage(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		erasures := make([]core.Erasure, 1000)
		for i := range erasures {
			erasures[i] = core.Erasure{Stream: fmt.Sprintf("%01000d", i), Deleted: true}
		}
		require.NoError(t, s.store.Erase(t.Context(), erasures...))
		var page bytes.Buffer
		require.NoError(t, s.store.View(t.Context(), func(v *core.View) error {
			_, err := v.WritePage(&page, everything, core.Cursor{}, 20_000)
			return err
		}))
		require.Less(t, page.Len(), 25_000)
	})
}
