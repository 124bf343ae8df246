package replica_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/replica"
)

const pageCount = 10

func (s *site) fillPages() {
	for range pageCount {
		add(s.t, s.store, "long", core.Any, strings.Repeat("x", 20_000))
	}
}

// gatedEngine takes a value from gate, once that is set, before each commit.
type gatedEngine struct {
	packed.Engine
	gate atomic.Pointer[chan struct{}]
}

func (e *gatedEngine) Commit(change *packed.Change) error {
	if gate := e.gate.Load(); gate != nil {
		<-*gate
	}
	return e.Engine.Commit(change)
}

// heldAtFirstPage returns a replica that is about to store its first page, and goes on at release.
func (s *site) heldAtFirstPage() (ann *replica.Replica, release func()) {
	engine, gate := &gatedEngine{Engine: memstore.NewEngine()}, make(chan struct{})
	backend, err := packed.Open(s.t.Context(), engine, packed.Options{MergeInline: true})
	require.NoError(s.t, err)
	options := s.options("ann", "ann")
	options.Paused = true
	ann, err = replica.Open(s.t.Context(), core.New(backend, nil), options)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, ann.Close()) })
	engine.gate.Store(&gate)
	ann.Resume()
	synctest.Wait()
	return ann, func() { close(gate) }
}

func TestTheNextPageIsFetchedWhileOneIsStored(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		s.fillPages()
		ann, release := s.heldAtFirstPage()
		sent := s.count("ann")
		release()
		require.Equal(t, 2, sent)
		require.Equal(t, replica.Live, status(t, ann).State)
		require.Equal(t, log(t, s.store), log(t, ann.Store))
		require.Equal(t, pageCount+1, s.count("ann"), "a request for each page, and one that waits")

		ann.Pause()
		synctest.Wait()
		require.NoError(t, ann.Rebuild(t.Context()))
		ann.Resume()
		require.Equal(t, replica.Live, status(t, ann).State)
		require.Equal(t, 2*(pageCount+1), s.count("ann"))
	})
}

func TestFlushDoesNotSettleForAPageFetchedBeforeIt(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		add(t, s.store, "long", core.Any, strings.Repeat("x", 20_000))
		add(t, s.store, "long", core.Any, "last")
		ann, release := s.heldAtFirstPage()
		add(t, s.store, "long", core.Any, "later")
		s.proxy(func(w http.ResponseWriter, _ []byte, forward func(http.ResponseWriter)) {
			time.Sleep(time.Second)
			forward(w)
		})
		time.AfterFunc(time.Second, release)
		_, err := ann.Flush(t.Context())
		require.NoError(t, err)
		require.Equal(t, log(t, s.store), log(t, ann.Store))
	})
}
