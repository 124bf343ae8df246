package replica_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/replica"
	"github.com/ferrylog/ferrylog/server"
)

// proxy puts a function between the replicas and the server. It gets each request's body.
func (s *site) proxy(handle func(w http.ResponseWriter, body []byte, forward func(http.ResponseWriter))) {
	s.change(func() {
		handler := s.handler
		s.inFront = func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			handle(w, body, func(to http.ResponseWriter) { handler.ServeHTTP(to, r) })
		}
	})
}

func (s *site) refuseAbove1MiB() {
	s.proxy(func(w http.ResponseWriter, body []byte, forward func(http.ResponseWriter)) {
		if len(body) > 1<<20 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else {
			forward(w)
		}
	})
}

func flushWithin(t *testing.T, r *replica.Replica, limit time.Duration) replica.Flushed {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	r.Resume()
	flushed, err := r.Flush(ctx)
	require.NoError(t, err)
	return flushed
}

func TestAGrantMayHaveMorePathsThanAScope(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		var documents core.Scope
		for i := range 1500 {
			documents = append(documents, fmt.Sprint("document/", i))
		}
		s.grant("ann", documents, documents)
		ann := s.device("ann")
		add(t, ann, "document/7", core.Any, "a")
		flushWithin(t, ann, time.Minute)
		require.Equal(t, "document/7@1=a", log(t, s.store))
	})
}

func TestAppendsThatEachPassAProxyAreNotSentAsOne(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		ann := s.device("ann")
		ann.Pause()
		s.refuseAbove1MiB()
		for _, size := range []int{400_000, 800_000} {
			_, err := ann.Append(t.Context(), "photo", events(strings.Repeat("x", size)), nil)
			require.NoError(t, err)
		}
		require.Equal(t, replica.Flushed{Accepted: 2}, flushWithin(t, ann, time.Minute))
	})
}

func TestAServerKnownToBeWrongIsSentNoEvents(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		ann, own := s.device("ann"), s.engine
		s.serve(memstore.NewEngine())
		time.Sleep(time.Minute)
		require.Equal(t, replica.WrongServer, status(t, ann).State)
		sent := false
		s.proxy(func(w http.ResponseWriter, body []byte, forward func(http.ResponseWriter)) {
			sent = sent || bytes.Contains(body, []byte("private"))
			forward(w)
		})
		add(t, ann, "diary", core.Any, "private")
		synctest.Sleep(time.Minute)
		require.False(t, sent)

		s.change(func() { s.inFront = nil })
		s.serve(own)
		require.Equal(t, replica.Flushed{Accepted: 1}, flushWithin(t, ann, time.Second))
	})
}

func TestAValidatorsMessageSurvivesALostResponse(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		handler, err := server.New(s.store, s.authorize, &server.Options{
			Logger: slog.New(slog.DiscardHandler),
			Validate: func(context.Context, server.Grant, []core.Run) error {
				return core.Errorf(core.ErrInvalid, "the cart is full")
			},
		})
		require.NoError(t, err)
		defer func() { require.NoError(t, handler.Close()) }()
		s.handler = handler
		ann := s.device("ann")
		ann.Pause()
		lost := false
		s.proxy(func(w http.ResponseWriter, body []byte, forward func(http.ResponseWriter)) {
			if !lost && bytes.Contains(body, []byte("cart")) {
				lost = true
				w.WriteHeader(http.StatusBadGateway)
			}
			forward(w)
		})
		add(t, ann, "cart", core.Any, "a")
		flushWithin(t, ann, time.Minute)
		require.Contains(t, conflicts(t, ann)[0].Reason.Message, "the cart is full")
	})
}

func TestWakeGivesUpARetryThatHangs(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		ann := s.device("ann")
		ann.Pause()
		synctest.Wait()
		hanging := make(chan struct{})
		s.change(func() {
			s.inFront = func(_ http.ResponseWriter, r *http.Request) {
				hanging <- struct{}{}
				<-r.Context().Done()
			}
		})
		add(t, ann, "cart", core.Any, "a")
		ann.Resume()
		<-hanging
		<-hanging
		ann.Wake()
		<-hanging
		time.Sleep(2 * time.Second)
		s.change(func() { s.inFront = nil })
		ann.Wake()
		require.Equal(t, replica.Status{State: replica.Live, Progress: 1, Pulled: 1}, status(t, ann))
	})
}

