package storetest

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/ferrylog/ferrylog/core"
)

var exportTests = []test{
	{"RoundTrip", roundTrip},
	{"PicksStreamsAndPaths", exportPicks},
	{"ShowsOneMoment", exportShowsOneMoment},
	{"IsInterruptedByAnErasure", exportInterrupted},
	{"ReportsAFailedWrite", exportFailedWrite},
}

func withoutPositions(events []core.Event) []core.Event {
	return mapped(events, func(e core.Event) core.Event { e.Position = 0; return e })
}

func roundTrip(s *subject) {
	s.add("first", "1")
	s.fill(300, 12)
	rich := []core.NewEvent{{Type: "Rich", SchemaVersion: 7, Metadata: []byte("{}")}, {}}
	need(s.AppendMany(s.ctx, []core.Run{{Stream: "bulk/7", Events: rich}, {Stream: "注文/1", Events: rich}}, &core.AppendOptions{Author: "ada"}))(s.t)
	exported := s.export(nil)
	s.reopen()
	equal(s, "a reopened store exports the same bytes", bytes.Equal(s.export(nil), exported), true)

	for _, atomicity := range []core.Atomicity{core.WholeChunk, core.PerStream} {
		target := s.fresh()
		report := need(target.take(exported, core.ImportOptions{Atomicity: atomicity}))(s.t)
		equal(s, "the report is complete and sealed", report.Complete() && report.Sealed, true)
		equal(s, "the number imported", int(report.Imported), len(s.all()))
		target.reopen()
		same(s, "the events", withoutPositions(target.all()), withoutPositions(s.all()))
		same(s, "the heads", target.list(nil), s.list(nil))
		equal(s, "the copy exports the same bytes", bytes.Equal(target.export(nil), exported), true)
	}
	target := s.fresh()
	need(target.take(s.export(&core.ExportOptions{ByStream: true}), core.ImportOptions{}))(s.t)
	same(s, "the heads, stream by stream", target.list(nil), s.list(nil))
}

func exportPicks(s *subject) {
	const everything = "b@1 a/x@1 ab@1 a@1 b@2 a/x@2 b@3"
	need(s.take(chunkFrom(everything), core.ImportOptions{}))(s.t)
	equal(s, "plain events gain nothing", bytes.Equal(s.export(nil), chunkFrom(everything)), true)
	for _, c := range []struct {
		options core.ExportOptions
		want    string
	}{
		{core.ExportOptions{ByStream: true}, "a@1 a/x@1 a/x@2 ab@1 b@1 b@2 b@3"},
		{core.ExportOptions{Path: "a"}, "a/x@1 a@1 a/x@2"},
		{core.ExportOptions{Streams: []string{"b", "missing", "a", "b"}}, "b@1 b@2 b@3 a@1"},
		{core.ExportOptions{Streams: []string{"b"}, From: 2}, "b@2 b@3"},
		{core.ExportOptions{Streams: []string{"b"}, From: 4}, ""},
		{core.ExportOptions{Streams: []string{"b", "ab"}, Within: core.Scope{"ab"}}, "ab@1"},
		{core.ExportOptions{Within: core.Scope{}}, ""},
	} {
		same(s, "the blocks", s.parse(s.export(&c.options)), blocksOf(c.want))
	}
	s.fails(core.ErrInvalid, s.Export(s.ctx, io.Discard, &core.ExportOptions{From: 2}))
}

// exportAround calls action once, when the export has written its first bytes.
func (s *subject) exportAround(options *core.ExportOptions, action func()) ([]byte, error) {
	var out bytes.Buffer
	err := s.Export(s.ctx, writerFunc(func(data []byte) (int, error) {
		if out.Len() == 0 {
			action()
		}
		return out.Write(data)
	}), options)
	return out.Bytes(), err
}

func exportShowsOneMoment(s *subject) {
	s.fill(10, 1000)
	writer := s.peer()
	for _, options := range []*core.ExportOptions{nil, {ByStream: true}, {Streams: []string{"bulk/0", "bulk/9", "later"}}} {
		before := s.export(options)
		during := need(s.exportAround(options, func() {
			writer.add("bulk/9", slices.Repeat([]string{"later"}, 300)...)
			writer.add("later", "later")
		}))(s.t)
		equal(s, "the export is of its first moment", bytes.Equal(during, before), true)
	}
}

func exportInterrupted(s *subject) {
	s.fill(10, 2000)
	partial, err := s.exportAround(nil, func() { s.ok(s.DeleteStream(s.ctx, "bulk/9")) })
	s.fails(core.ErrInterrupted, err)
	s.fails(core.ErrTruncated, errorOf(s.fresh().take(partial, core.ImportOptions{})))
}

func exportFailedWrite(s *subject) {
	s.add("a", "1")
	full := errors.New("the output is full")
	err := s.Export(s.ctx, writerFunc(func([]byte) (int, error) { return 0, full }), nil)
	equal(s, "the writer's error is kept", errors.Is(err, full), true)
}
