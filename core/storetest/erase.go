package storetest

import (
	"bytes"
	"fmt"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

var eraseTests = []test{
	{"TruncationKeepsTheHead", truncationKeepsTheHead},
	{"DeletionIsFinal", deletionIsFinal},
	{"LeavesNoBytes", leavesNoBytes},
	{"MarksTravelInChunks", marksTravel},
	{"MarksEraseOnlyOnRequest", marksEraseOnRequest},
	{"NoImportBringsEventsBack", noImportBringsBack},
	{"CanBeListedAndAppliedAgain", erasuresApplyAgain},
	{"InterruptsLazyReads", interruptsReads},
	{"PurgesDerivedRecords", purgesDerivedRecords},
}

func truncationKeepsTheHead(s *subject) {
	s.add("b", "1")
	before := s.add("a", "1", "2", "3")
	s.ok(s.TruncateStream(s.ctx, "a", 3))
	s.reopen()
	s.holds("b@1 a@3")
	s.yields(s.ReadStream(s.ctx, "a", &core.ReadOptions{From: 1}), "a@3")
	s.yields(s.ReadStream(s.ctx, "a", &core.ReadOptions{Backward: true}), "a@3")
	equal(s, "the stream", need(s.Stream(s.ctx, "a"))(s.t), core.StreamInfo{Stream: "a", Head: before.Head, First: 3})
	equal(s, "the erasure has a position", need(s.State(s.ctx))(s.t).LastErasure > before.Position, true)
	s.unchangedBy(func() {
		s.ok(s.TruncateStream(s.ctx, "a", 2))
		s.ok(s.TruncateStream(s.ctx, "missing", 5))
		s.fails(core.ErrInvalid, s.TruncateStream(s.ctx, "a", 0))
	})
	s.ok(s.TruncateStream(s.ctx, "a", 99))
	need(s.Append(s.ctx, "a", events("4"), &core.AppendOptions{Expected: core.AtHead(before.Head)}))(s.t)
	s.holds("b@1 a@4")
}

func deletionIsFinal(s *subject) {
	need(s.take(chunkFrom("a@1 a/x@1 a@2"), core.ImportOptions{}))(s.t)
	s.ok(s.Erase(s.ctx, core.Erasure{Stream: "a", Deleted: true}, core.Erasure{Stream: "unborn", Deleted: true}))
	s.reopen()
	s.holds("a/x@1")
	same(s, "the streams", mapped(s.list(nil), streamOf), []string{"a/x"})
	for _, stream := range []string{"a", "unborn"} {
		s.yields(s.ReadStream(s.ctx, stream, nil), "")
		equal(s, "deleted", need(s.Stream(s.ctx, stream))(s.t).Deleted, true)
		s.unchangedBy(func() {
			s.ok(s.DeleteStream(s.ctx, stream))
			s.fails(core.ErrDeleted, errorOf(s.Append(s.ctx, stream, events("again"), nil)))
		})
	}
}

func leavesNoBytes(s *subject) {
	// The secrets lie in old and new storage, next to other streams' events, and in every field.
	const rounds = 40
	for round := range rounds {
		secret := fmt.Append(nil, "secret ", round)
		if round%10 == 5 {
			secret = bytes.Repeat(secret, 10_000)
		}
		event := []core.NewEvent{{Type: "secret type", Payload: secret, Metadata: []byte("secret metadata")}}
		need(s.AppendMany(s.ctx, []core.Run{
			{Stream: "deleted", Events: event}, {Stream: "kept", Events: events("public")}, {Stream: "truncated", Events: event},
		}, &core.AppendOptions{ID: fmt.Sprint("append ", round)}))(s.t)
		if round == rounds/2 {
			s.fill(30, 30)
		}
	}
	s.add("truncated", "survivor")
	equal(s, "the dump shows the secrets at first", s.stores("secret"), true)
	s.ok(s.DeleteStream(s.ctx, "deleted"))
	s.ok(s.TruncateStream(s.ctx, "truncated", rounds+1))
	s.ok(s.Purge(s.ctx))
	equal(s, "a secret is still stored", s.stores("secret"), false)
	equal(s, "a secret is exported", bytes.Contains(s.export(nil), []byte("secret")), false)
	equal(s, "the number of events left", len(s.all()), rounds+30*30+1)
}

func marksTravel(s *subject) {
	need(s.take(chunkFrom("cut@1 gone@1 cut@2 emptied@1 cut@3"), core.ImportOptions{}))(s.t)
	erasures := []core.Erasure{{Stream: "cut", Before: 3}, {Stream: "emptied", Before: 2}, {Stream: "gone", Before: 2, Deleted: true}}
	s.ok(s.Erase(s.ctx, erasures...))
	same(s, "a stream's export", s.parse(s.export(&core.ExportOptions{Streams: []string{"cut"}})),
		append([]block{{stream: "cut", mark: chunk.Mark{Through: 2}}}, blocksOf("cut@3")...))
	for _, options := range []*core.ExportOptions{nil, {ByStream: true}} {
		target := s.fresh()
		need(target.take(s.export(options), core.ImportOptions{}))(s.t)
		target.holds("cut@3")
		same(s, "the streams", target.list(nil), s.list(nil))
		same(s, "the erasures", need(collect(target.Erasures(s.ctx, nil)))(s.t), erasures)
		equal(s, "the copy exports the same bytes", bytes.Equal(target.export(options), s.export(options)), true)
	}
}

func marksEraseOnRequest(s *subject) {
	source := s.fresh()
	need(source.take(chunkFrom("a@1 a@2 b@1"), core.ImportOptions{}))(s.t)
	need(s.take(source.export(nil), core.ImportOptions{}))(s.t)
	source.add("a", "3")
	s.ok(source.Erase(s.ctx, core.Erasure{Stream: "a", Before: 2}, core.Erasure{Stream: "b", Deleted: true}))

	need(s.take(source.export(nil), core.ImportOptions{SkipPresent: true}))(s.t)
	s.holds("a@1 a@2 b@1 a@3")
	need(s.take(source.export(nil), core.ImportOptions{SkipPresent: true, ApplyErasures: true}))(s.t)
	s.holds("a@2 a@3")
	same(s, "the streams", s.list(nil), source.list(nil))
}

func noImportBringsBack(s *subject) {
	old := chunkFrom("a@1 a@2 b@1")
	need(s.take(old, core.ImportOptions{}))(s.t)
	s.ok(s.Erase(s.ctx, core.Erasure{Stream: "a", Before: 2}, core.Erasure{Stream: "b", Deleted: true}))
	s.unchangedBy(func() {
		s.fails(core.ErrAborted, errorOf(s.take(old, core.ImportOptions{})))
		need(s.take(old, perStream))(s.t)
		need(s.take(old, core.ImportOptions{SkipPresent: true}))(s.t)
		s.fails(core.ErrAborted, errorOf(s.take(chunkFrom("b@2"), core.ImportOptions{SkipPresent: true})))
	})
}

func erasuresApplyAgain(s *subject) {
	older := chunkFrom("x/a@1 x/a@2 x/b@1 y@1")
	need(s.take(older, core.ImportOptions{}))(s.t)
	s.ok(s.Erase(s.ctx, core.Erasure{Stream: "x/a", Before: 2}, core.Erasure{Stream: "x/b", Deleted: true}, core.Erasure{Stream: "y", Deleted: true}))
	restored := s.fresh()
	need(restored.take(older, core.ImportOptions{}))(s.t)
	s.ok(restored.Erase(s.ctx, need(collect(s.Erasures(s.ctx, core.Scope{"x"})))(s.t)...))
	restored.holds("x/a@2 y@1")
}

func interruptsReads(s *subject) {
	s.fill(1, 2000)
	more := make([]block, 1000)
	for n := range more {
		more[n] = block{stream: fmt.Sprint("more/", n), version: 1}
	}
	need(s.take(chunkOf(more...), core.ImportOptions{}))(s.t)
	var last error
	for event, err := range s.ReadStream(s.ctx, "bulk/0", nil) {
		if last = err; event.Version == 1 {
			s.ok(s.TruncateStream(s.ctx, "bulk/0", 1999))
		}
	}
	s.fails(core.ErrInterrupted, last)
	for info, err := range s.ListStreams(s.ctx, nil) {
		if last = err; info.Stream == "bulk/0" {
			s.ok(s.DeleteStream(s.ctx, "more/999"))
		}
	}
	s.fails(core.ErrInterrupted, last)
}

func purgesDerivedRecords(s *subject) {
	s.add("team/a/1", "1")
	purged := map[string]bool{"": true, "team": true, "team/a/1": true, "team/b": false, "team/a/1/x": false, "tea": false}
	for _, generation := range []string{"older", "newer"} {
		s.ok(s.Update(s.ctx, func(tx *core.Tx) error {
			for path := range purged {
				tx.Put(core.DerivedKey(path, "state"), fmt.Appendf(nil, "%s state of <%s>", generation, path))
			}
			return nil
		}))
	}
	s.ok(s.DeleteStream(s.ctx, "team/a/1"))
	s.ok(s.Purge(s.ctx))
	for path, gone := range purged {
		equal(s, "the state of "+path+" can be read", s.record(core.DerivedKey(path, "state")) != "", !gone)
		equal(s, "the state of "+path+" is stored", s.stores("state of <"+path+">"), !gone)
	}
}
