package replica_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/internal/lz/lztest"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/pebblestore"
	"github.com/ferrylog/ferrylog/replica"
	"github.com/ferrylog/ferrylog/server"
)

func TestAReplicaOnPebbleSyncsOverHTTP(t *testing.T) {
	store := memstore.Open()
	handler, err := server.New(store, func(*http.Request) (server.Grant, error) {
		return server.Grant{Subject: "ann", Read: everything, Write: everything}, nil
	}, nil)
	require.NoError(t, err)
	site := httptest.NewServer(handler)
	defer site.Close()
	transport, err := client.New(site.URL, nil)
	require.NoError(t, err)
	dir := t.TempDir()
	open := func() *core.Store {
		local, err := pebblestore.Open(dir, nil)
		require.NoError(t, err)
		return local
	}

	plain := open()
	before := add(t, plain, "cart", core.Any, "plain")
	offline, err := replica.Open(t.Context(), plain, nil)
	require.NoError(t, err)
	require.NoError(t, offline.Close())
	withoutSync := open()
	require.True(t, add(t, withoutSync, "cart", core.AtHead(before.Head), "offline").Pending)
	require.NoError(t, withoutSync.Close())

	online, err := replica.Open(t.Context(), open(), &replica.Options{Transport: transport})
	require.NoError(t, err)
	require.Equal(t, replica.Flushed{Accepted: 2}, flush(t, online))
	require.Equal(t, "cart@1=plain cart@2=offline", log(t, online.Store))
	stored, _, err := store.Load(t.Context(), "cart")
	require.NoError(t, err)
	require.Equal(t, before.ID, stored[0].ID.Append)
	require.NoError(t, online.Close())
}

func TestAnAppendWakesOnlyTheReplicasThatItConcerns(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		s.grant("ann", core.Scope{"team/a"}, nil)
		s.grant("bob", core.Scope{"team/ab"}, nil)
		ann, bob := s.device("ann"), s.device("bob")
		synctest.Wait()
		requests := s.count("bob")
		add(t, s.store, "team/a/1", core.Any, "from the server's own code")
		synctest.Wait()
		require.Equal(t, "team/a/1@1=from the server's own code", log(t, ann.Store))
		require.Empty(t, log(t, bob.Store))
		require.Equal(t, requests, s.count("bob"))
	})
}

func TestARevokedGrantGetsNoFurtherPage(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		add(t, s.store, "secret", core.Any, "old")
		ann := s.device("ann")
		synctest.Wait()
		s.grant("ann", core.Scope{"public"}, nil)
		add(t, s.store, "secret", core.Any, "new")
		require.EqualValues(t, 1, status(t, ann).Pulled)
		require.Empty(t, log(t, ann.Store))
	})
}

func TestAChangeOfScopeResetsSubscribers(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		add(t, s.store, "left", core.Any, "<left the scope>")
		add(t, s.store, "joined", core.Any, "j")
		engine, options := memstore.NewEngine(), s.options("ann", "ann")
		options.Scope = core.Scope{"left"}
		ann := s.open(engine, options)
		flush(t, ann)
		var told []string
		var early core.Cursor
		go func() {
			for notice, err := range ann.Subscribe(t.Context(), nil) {
				if told = append(told, string(notice.Kind)); err == nil && len(told) == 1 {
					early = notice.Cursor
				}
			}
		}()
		synctest.Wait()
		require.NoError(t, ann.SetScope(t.Context(), core.Scope{"joined"}))
		synctest.Wait()
		require.Equal(t, []string{"events", "caughtUp", "reset", "events", "caughtUp"}, told)
		require.Equal(t, "joined@1=j", log(t, ann.Store))
		for _, value := range engine.Dump() {
			require.NotContains(t, string(lztest.Searchable(value)), "<left the scope>")
		}
		for _, err := range ann.Subscribe(t.Context(), &core.SubscribeOptions{After: early}) {
			require.ErrorIs(t, err, core.ErrHistoryChanged)
		}
	})
}

func TestFirstSyncReportsProgressAndResumes(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		for range 100 {
			add(t, s.store, "long", core.Any, strings.Repeat("x", 1000), "y")
		}
		engine := memstore.NewEngine()
		s.change(func() {
			s.inFront = func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(time.Second)
				s.handler.ServeHTTP(w, r)
			}
		})
		first := s.open(engine, s.options("ann", "ann"))
		time.Sleep(2500 * time.Millisecond)
		half := status(t, first)
		require.Equal(t, replica.Connecting, half.State)
		require.InDelta(t, float64(half.Pulled)/200, half.Progress, 0.001)
		require.True(t, half.Pulled > 0 && half.Pulled < 200 && half.Pulled%2 == 0, "%d events are some whole appends", half.Pulled)
		require.NoError(t, first.Close())

		second := s.open(engine, s.options("ann", "ann"))
		flush(t, second)
		require.Equal(t, 200-half.Pulled, status(t, second).Pulled)
		require.Equal(t, log(t, s.store), log(t, second.Store))
	})
}

