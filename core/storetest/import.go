package storetest

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/ferrylog/ferrylog/chunk/testdata/vectors"
	"github.com/ferrylog/ferrylog/core"
)

var importTests = []test{
	{"Vectors", importsVectors},
	{"AbortNamesItsCause", abortNamesItsCause},
	{"HaltsOnlyTheAffectedStreams", haltsAffectedStreams},
	{"RoutesRawIDs", routesRawIDs},
	{"TwoOriginsForOneTargetConflict", twoOriginsConflict},
	{"SkipsWhatIsPresentAndEqual", skipsPresent},
	{"ResumesAfterACut", resumesAfterACut},
	{"StampsTheAuthor", stampsTheAuthor},
}

var perStream = core.ImportOptions{Atomicity: core.PerStream}

type vector struct {
	File       string
	WholeChunk struct {
		Result string
		Heads  map[string]uint64
	}
	PerStream struct {
		Error   string
		Streams map[string][2]any
	}
}

func importsVectors(s *subject) {
	var index []vector
	s.ok(json.Unmarshal(need(vectors.Files.ReadFile("index.json"))(s.t), &index))
	equal(s, "there are vectors", len(index) > 0, true)
	for _, v := range index {
		data := need(vectors.Files.ReadFile(v.File))(s.t)
		s.each(v.File+"/wholeChunk", func(s *subject) {
			report, err := s.take(data, core.ImportOptions{})
			equal(s, "the result", resultOf(err, "ok"), v.WholeChunk.Result)
			equal(s, "the heads", s.heads(), v.WholeChunk.Heads)
			equal(s, "sealed", report.Sealed, false)
		})
		s.each(v.File+"/perStream", func(s *subject) {
			report, err := s.take(data, perStream)
			equal(s, "the error", resultOf(err, ""), v.PerStream.Error)
			got, heads := map[string][2]any{}, map[string]uint64{}
			for _, stream := range report.Streams {
				var outcome any
				if v.PerStream.Streams[stream.Stream][0] != nil {
					outcome = string(stream.Outcome)
				}
				got[stream.Stream] = [2]any{outcome, float64(stream.Version)}
				if stream.Version > 0 {
					heads[stream.Stream] = stream.Version
				}
			}
			equal(s, "the report", got, v.PerStream.Streams)
			equal(s, "the heads", s.heads(), heads)
		})
	}
}

func resultOf(err error, success string) string {
	if err == nil {
		return success
	}
	details := core.AsError(err)
	return strings.TrimSuffix(string(details.Code)+":"+string(details.Reason), ":")
}

func (s *subject) heads() map[string]uint64 {
	heads := map[string]uint64{}
	for _, info := range s.list(nil) {
		heads[info.Stream] = info.Head.Version
	}
	return heads
}

func abortNamesItsCause(s *subject) {
	s.add("b", "1")
	for labels, want := range map[string]core.Error{
		"a@1 b@3":  {Reason: core.ImportMismatch, Expected: 2, Actual: 3},
		"a@1 b@1":  {Reason: core.ImportMismatch, Expected: 2, Actual: 1},
		"a@1 !b@2": {Reason: core.ImportCorrupt},
	} {
		got := s.fails(core.ErrAborted, errorOf(s.take(chunkFrom(labels), core.ImportOptions{})))
		want.Code, want.Message, want.Stream = got.Code, got.Message, "b"
		equal(s, "the error for "+labels, got, want)
	}
	s.holds("b@1")
}

func haltsAffectedStreams(s *subject) {
	// The large blocks put the later sections into another commit than the halt.
	large := []block{{stream: "ok", version: 2, payload: strings.Repeat("x", 2<<20)}}
	blocks := slices.Concat(blocksOf("bad@1 gap@1 ok@1 !bad@2 gap@3"), large, blocksOf("bad@2 bad@3 gap@2 ok@3"))
	report := need(s.take(chunkOf(blocks...), perStream))(s.t)
	equal(s, "the report", report, core.ImportReport{Sealed: true, Imported: 5, Streams: []core.StreamReport{
		{Stream: "bad", Outcome: core.ImportCorrupt, Version: 1},
		{Stream: "gap", Outcome: core.ImportMismatch, Version: 1, Got: 3},
		{Stream: "ok", Outcome: core.ImportComplete, Version: 3},
	}})
	equal(s, "complete", report.Complete(), false)
	s.holds("bad@1 gap@1 ok@1 ok@2 ok@3")
}

