package storetest

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/ferrylog/ferrylog/core"
)

var readTests = []test{
	{"AStreamInBothDirections", readsAStream},
	{"AllWithBoundsAndFilters", readsAll},
	{"ManyPages", readsManyPages},
	{"RawAndLong", readsRawAndLong},
	{"EndsThoughWritersGoOn", readEnds},
	{"ListsByPath", listsByPath},
	{"ListsManyStreamsLazilyAtOneMoment", listsManyStreams},
}

func readsAStream(s *subject) {
	need(s.take(chunkFrom("a@1 b@1 a@2 a/x@1 a@3 a@4"), core.ImportOptions{}))(s.t)
	for options, want := range map[core.ReadOptions]string{
		{}:                                  "a@1 a@2 a@3 a@4",
		{From: 3}:                           "a@3 a@4",
		{From: 5}:                           "",
		{From: 2, Limit: 2}:                 "a@2 a@3",
		{Backward: true}:                    "a@4 a@3 a@2 a@1",
		{Backward: true, From: 9, Limit: 1}: "a@4",
		{Backward: true, From: 2}:           "a@2 a@1",
	} {
		s.yields(s.ReadStream(s.ctx, "a", &options), want)
	}
	s.yields(s.ReadStream(s.ctx, "missing", nil), "")
	equal(s, "a missing stream's head", need(s.Head(s.ctx, "missing"))(s.t), core.Head{})
	s.fails(core.ErrInvalid, errorOf(collect(s.ReadStream(s.ctx, "", nil))))
	s.fails(core.ErrInvalid, errorOf(collect(s.ReadStream(s.ctx, "a", &core.ReadOptions{Limit: -1}))))
}

func readsAll(s *subject) {
	s.holds("")
	s.add("team/a", "1")
	second := s.add("team/ab", "1").Position
	need(s.Append(s.ctx, "team/a/x", []core.NewEvent{{Type: "Odd"}}, nil))(s.t)
	fourth := s.add("team/a", "2").Position
	for _, c := range []struct {
		options core.ReadAllOptions
		want    string
	}{
		{core.ReadAllOptions{After: second}, "team/a/x@1 team/a@2"},
		{core.ReadAllOptions{After: fourth}, ""},
		{core.ReadAllOptions{Before: second}, "team/a@1"},
		{core.ReadAllOptions{Backward: true, Before: fourth, Limit: 2}, "team/a/x@1 team/ab@1"},
		{core.ReadAllOptions{Path: "team/a"}, "team/a@1 team/a/x@1 team/a@2"},
		{core.ReadAllOptions{Path: "tea"}, ""},
		{core.ReadAllOptions{Stream: "team/a", Backward: true}, "team/a@2 team/a@1"},
		{core.ReadAllOptions{Types: []string{"Odd"}, Limit: 1}, "team/a/x@1"},
		{core.ReadAllOptions{Path: "team", Within: core.Scope{"team/a/x", "team/ab", "other"}}, "team/ab@1 team/a/x@1"},
		{core.ReadAllOptions{Within: core.Scope{}}, ""},
	} {
		s.yields(s.ReadAll(s.ctx, &c.options), c.want)
	}
	s.fails(core.ErrInvalid, errorOf(collect(s.ReadAll(s.ctx, &core.ReadAllOptions{Path: "team/"}))))
}

func readsManyPages(s *subject) {
	const streams, versions = 7, 1200
	s.fill(streams, versions)
	s.reopen()
	all := s.all()
	equal(s, "the number of events", len(all), streams*versions)
	for i, event := range all {
		want := label(fmt.Sprint("bulk/", i%streams), uint64(i/streams+1))
		equal(s, "an event", [2]string{label(event.Stream, event.Version), string(event.Payload)}, [2]string{want, fmt.Sprintf("%-200s", want)})
	}
	one := slices.DeleteFunc(slices.Clone(all), func(e core.Event) bool { return e.Stream != "bulk/3" })
	for _, backward := range []bool{false, true} {
		same(s, "$all", need(collect(s.ReadAll(s.ctx, &core.ReadAllOptions{Backward: backward})))(s.t), all)
		same(s, "a path", need(collect(s.ReadAll(s.ctx, &core.ReadAllOptions{Path: "bulk/3", Backward: backward})))(s.t), one)
		same(s, "a stream", need(collect(s.ReadStream(s.ctx, "bulk/3", &core.ReadOptions{Backward: backward})))(s.t), one)
		slices.Reverse(all)
		slices.Reverse(one)
	}
}

