package storetest

import (
	"bytes"
	"context"
	"math"
	"strings"
	"time"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

var appendTests = []test{
	{"KeepsEveryField", keepsEveryField},
	{"SharesCountersAcrossReopens", sharesCounters},
	{"ChecksExpectations", checksExpectations},
	{"ChecksRunsAgainstTheRunningHead", checksRunningHead},
	{"RepeatsAnIDOnce", repeatsAnIDOnce},
	{"KeepsLookAlikeIDsApart", keepsLookAlikesApart},
	{"TakesWhatIsAtTheLimits", takesLimits},
	{"RefusesWhatIsPastTheLimits", refusesPastLimits},
	{"SharesNoBytesWithCallers", sharesNoBytes},
	{"WritesNothingOnceCanceled", writesNothingOnceCanceled},
	{"FinishesBeforeClose", finishesBeforeClose},
}

func keepsEveryField(s *subject) {
	when := time.UnixMilli(1_700_000_000_123)
	full := core.NewEvent{Type: "Zażółć\x00", SchemaVersion: math.MaxUint32, Payload: []byte{0, 0xff, '\\'}, Metadata: []byte{0}, Time: when}
	result := need(s.Append(s.ctx, "a", []core.NewEvent{full, {}}, &core.AppendOptions{ID: "first", Author: "ada"}))(s.t)
	s.reopen()
	got := s.all()
	equal(s, "the events", labels(got), "a@1 a@2")
	now := got[0].ReceivedAt
	equal(s, "has a time received", now.IsZero(), false)
	same(s, "$all", got, []core.Event{
		{
			Stream: "a", Version: 1, Position: got[0].Position, Type: full.Type, SchemaVersion: math.MaxUint32,
			Payload: full.Payload, Metadata: full.Metadata, ID: core.EventID{Append: "first"}, Time: when, Author: "ada", ReceivedAt: now,
		},
		{
			Stream: "a", Version: 2, Position: result.Position, SchemaVersion: 1,
			ID: core.EventID{Append: "first", Index: 1}, Time: now, Author: "ada", ReceivedAt: now,
		},
	})
	loaded, head, err := s.Load(s.ctx, "a")
	s.ok(err)
	same(s, "the stream", loaded, got)
	equal(s, "the head", head, result.Head)
}

func sharesCounters(s *subject) {
	id := need(s.State(s.ctx))(s.t).StoreID
	equal(s, "the store's id is its own", id != "" && id != need(s.fresh().State(s.ctx))(s.t).StoreID, true)
	s.add("a", "1")
	need(s.AppendMany(s.ctx, []core.Run{{Stream: "b", Events: events("1")}, {Stream: "a", Events: events("2")}}, nil))(s.t)
	s.reopen()
	need(s.take(chunkFrom("b@2 a@3"), core.ImportOptions{}))(s.t)
	s.reopen()
	last := s.add("b", "3")
	s.holds("a@1 b@1 a@2 b@2 a@3 b@3")
	s.risingPositions(s.all())
	state := need(s.State(s.ctx))(s.t)
	equal(s, "the last position", state.Last, last.Position)
	equal(s, "the store's id", state.StoreID, id)
}

func (s *subject) risingPositions(events []core.Event) {
	s.t.Helper()
	previous := uint64(0)
	for _, event := range events {
		if event.Position <= previous {
			s.t.Fatalf("%s has position %d, after %d", label(event.Stream, event.Version), event.Position, previous)
		}
		previous = event.Position
	}
}

func checksExpectations(s *subject) {
	stale := s.add("a", "1").Head
	head := s.add("a", "2").Head
	foreign := s.add("b", "1", "2").Head
	for _, c := range []struct {
		stream   string
		expected core.Expectation
		holds    bool
	}{
		{"a", core.Any, true}, {"a", core.Exists, true}, {"a", core.AtVersion(2), true}, {"a", core.AtHead(head), true},
		{"a", core.NoStream, false}, {"a", core.AtVersion(1), false}, {"a", core.AtVersion(3), false},
		{"a", core.AtHead(stale), false}, {"a", core.AtHead(foreign), false},
		{"new", core.Any, true}, {"new", core.NoStream, true}, {"new", core.AtHead(core.Head{}), true},
		{"new", core.Exists, false}, {"new", core.AtVersion(1), false},
	} {
		// A run without events is a pure check.
		s.unchangedBy(func() {
			if _, err := s.Append(s.ctx, c.stream, nil, &core.AppendOptions{Expected: c.expected}); c.holds {
				s.ok(err)
			} else {
				equal(s, "the conflict's stream", s.fails(core.ErrConflict, err).Stream, c.stream)
			}
		})
	}
}

func checksRunningHead(s *subject) {
	result := need(s.AppendMany(s.ctx, []core.Run{
		{Stream: "a", Expected: core.NoStream, Events: events("1", "2")},
		{Stream: "b", Expected: core.NoStream},
		{Stream: "a", Expected: core.AtVersion(2), Events: events("3")},
	}, nil))(s.t)
	same(s, "the versions", mapped(result.Heads, func(h core.Head) uint64 { return h.Version }), []uint64{2, 0, 3})
	same(s, "the streams", s.list(nil), []core.StreamInfo{{Stream: "a", Head: result.Head, First: 1}})

	twice := core.Run{Stream: "c", Expected: core.NoStream, Events: events("1", "2")}
	conflict := s.fails(core.ErrConflict, errorOf(s.AppendMany(s.ctx, []core.Run{twice, twice}, nil)))
	equal(s, "the run and the actual version", [2]uint64{uint64(conflict.Run), conflict.Actual}, [2]uint64{1, 2})
	s.holds("a@1 a@2 a@3")
}

func repeatsAnIDOnce(s *subject) {
	options := &core.AppendOptions{ID: "once", Expected: core.NoStream}
	runs := []core.Run{{Stream: "a", Expected: core.NoStream, Events: events("1")}}
	waitFirst, waitSecond := s.StartAppend(runs, &core.AppendOptions{ID: "once"}), s.StartAppend(runs, &core.AppendOptions{ID: "once"})
	repeated := need(waitFirst(s.ctx))(s.t)
	equal(s, "the first is a duplicate", repeated.Duplicate, false)
	repeated.Duplicate = true
	equal(s, "a repeat in the same commit", need(waitSecond(s.ctx))(s.t), repeated)

	s.add("a", "2")
	s.reopen()
	s.unchangedBy(func() {
		equal(s, "a later repeat", need(s.Append(s.ctx, "a", events("1"), options))(s.t), repeated)
		s.fails(core.ErrInvalid, errorOf(s.Append(s.ctx, "a", events("other"), options)))
		s.fails(core.ErrInvalid, errorOf(s.Append(s.ctx, "b", events("1"), options)))
	})
	need(s.Append(s.ctx, "a", events("3"), &core.AppendOptions{ID: "once", Author: "someone else"}))(s.t)
	s.holds("a@1 a@2 a@3")

	s.ok(s.DeleteStream(s.ctx, "a"))
	equal(s, "a repeat after erasure", need(s.Append(s.ctx, "a", events("1"), options))(s.t), repeated)
	s.holds("")
}

func keepsLookAlikesApart(s *subject) {
	// In byte order, which is neither a locale's nor that of UTF-16.
	ids := []string{" a", "%", "A", "_", "a", "a ", "a%", "a.", "a/", "a//", "a/b", "a0", `a\`, "ab", "e\u0301", "\u00e9", "\ufeffa", "\uffff", "😀"}
	for i := range ids {
		id := ids[(i*7)%len(ids)]
		s.add(id, id)
	}
	s.reopen()
	same(s, "the streams", mapped(s.list(nil), streamOf), ids)
	for _, event := range s.all() {
		equal(s, "the stream of an event", event.Stream, string(event.Payload))
		s.yields(s.ReadStream(s.ctx, event.Stream, nil), label(event.Stream, 1))
	}
	same(s, "the streams under a", mapped(s.list(&core.ListOptions{Path: "a"}), streamOf), []string{"a", "a/", "a//", "a/b"})
	s.yields(s.ReadAll(s.ctx, &core.ReadAllOptions{Path: "%"}), "%@1")
}

func streamOf(info core.StreamInfo) string { return info.Stream }

func takesLimits(s *subject) {
	stream := strings.Repeat("s", chunk.MaxStreamID)
	largest := core.NewEvent{
		Type: strings.Repeat("t", chunk.MaxType), Metadata: []byte("metadata"),
		Payload: bytes.Repeat([]byte("0123456789abcdef"), chunk.MaxContent/16)[len("metadata"):],
	}
	s.add(stream, "before")
	name := strings.Repeat("n", chunk.MaxLabel)
	need(s.Append(s.ctx, stream, []core.NewEvent{largest}, &core.AppendOptions{ID: name, Author: name}))(s.t)
	s.add(stream, "after")
	s.reopen()
	loaded := need(collect(s.ReadStream(s.ctx, stream, nil)))(s.t)
	equal(s, "the number of events", len(loaded), 3)
	for _, got := range []core.Event{loaded[1], s.all()[1]} {
		equal(s, "the largest event is whole", got.Type == largest.Type && bytes.Equal(got.Payload, largest.Payload), true)
	}
	equal(s, "the number exported", len(s.parse(s.export(nil))), 3)
}

func refusesPastLimits(s *subject) {
	content := make([]byte, chunk.MaxContent)
	s.add("a", "1")
	for _, c := range []struct {
		run  core.Run
		code core.Code
	}{
		{core.Run{Stream: ""}, core.ErrInvalid},
		{core.Run{Stream: "a\nb"}, core.ErrInvalid},
		{core.Run{Stream: "a\x00"}, core.ErrInvalid},
		{core.Run{Stream: "\xff"}, core.ErrInvalid},
		{core.Run{Stream: strings.Repeat("s", chunk.MaxStreamID+1)}, core.ErrTooLarge},
		{core.Run{Stream: "a", Events: []core.NewEvent{{Type: strings.Repeat("t", chunk.MaxType+1)}}}, core.ErrTooLarge},
		{core.Run{Stream: "a", Events: []core.NewEvent{{Payload: content, Metadata: []byte{1}}}}, core.ErrTooLarge},
		{core.Run{Stream: "a", Events: []core.NewEvent{{Payload: content}, {Payload: content}}}, core.ErrTooLarge},
	} {
		s.unchangedBy(func() {
			s.fails(c.code, errorOf(s.AppendMany(s.ctx, []core.Run{{Stream: "b", Events: events("1")}, c.run}, nil)))
		})
	}
	s.fails(core.ErrInvalid, errorOf(s.AppendMany(s.ctx, nil, nil)))
}

func sharesNoBytes(s *subject) {
	appended := events("kept")
	need(s.Append(s.ctx, "a", appended, nil))(s.t)
	clear(appended[0].Payload)
	imported := chunkOf(block{stream: "a", version: 2, payload: "kept"})
	need(s.take(imported, core.ImportOptions{}))(s.t)
	clear(imported)
	for range 2 {
		for _, event := range append(s.all(), need(collect(s.ReadStream(s.ctx, "a", nil)))(s.t)...) {
			equal(s, "the payload", string(event.Payload), "kept")
			clear(event.Payload[:cap(event.Payload)])
		}
	}
}

func writesNothingOnceCanceled(s *subject) {
	canceled, cancel := context.WithCancel(s.ctx)
	cancel()
	s.unchangedBy(func() {
		s.fails(core.ErrCanceled, errorOf(s.Append(canceled, "a", events("1"), nil)))
		s.fails(core.ErrCanceled, errorOf(s.Import(canceled, bytes.NewReader(chunkFrom("a@1")), nil)))
		s.fails(core.ErrCanceled, errorOf(collect(s.ReadAll(canceled, nil))))
	})
}

func finishesBeforeClose(s *subject) {
	wait := s.StartAppend([]core.Run{{Stream: "a", Events: events("1")}}, nil)
	s.ok(s.Close())
	need(wait(s.ctx))(s.t)
	s.fails(core.ErrClosed, errorOf(s.Append(s.ctx, "a", events("2"), nil)))
	s.fails(core.ErrClosed, errorOf(collect(s.ReadAll(s.ctx, nil))))
	s.fails(core.ErrClosed, s.Purge(s.ctx))
	s.reopen()
	s.holds("a@1")
}