func routesRawIDs(s *subject) {
	data := chunkFrom("a@1 \xff\x00@1 a@2")
	s.fails(core.ErrInvalid, errorOf(s.take(data, core.ImportOptions{})))
	s.fails(core.ErrInvalid, errorOf(s.take(data, core.ImportOptions{Route: func([]byte) (string, error) { return "", nil }})))
	refusal := errors.New("no route")
	_, err := s.take(data, core.ImportOptions{Route: func([]byte) (string, error) { return "", refusal }})
	equal(s, "the route's error is kept", errors.Is(err, refusal), true)
	s.holds("")

	var asked []string
	need(s.take(data, core.ImportOptions{Route: func(origin []byte) (string, error) {
		asked = append(asked, string(origin))
		return "in/" + hex.EncodeToString(origin), nil
	}}))(s.t)
	same(s, "the origins", asked, []string{"a", "\xff\x00"})
	need(s.take(data, core.ImportOptions{RouteMany: func(origins [][]byte) ([]string, error) {
		return mapped(origins, hex.EncodeToString), nil
	}}))(s.t)
	s.holds("in/61@1 in/ff00@1 in/61@2 61@1 ff00@1 61@2")
}

func twoOriginsConflict(s *subject) {
	merge := func([]byte) (string, error) { return "one", nil }
	for name, labels := range map[string]string{"Repeated": "a@1 a@2 b@1 b@2", "LinedUp": "a@1 a@2 b@3 b@4"} {
		s.each(name, func(s *subject) {
			s.unchangedBy(func() {
				conflict := s.fails(core.ErrConflict, errorOf(s.take(chunkFrom(labels), core.ImportOptions{Route: merge})))
				equal(s, "the conflict's stream", conflict.Stream, "one")
			})
			report := need(s.take(chunkFrom(labels), core.ImportOptions{Route: merge, Atomicity: core.PerStream}))(s.t)
			equal(s, "complete", report.Complete(), false)
			s.holds("one@1 one@2")
		})
	}
}

func skipsPresent(s *subject) {
	skip := core.ImportOptions{SkipPresent: true}
	// An appended event has an id and a time, which the comparison leaves out.
	s.add("a", "a@1", "a@2")
	report := need(s.take(chunkFrom("a@1 a@2 b@1 a@3 a@3"), skip))(s.t)
	equal(s, "imported and skipped", [2]uint64{report.Imported, report.Skipped}, [2]uint64{2, 3})
	s.unchangedBy(func() {
		need(s.take(chunkFrom("a@2 a@3 b@1"), skip))(s.t)
		for _, differing := range [][]block{
			{{stream: "a", version: 2, payload: "other"}},
			{{stream: "c", version: 1, payload: "one"}, {stream: "c", version: 1, payload: "other"}},
		} {
			equal(s, "the reason", s.fails(core.ErrAborted, errorOf(s.take(chunkOf(differing...), skip))).Reason, core.ImportMismatch)
		}
	})
	s.holds("a@1 a@2 b@1 a@3")
}

func resumesAfterACut(s *subject) {
	source := s.fresh()
	source.fill(50, 40)
	data := source.export(nil)
	cut, err := s.take(data[:len(data)*2/3], perStream)
	s.fails(core.ErrTruncated, err)
	landed := s.all()
	equal(s, "the number that landed", int(cut.Imported), len(landed))
	equal(s, "whole blocks landed", len(landed) > 50*40/2, true)

	var progress []core.Progress
	resumed := need(s.take(data, core.ImportOptions{
		Atomicity: core.PerStream, SkipPresent: true, OnProgress: func(p core.Progress) { progress = append(progress, p) },
	}))(s.t)
	equal(s, "the number skipped", resumed.Skipped, cut.Imported)
	equal(s, "the last progress", progress[len(progress)-1], core.Progress{Events: 50 * 40, Bytes: int64(len(data))})
	same(s, "the events", withoutPositions(s.all()), withoutPositions(source.all()))
}

func stampsTheAuthor(s *subject) {
	source := s.fresh()
	head := need(source.Append(s.ctx, "a", events("1"), &core.AppendOptions{Author: "claimed"}))(s.t).Head
	need(s.take(source.export(nil), core.ImportOptions{Author: "importer"}))(s.t)
	equal(s, "the author", s.all()[0].Author, "importer")
	equal(s, "the head", need(s.Head(s.ctx, "a"))(s.t), head)
}