func TestALongOutboxIsReadAndPushedInOrder(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		ann := s.device("ann")
		ann.Pause()
		var last core.AppendResult
		for i := range 4500 {
			stream := fmt.Sprint("s/", i%3)
			head, err := ann.Head(t.Context(), stream)
			require.NoError(t, err)
			last = add(t, ann, stream, core.AtHead(head), fmt.Sprint(i))
		}
		for _, read := range []*core.ReadAllOptions{{Backward: true, Limit: 1}, {Backward: true, Limit: 1, Path: "s"}} {
			for event, err := range ann.ReadAll(t.Context(), read) {
				require.NoError(t, err)
				require.Equal(t, []any{last.ID, uint64(1500)}, []any{event.ID.Append, event.Version})
			}
		}
		pending := log(t, ann.Store)
		require.Equal(t, replica.Flushed{Accepted: 4500}, flush(t, ann))
		require.Equal(t, strings.ReplaceAll(pending, "?", ""), log(t, s.store))
	})
}

func TestPendingEventsShowInEveryRead(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		add(t, s.store, "a", core.Any, "1", "2")
		add(t, s.store, "c", core.Any, "1")
		ann := s.device("ann")
		ann.Pause()
		add(t, ann, "b", core.Any, "1")
		head := add(t, ann, "a", core.Any, "3", "4").Head
		for want, options := range map[string]core.ReadOptions{
			"1234": {}, "234": {From: 2}, "4": {From: 4}, "": {From: 5}, "123": {Limit: 3},
			"4321": {Backward: true}, "32": {Backward: true, From: 3, Limit: 2}, "1": {Backward: true, From: 1},
		} {
			got := ""
			for event, err := range ann.ReadStream(t.Context(), "a", &options) {
				require.NoError(t, err)
				require.Equal(t, []any{fmt.Sprint(event.Version), event.Version > 2}, []any{string(event.Payload), event.Pending})
				got += string(event.Payload)
			}
			require.Equal(t, want, got)
		}
		var listed []string
		for stream, err := range ann.ListStreams(t.Context(), nil) {
			require.NoError(t, err)
			listed = append(listed, fmt.Sprint(stream.Stream, stream.Head.Version, stream.Pending))
		}
		require.Equal(t, []string{"a4 2", "b1 1", "c1 0"}, listed)
		flush(t, ann)
		confirmed, err := s.store.Head(t.Context(), "a")
		require.NoError(t, err)
		require.Equal(t, head, confirmed)
	})
}

func TestErasureReachesAReplicaThatWasOffline(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		engine := memstore.NewEngine()
		ann, bob := s.open(engine, s.options("ann", "ann")), s.device("bob")
		add(t, ann, "cut", core.Any, "<erased>", "kept")
		add(t, ann, "gone", core.Any, "<erased>")
		flush(t, ann)
		ann.Pause()
		require.ErrorIs(t, ann.DeleteStream(t.Context(), "gone"), core.ErrUnavailable)
		late := add(t, ann, "gone", core.Any, "late")
		require.NoError(t, bob.Erase(t.Context(), core.Erasure{Stream: "cut", Before: 2}, core.Erasure{Stream: "gone", Deleted: true}))
		require.Equal(t, "cut@2=kept", log(t, bob.Store))

		flush(t, ann)
		require.Equal(t, "cut@2=kept", log(t, ann.Store))
		require.ErrorIs(t, ann.Verdict(t.Context(), late.ID), core.ErrDeleted)
		for _, value := range engine.Dump() {
			require.NotContains(t, string(lztest.Searchable(value)), "<erased>")
		}
		s.grant("bob", everything, nil)
		require.ErrorIs(t, bob.DeleteStream(t.Context(), "cut"), core.ErrForbidden)
	})
}

func TestADamagedReplicaRepairsItselfAndKeepsItsOutbox(t *testing.T) {
	for _, partition := range []packed.Partition{packed.Streams, packed.Events, packed.EventsGlobal} {
		scenario(t, func(t *testing.T, s *site) {
			add(t, s.store, "long", core.Any, slices.Repeat([]string{strings.Repeat("x", 1000)}, 100)...)
			engine := memstore.NewEngine()
			before := s.open(engine, s.options("ann", "ann"))
			flush(t, before)
			before.Pause()
			add(t, before, "long", core.Any, "unsent")
			require.NoError(t, before.Close())
			stored := engine.Dump()
			for key, value := range stored {
				if key.Partition == partition {
					stored[key] = bytes.Clone(value)
					stored[key][len(value)/2] ^= 1
				}
			}

			options := s.options("ann", "ann")
			options.Paused = true
			ann := s.open(memstore.EngineOf(stored), options)
			_, err := ann.Verify(t.Context())
			require.ErrorIs(t, err, core.ErrCorrupt, partition)
			synctest.Wait()
			flush(t, ann)
			report, err := ann.Verify(t.Context())
			require.NoError(t, err, partition)
			require.EqualValues(t, 101, report.Events)
		})
	}
}

func TestATabOnStandbySavesTrafficAndStillPushes(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		engine := memstore.NewEngine()
		leader, follower := s.open(engine, s.options("leader", "ann")), s.open(engine, s.options("follower", "ann"))
		follower.SetStandby(true)
		synctest.Wait()
		requests := s.count("follower")
		add(t, s.store, "cart", core.Any, "a")
		add(t, follower, "cart", core.Any, "b")
		time.Sleep(time.Second)
		require.Equal(t, "cart@1=a cart@2=b", log(t, follower.Store))
		require.Equal(t, requests, s.count("follower"))

		leader.Pause()
		require.NoError(t, follower.Verdict(t.Context(), add(t, follower, "cart", core.Any, "c").ID))
	})
}
