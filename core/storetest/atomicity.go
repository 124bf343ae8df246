package storetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"testing/iotest"
	"time"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

var atomicityTests = []test{
	{"ConflictInMidBatch", conflictInMidBatch},
	{"VersionOverflow", versionOverflow},
	{"PositionOverflow", positionOverflow},
	{"EncodingFailure", encodingFailure},
	{"ImportThatFailsLate", importThatFailsLate},
	{"OneFailureInASharedCommit", failureInSharedCommit},
	{"BackendRefusesANonSequentialRun", refusesNonSequentialRun},
}

func conflictInMidBatch(s *subject) {
	s.fill(20, 20)
	s.add("b", "1", "2")
	s.unchangedBy(func() {
		conflict := s.fails(core.ErrConflict, errorOf(s.AppendMany(s.ctx, []core.Run{
			{Stream: "a", Events: events(slices.Repeat([]string{"many"}, 1000)...)},
			{Stream: "b", Expected: core.AtVersion(1), Events: events("2")},
			{Stream: "c", Events: events("1")},
		}, &core.AppendOptions{ID: "refused"})))
		equal(s, "the conflict", conflict, core.Error{Code: core.ErrConflict, Message: conflict.Message, Stream: "b", Run: 1, Expected: 1, Actual: 2})
	})
	// Nothing of it lingers in memory either, and its id is still free.
	result := need(s.Append(s.ctx, "a", events("1"), &core.AppendOptions{ID: "refused"}))(s.t)
	equal(s, "the version", result.Head.Version, 1)
}

func versionOverflow(s *subject) {
	need(s.take(chunkOf(block{stream: "old", mark: chunk.Mark{Through: chunk.MaxNumber - 1}}), core.ImportOptions{}))(s.t)
	s.unchangedBy(func() {
		runs := []core.Run{{Stream: "a", Events: events("1")}, {Stream: "old", Events: events("last", "one too many")}}
		s.fails(core.ErrTooLarge, errorOf(s.AppendMany(s.ctx, runs, nil)))
	})
	s.add("old", "last")
	s.reopen()
	s.yields(s.ReadStream(s.ctx, "old", nil), label("old", chunk.MaxNumber))
}

func positionOverflow(s *subject) {
	s.add("a", "1")
	s.ok(s.backend.Update(s.ctx, func(core.Snapshot) (*core.Commit, error) {
		return &core.Commit{Last: chunk.MaxNumber - 2}, nil
	}))
	s.add("a", "2")
	s.unchangedBy(func() {
		runs := []core.Run{{Stream: "a", Events: events("3")}, {Stream: "b", Events: events("1")}}
		s.fails(core.ErrTooLarge, errorOf(s.AppendMany(s.ctx, runs, nil)))
		s.fails(core.ErrTooLarge, errorOf(s.take(chunkFrom("a@3 b@1"), core.ImportOptions{})))
	})
	equal(s, "the last position", s.add("b", "1").Position, chunk.MaxNumber)
	s.reopen()
	s.holds("a@1 a@2 b@1")
}

func encodingFailure(s *subject) {
	s.add("a", "1")
	for _, bad := range []core.NewEvent{{Type: "not UTF-8: \xff"}, {Time: time.Unix(-1, 0)}, {Time: time.Unix(0, 0)}} {
		s.unchangedBy(func() {
			runs := []core.Run{{Stream: "a", Events: events("2")}, {Stream: "b", Events: append(events("1"), bad)}}
			equal(s, "the run", s.fails(core.ErrInvalid, errorOf(s.AppendMany(s.ctx, runs, nil))).Run, 1)
		})
	}
}

func importThatFailsLate(s *subject) {
	source := s.fresh()
	source.fill(100, 60)
	good := source.parse(source.export(nil))
	whole := chunkOf(good...)
	endingIn := func(labels string) io.Reader {
		return bytes.NewReader(chunkOf(slices.Concat(good, blocksOf(labels))...))
	}
	s.add("a", "1")
	for _, c := range []struct {
		in   io.Reader
		code core.Code
	}{
		{endingIn("a@1"), core.ErrAborted},
		{endingIn("!a@2"), core.ErrAborted},
		{endingIn("\x01@1"), core.ErrInvalid},
		{bytes.NewReader(whole[:len(whole)-1]), core.ErrTruncated},
		{bytes.NewReader(append(slices.Clip(whole), 0)), core.ErrMalformed},
		{io.MultiReader(bytes.NewReader(whole[:len(whole)-50]), iotest.ErrReader(errors.New("unplugged"))), core.ErrUnavailable},
	} {
		s.unchangedBy(func() {
			report, err := s.Import(s.ctx, c.in, nil)
			s.fails(c.code, err)
			equal(s, "the number reported as imported", report.Imported, 0)
		})
	}
}

func failureInSharedCommit(s *subject) {
	start := func(runs ...core.Run) func(context.Context) (core.AppendResult, error) {
		return s.StartAppend(runs, nil)
	}
	first := start(core.Run{Stream: "a", Expected: core.NoStream, Events: events("1")})
	loser := start(core.Run{Stream: "b", Events: events("lost")}, core.Run{Stream: "a", Expected: core.NoStream, Events: events("lost")})
	last := start(core.Run{Stream: "b", Expected: core.NoStream, Events: events("1")}, core.Run{Stream: "a", Events: events("2")})
	need(last(s.ctx))(s.t)
	s.fails(core.ErrConflict, errorOf(loser(s.ctx)))
	need(first(s.ctx))(s.t)
	s.holds("a@1 b@1 a@2")
	equal(s, "the loser's events are stored", s.stores("lost"), false)
}

func refusesNonSequentialRun(s *subject) {
	last := s.add("a", "1").Position
	for _, c := range []struct {
		versions, steps []uint64
		head            uint64
	}{
		{[]uint64{3}, []uint64{1}, 3},
		{[]uint64{1}, []uint64{1}, 1},
		{[]uint64{2, 4}, []uint64{1, 2}, 4},
		{[]uint64{2, 3, 2, 3}, []uint64{1, 2, 3, 4}, 3},
		{[]uint64{2}, []uint64{1}, 3},
		{[]uint64{2}, []uint64{0}, 2},
		{[]uint64{2, 3}, []uint64{2, 1}, 3},
	} {
		commit := &core.Commit{Last: last + slices.Max(c.steps)}
		commit.Streams = []core.StreamState{{ID: "a", Head: core.Head{Version: c.head}, Position: commit.Last}}
		for i, version := range c.versions {
			body := chunk.Body{Version: version, SchemaVersion: 1}
			commit.Rows = append(commit.Rows, core.Row{Stream: "a", Position: last + c.steps[i], Version: version, Body: body.Encode(nil)})
		}
		s.unchangedBy(func() {
			s.fails(core.ErrInvalid, s.backend.Update(s.ctx, func(core.Snapshot) (*core.Commit, error) { return commit, nil }))
		})
	}
	s.holds("a@1")
}
