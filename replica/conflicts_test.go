package replica_test

import (
	"bytes"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/replica"
)

func TestAnAppendOnARejectedOneIsRejectedThoughItsVersionFits(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		ann, bob := s.device("ann"), s.device("bob")
		ann.Pause()
		first := add(t, ann, "cart", core.NoStream, "a")
		second := add(t, ann, "cart", core.AtHead(first.Head), "b")
		unrelated := add(t, ann, "other", core.NoStream, "c")
		add(t, ann, "cart", core.Any, "d")
		require.Equal(t, "cart@1=a? cart@2=b? other@1=c? cart@3=d?", log(t, ann.Store))
		add(t, bob, "cart", core.NoStream, "x")
		flush(t, bob)

		require.Equal(t, replica.Flushed{Accepted: 2, Rejected: 2}, flush(t, ann))
		require.Equal(t, "cart@1=x other@1=c cart@2=d", log(t, ann.Store))
		require.ErrorIs(t, ann.Verdict(t.Context(), second.ID), core.ErrConflict)
		require.NoError(t, ann.Verdict(t.Context(), unrelated.ID))
		parked := conflicts(t, ann)
		require.Len(t, parked, 2)
		require.Equal(t, []string{first.ID, first.ID}, []string{parked[0].Group, parked[1].Group})
		require.Equal(t, "add b", string(parked[1].Note))

		require.NoError(t, ann.Retry(t.Context(), first.ID, second.ID))
		require.Equal(t, replica.Flushed{Accepted: 2}, flush(t, ann))
		require.Equal(t, "cart@1=x other@1=c cart@2=d cart@3=a cart@4=b", log(t, s.store))
		require.NoError(t, ann.Verdict(t.Context(), second.ID))
		require.Empty(t, conflicts(t, ann))
	})
}

func TestAReplicaRefusesAVersionAsExpectation(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		ann := s.device("ann")
		add(t, ann, "cart", core.Any, "a")
		_, err := ann.Append(t.Context(), "cart", events("b"), &core.AppendOptions{Expected: core.AtVersion(1)})
		require.ErrorIs(t, err, core.ErrInvalid)
	})
}

func TestReplaceAndDiscard(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		s.grant("ann", everything, core.Scope{"mine"})
		ann := s.device("ann")
		var counts []int
		go func() {
			for list, err := range ann.WatchConflicts(t.Context()) {
				if err == nil {
					counts = append(counts, len(list))
				}
			}
		}()
		ann.Pause()
		first, second := add(t, ann, "theirs", core.Any, "a"), add(t, ann, "theirs", core.Any, "b")
		synctest.Wait()
		flush(t, ann)
		require.ErrorIs(t, conflicts(t, ann)[0].Reason, core.ErrForbidden)
		require.ErrorIs(t, ann.CheckAllSent(t.Context()), core.ErrUnsent)
		synctest.Wait()

		_, err := ann.Replace(t.Context(), first.ID, []core.Run{{Stream: "mine", Expected: core.Exists, Events: events("c")}}, nil)
		require.ErrorIs(t, err, core.ErrConflict)
		require.Len(t, conflicts(t, ann), 2, "a replacement that fails leaves the conflict")
		_, err = ann.Replace(t.Context(), first.ID, []core.Run{{Stream: "mine", Events: events("c")}}, nil)
		require.NoError(t, err)
		synctest.Wait()
		require.NoError(t, ann.Discard(t.Context(), second.ID))
		require.ErrorIs(t, ann.Discard(t.Context(), second.ID), core.ErrInvalid)

		flush(t, ann)
		synctest.Wait()
		require.Equal(t, "mine@1=c", log(t, s.store))
		require.Equal(t, []int{0, 2, 1, 0}, counts)
		require.NoError(t, ann.CheckAllSent(t.Context()))
	})
}

func TestOneIDOnTwoDevices(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		for i, payload := range []string{"same", "same", "other"} {
			device := s.open(memstore.NewEngine(), &replica.Options{Transport: s.options("ann", "ann").Transport, Paused: true})
			_, err := device.Append(t.Context(), "order", events(payload), &core.AppendOptions{ID: "order-1"})
			require.NoError(t, err)
			flush(t, device)
			require.Equal(t, "order@1=same", log(t, device.Store))
			require.Len(t, conflicts(t, device), i/2, "other content under a used id is parked, not dropped")
		}
	})
}

func TestARestoredServerIsNoticedAfterItHasGrown(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		s.grant("ann", core.Scope{"seen"}, everything)
		ann, bob := s.device("ann"), s.device("bob")
		add(t, ann, "seen", core.Any, "kept")
		flush(t, ann)
		backup := s.engine.Clone()
		whole := add(t, ann, "seen", core.Any, "whole")
		_, err := ann.AppendMany(t.Context(), []core.Run{{Stream: "seen", Events: events("half")}, {Stream: "unseen", Events: events("half")}}, nil)
		require.NoError(t, err)
		flush(t, ann)
		add(t, bob, "seen", core.Any, "bob's")
		flush(t, bob)
		flush(t, ann)
		ann.Pause()
		bob.Pause()

		s.serve(backup)
		add(t, s.store, "seen", core.Any, "1", "2", "3", "4", "5", "6")
		flush(t, ann)
		require.Equal(t, log(t, s.store), log(t, ann.Store))
		parked := conflicts(t, ann)
		require.Len(t, parked, 3)
		for i, want := range []struct {
			payload       string
			own, readOnly bool
		}{{"whole", true, false}, {"half", true, true}, {"bob's", false, true}} {
			require.ErrorIs(t, parked[i].Reason, core.ErrServerLost)
			require.Equal(t, want.payload, string(parked[i].Runs[0].Events[0].Payload))
			require.Equal(t, []bool{want.own, want.readOnly}, []bool{parked[i].Own, parked[i].ReadOnly})
		}
		require.ErrorIs(t, ann.Retry(t.Context(), parked[2].ID), core.ErrInvalid)
		require.NoError(t, ann.Retry(t.Context(), whole.ID))
		require.NoError(t, ann.Verdict(t.Context(), whole.ID))
		require.Contains(t, log(t, s.store), "seen@8=whole")
	})
}

func TestUnsentWorkTravelsAsAChunk(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		add(t, s.store, "cart", core.Any, "first")
		old := s.device("ann")
		old.Pause()
		add(t, old, "cart", core.Any, "a", "b")
		add(t, old, "list", core.Any, "c")
		var unsent bytes.Buffer
		require.NoError(t, old.ExportUnsent(t.Context(), &unsent))

		replacement := s.device("ann")
		report, err := replacement.Import(t.Context(), &unsent, nil)
		require.NoError(t, err)
		require.EqualValues(t, 3, report.Imported)
		require.Equal(t, replica.Flushed{Accepted: 1}, flush(t, replacement))
		require.Equal(t, "cart@1=first cart@2=a cart@3=b list@1=c", log(t, s.store))
	})
}