func TestFrequentWakesDoNotStarveARetry(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		ann := s.device("ann")
		s.change(func() { s.inFront = answerWith(http.StatusBadGateway, nil, nil) })
		add(t, ann, "cart", core.Any, "a")
		require.Equal(t, replica.Offline, status(t, ann).State)
		s.proxy(func(w http.ResponseWriter, _ []byte, forward func(http.ResponseWriter)) {
			time.Sleep(7 * time.Second)
			forward(w)
		})
		for range 200 {
			ann.Wake()
			time.Sleep(100 * time.Millisecond)
		}
		require.Zero(t, status(t, ann).Pending)
	})
}

func TestOnlyTimeOutsMakeAReplicaMorePatient(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		ann := s.device("ann")
		s.change(func() { s.inFront = answerWith(http.StatusBadGateway, nil, nil) })
		add(t, ann, "cart", core.Any, "a")
		time.Sleep(time.Hour)
		s.change(func() { s.inFront = func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() } })
		time.Sleep(20 * time.Second)
		s.change(func() { s.inFront = nil })
		flushWithin(t, ann, time.Minute)
	})
}

func TestASlowLinkDoesNotTimeOutAtEveryPage(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		for range 10 {
			add(t, s.store, "long", core.Any, strings.Repeat("x", 20_000))
		}
		s.proxy(func(w http.ResponseWriter, _ []byte, forward func(http.ResponseWriter)) {
			time.Sleep(30 * time.Second)
			forward(w)
		})
		flushWithin(t, s.open(memstore.NewEngine(), s.options("ann", "ann")), 6*time.Minute)
	})
}

func TestFlushOutlastsAPause(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		ann := s.device("ann")
		s.change(func() { s.inFront = answerWith(http.StatusBadGateway, nil, nil) })
		add(t, ann, "cart", core.Any, "a")
		flushed := make(chan error)
		go func() { _, err := ann.Flush(t.Context()); flushed <- err }()
		time.Sleep(time.Minute)
		ann.Pause()
		s.proxy(func(w http.ResponseWriter, _ []byte, forward func(http.ResponseWriter)) {
			time.Sleep(time.Second)
			forward(w)
		})
		ann.Resume()
		require.NoError(t, <-flushed)
	})
}

func TestASlowRepairIsNotStartedOverByTheDamageThatItMends(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		for range 60 {
			add(t, s.store, "long", core.Any, slices.Repeat([]string{strings.Repeat("x", 1000)}, 20)...)
		}
		engine := memstore.NewEngine()
		before := s.open(engine, s.options("ann", "ann"))
		flush(t, before)
		require.NoError(t, before.Close())
		stored := engine.Dump()
		for key, value := range stored {
			if key.Partition == packed.EventsGlobal {
				stored[key] = append(bytes.Clone(value), 0)
			}
		}
		s.proxy(func(w http.ResponseWriter, _ []byte, forward func(http.ResponseWriter)) {
			time.Sleep(15 * time.Second)
			forward(w)
		})
		ann := s.open(memstore.EngineOf(stored), s.options("ann", "ann"))
		var err error
		for range 25 {
			_, err = ann.Verify(t.Context())
			time.Sleep(time.Minute)
		}
		require.NoError(t, err)
	})
}

func TestAPerStreamImportQueuesBatchesThatPassAProxy(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		source := openStore(t, memstore.NewEngine())
		add(t, source, "photos", core.Any, slices.Repeat([]string{strings.Repeat("x", 100_000)}, 30)...)
		var exported bytes.Buffer
		require.NoError(t, source.Export(t.Context(), &exported, nil))
		s.refuseAbove1MiB()
		ann := s.device("ann")
		_, err := ann.Import(t.Context(), &exported, &core.ImportOptions{Atomicity: core.PerStream})
		require.NoError(t, err)
		flushWithin(t, ann, time.Minute)
		head, err := s.store.Head(t.Context(), "photos")
		require.NoError(t, err)
		require.EqualValues(t, 30, head.Version)
	})
}

func TestAPlainStoresImportedHistoryPassesAProxy(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		var plain bytes.Buffer
		w := chunk.NewWriter(&plain, chunk.Header{})
		require.NoError(t, w.Heading(chunk.Heading{Stream: []byte("photos")}))
		for version := range uint64(30) {
			require.NoError(t, w.Block(new(events(strings.Repeat("x", 100_000))[0].Body(version+1)).Encode(nil)))
		}
		require.NoError(t, w.Close())
		engine := memstore.NewEngine()
		_, err := openStore(t, engine).Import(t.Context(), &plain, nil)
		require.NoError(t, err)
		s.refuseAbove1MiB()
		flushWithin(t, s.open(engine, s.options("ann", "ann")), time.Minute)
		head, err := s.store.Head(t.Context(), "photos")
		require.NoError(t, err)
		require.EqualValues(t, 30, head.Version)
	})
}