// readsRawAndLong reads enough for the memory of early pages' rows to be used again.
func readsRawAndLong(s *subject) {
	const count, size = 1500, 4000
	payloadOf := func(version uint64) string { return fmt.Sprintf("%-*d", size, version) }
	events := make([]core.NewEvent, count)
	for i := range events {
		events[i] = core.NewEvent{Type: "Long", Payload: []byte(payloadOf(uint64(i + 1)))}
	}
	need(s.Append(s.ctx, "long", events, nil))(s.t)
	kept := s.all()
	equal(s, "the number of events", len(kept), count)
	loaded, head, err := s.LoadRaw(s.ctx, "long")
	equal(s, "the loaded head's version", need(head.Version, err)(s.t), count)
	for _, read := range []iter.Seq2[*core.RawEvent, error]{s.ReadAllRaw(s.ctx, nil), s.ReadStreamRaw(s.ctx, "long", nil), loaded} {
		var version uint64
		for raw, err := range read {
			event := kept[version]
			version++
			equal(s, "a raw event", fmt.Sprint(string(need(raw, err)(s.t).Stream), raw.Version, raw.Position, string(raw.Type), string(raw.AppendID), raw.Index),
				fmt.Sprint(event.Stream, version, event.Position, event.Type, event.ID.Append, event.ID.Index))
			equal(s, "the payloads", [2]string{string(raw.Payload), string(event.Payload)}, [2]string{payloadOf(version), payloadOf(version)})
		}
		equal(s, "the number of raw events", version, count)
	}
}

func readEnds(s *subject) {
	s.fill(1, 2000)
	for _, read := range []iter.Seq2[core.Event, error]{s.ReadAll(s.ctx, nil), s.ReadStream(s.ctx, "bulk/0", nil)} {
		want, count := need(s.Head(s.ctx, "bulk/0"))(s.t).Version, uint64(0)
		for _, err := range read {
			s.ok(err)
			// This would hang if a read held anything while its caller ran.
			if count++; count%200 == 1 {
				s.add("bulk/0", "later")
			}
		}
		equal(s, "the number of events", count, want)
	}
}

func listsByPath(s *subject) {
	need(s.take(chunkFrom("team/b@1 team/a/2@1 team/ab@1 team/a@1 team/a/1@1 team/a/1@2 team/a.@1"), core.ImportOptions{}))(s.t)
	for _, c := range []struct {
		options core.ListOptions
		want    []string
	}{
		{core.ListOptions{Path: "team/a"}, []string{"team/a@1", "team/a/1@2", "team/a/2@1"}},
		{core.ListOptions{After: "team/a", Limit: 2}, []string{"team/a.@1", "team/a/1@2"}},
		{core.ListOptions{Path: "team/a", After: "team/a/1"}, []string{"team/a/2@1"}},
		{core.ListOptions{Within: core.Scope{"team/b", "team/a/2"}}, []string{"team/a/2@1", "team/b@1"}},
		{core.ListOptions{Within: core.Scope{}}, nil},
	} {
		same(s, "the list", mapped(s.list(&c.options), func(info core.StreamInfo) string { return label(info.Stream, info.Head.Version) }), c.want)
	}
}

func listsManyStreams(s *subject) {
	count := cmp.Or(s.fixture.ManyStreams, 10_000)
	id := func(n int) string { return fmt.Sprintf("s/%07d", n) }
	blocks := make([]block, count)
	for n := range blocks {
		blocks[n] = block{stream: id(n), version: 1}
	}
	need(s.take(chunkOf(blocks...), core.ImportOptions{}))(s.t)
	lastHead := need(s.Head(s.ctx, id(count-1)))(s.t)

	s.ok(s.Close())
	counter := &scanCounter{Backend: need(s.fixture.Open())(s.t)}
	s.Store = core.New(counter, nil)
	writer, n := s.peer(), 0
	for info, err := range s.ListStreams(s.ctx, nil) {
		if err != nil || info.Stream != id(n) || info.Head != lastHead {
			s.t.Fatalf("stream %d is %+v (%v), want %s at %v", n, info, err, id(n), lastHead)
		}
		if n == 0 && counter.scanned > count/10 {
			s.t.Fatalf("%d streams were read before the first was given", counter.scanned)
		}
		if n%(count/4) == 0 {
			writer.add(id(count-1), "later")
			writer.add(id(count-2)+"/new", "later")
		}
		n++
	}
	equal(s, "the number of streams", n, count)
}

// scanCounter counts the streams that views scan. Only one goroutine may scan.
type scanCounter struct {
	core.Backend
	scanned int
}

type countedSnapshot struct {
	core.Snapshot
	scanned *int
}

func (c *scanCounter) View(ctx context.Context, read func(core.Snapshot) error) error {
	return c.Backend.View(ctx, func(snapshot core.Snapshot) error { return read(countedSnapshot{snapshot, &c.scanned}) })
}

func (c countedSnapshot) ScanStreams(ids core.Range, limit int) ([]core.StreamState, error) {
	states, err := c.Snapshot.ScanStreams(ids, limit)
	*c.scanned += len(states)
	return states, err
}
