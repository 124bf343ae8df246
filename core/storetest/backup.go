package storetest

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

var backupTests = []test{
	{"RestoreGivesTheSameStore", restoreGivesTheSameStore},
	{"BackupIsAnExport", backupIsAnExport},
	{"BackupShowsOneMoment", backupShowsOneMoment},
	{"ErasureInterruptsBackup", erasureInterruptsBackup},
	{"RestoreRefusesLostCursors", restoreRefusesLostCursors},
	{"RestoreRefusals", restoreRefusals},
	{"InterruptedRestore", interruptedRestore},
	{"RestoreTakenOver", restoreTakenOver},
}

// contents is all that a restore must bring back.
type contents struct {
	ID       string
	Counters core.Counters
	Rows     []core.Row
	Streams  []core.StreamState
	Records  []core.Record
}

func (s *subject) contents() (c contents) {
	s.t.Helper()
	s.ok(s.View(s.ctx, func(v *core.View) (err error) {
		c = contents{ID: v.State().StoreID, Counters: v.State().Counters}
		for covered := uint64(0); covered < c.Counters.Last && err == nil; {
			var rows []core.Row
			rows, covered, err = v.AllRows(nil, core.Window{Low: covered + 1, High: c.Counters.Last, Bytes: 1 << 20})
			for _, row := range rows {
				row.Private = false
				c.Rows = append(c.Rows, row)
			}
		}
		if err == nil {
			c.Streams, err = v.ScanStreams(core.Range{}, 10_000)
		}
		if err == nil {
			c.Records, err = collect(v.EachRecord(core.Range{}, false))
		}
		return err
	}))
	return c
}

func (s *subject) hasContents(want contents) {
	s.t.Helper()
	got := s.contents()
	equal(s, "the id", got.ID, want.ID)
	equal(s, "the counters", got.Counters, want.Counters)
	same(s, "the rows", got.Rows, want.Rows)
	same(s, "the streams", got.Streams, want.Streams)
	same(s, "the records", got.Records, want.Records)
}

func (s *subject) backup() []byte {
	s.t.Helper()
	var out bytes.Buffer
	s.ok(s.Backup(s.ctx, &out, nil))
	return out.Bytes()
}

func (s *subject) restore(backup []byte) error {
	return errorOf(s.Restore(s.ctx, bytes.NewReader(backup), nil))
}

func (s *subject) keep(key, value string) {
	s.t.Helper()
	s.ok(s.Update(s.ctx, func(tx *core.Tx) error {
		tx.Put(key, []byte(value))
		return nil
	}))
}

func (s *subject) newestCursor() (cursor core.Cursor) {
	s.t.Helper()
	s.ok(s.View(s.ctx, func(v *core.View) (err error) {
		cursor, err = v.Cursor()
		return err
	}))
	return cursor
}

func (s *subject) checkCursor(cursor core.Cursor) error {
	return s.View(s.ctx, func(v *core.View) error { return errorOf(v.Cursor(cursor)) })
}

// live gives the store some of everything that a backup carries. Each round has its own ids.
func (s *subject) live(round string) {
	s.t.Helper()
	need(s.Append(s.ctx, "a", events("1", "2"), &core.AppendOptions{ID: "events " + round}))(s.t)
	need(s.Append(s.ctx, "a", nil, &core.AppendOptions{ID: "check " + round, Expected: core.Exists}))(s.t)
	rejections := need(s.Decide(s.ctx, "author", []core.Proposal{
		{ID: "accepted " + round, Attempt: 1, Runs: []core.Run{{Stream: "b/" + round, Events: events("3")}}},
		{ID: "rejected " + round, Attempt: 1, Runs: []core.Run{{Stream: "a", Expected: core.NoStream}}},
	}))(s.t)
	equal(s, "which were accepted", mapped(rejections, func(e *core.Error) bool { return e == nil }), []bool{true, false})
	s.keep("consumer/mail", s.newestCursor().String())
}

func (s *subject) liveWithErasures() {
	s.t.Helper()
	s.live("first")
	s.add("cut", "1", "2", "3", "4")
	s.add("gone", "1")
	s.ok(s.TruncateStream(s.ctx, "cut", 2))
	s.add("cut", "5")
	s.ok(s.Erase(s.ctx, core.Erasure{Stream: "cut", Before: 4}, core.Erasure{Stream: "gone", Deleted: true}, core.Erasure{Stream: "never", Deleted: true}))
	s.add("cut", "6")
}

// addLarge adds more than one step of a restore holds.
func (s *subject) addLarge() {
	for n := range 10 {
		s.add("large/"+strconv.Itoa(n%3), strings.Repeat(strconv.Itoa(n), 1<<20))
	}
}

func restoreGivesTheSameStore(s *subject) {
	s.liveWithErasures()
	s.addLarge()
	s.add("cut", "7")
	s.keep("app/long", strings.Repeat("long ", 200_000))
	want := s.contents()
	s.keep(core.DerivedKey("a", "sum"), "left out")
	backup := s.backup()

	restored := s.fresh()
	s.ok(restored.restore(backup))
	restored.reopen()
	restored.hasContents(want)
	again := need(restored.Append(s.ctx, "a", events("1", "2"), &core.AppendOptions{ID: "events first"}))(s.t)
	equal(s, "a repeated append is a duplicate", again.Duplicate, true)
	equal(s, "the next position", restored.add("a", "3").Position, want.Counters.Last+1)

	copied := s.fresh()
	info := need(copied.Restore(s.ctx, bytes.NewReader(backup), &core.RestoreOptions{NewID: true}))(s.t)
	equal(s, "the id is new", info.StoreID != want.ID, true)
	want.ID = info.StoreID
	copied.hasContents(want)
}

func backupIsAnExport(s *subject) {
	s.liveWithErasures()
	backup, imported := s.backup(), s.fresh()
	report := need(imported.take(backup, core.ImportOptions{}))(s.t)
	equal(s, "the report is sealed and complete", report.Sealed && report.Complete(), true)
	same(s, "the export", imported.export(nil), s.export(nil))

	info, isBackup, err := core.DescribeBackup(need(chunk.NewReader(bytes.NewReader(backup)))(s.t).Header)
	s.ok(err)
	state := need(s.State(s.ctx))(s.t)
	equal(s, "the description", []any{isBackup, info.StoreID, info.Last}, []any{true, state.StoreID, state.Last})
}

func backupShowsOneMoment(s *subject) {
	s.live("first")
	s.fill(20, 300)
	want, rounds := s.contents(), 0
	var backup bytes.Buffer
	s.ok(s.Backup(s.ctx, &backup, &core.BackupOptions{OnProgress: func(core.Progress) {
		rounds++
		s.live(strconv.Itoa(rounds))
	}}))
	restored := s.fresh()
	s.ok(restored.restore(backup.Bytes()))
	restored.hasContents(want)
}

func erasureInterruptsBackup(s *subject) {
	s.fill(20, 300)
	var backup bytes.Buffer
	s.fails(core.ErrInterrupted, s.Backup(s.ctx, &backup, &core.BackupOptions{OnProgress: func(core.Progress) {
		s.ok(s.DeleteStream(s.ctx, "bulk/3"))
	}}))
	restored := s.fresh()
	s.fails(core.ErrTruncated, restored.restore(backup.Bytes()))
	s.ok(restored.restore(s.backup()))
}

func restoreRefusesLostCursors(s *subject) {
	s.add("a", "1")
	early := s.newestCursor()
	s.add("a", "2")
	kept, backup := s.newestCursor(), s.backup()
	s.add("a", "3")
	lost := s.newestCursor()

	restored := s.fresh()
	s.ok(restored.restore(backup))
	restored.add("a", "3")
	s.ok(restored.checkCursor(early))
	s.ok(restored.checkCursor(kept))
	s.fails(core.ErrHistoryChanged, restored.checkCursor(lost))
}

func restoreRefusals(s *subject) {
	s.add("a", "1")
	backup, other := s.backup(), s.fresh()
	s.unchangedBy(func() { s.fails(core.ErrInvalid, s.restore(backup)) })
	other.unchangedBy(func() {
		s.fails(core.ErrInvalid, other.restore(s.export(nil)))
		s.fails(core.ErrMalformed, other.restore([]byte("not a chunk")))
	})
	other.keep("app/setting", "1")
	s.fails(core.ErrInvalid, other.restore(backup))
}

func interruptedRestore(s *subject) {
	s.add("early", "only in the first backup")
	s.keep("app/early", "only in the first backup")
	s.addLarge()
	whole := s.backup()
	flipped := slices.Clone(whole)
	flipped[len(flipped)-1<<19] ^= 1

	restored := s.fresh()
	for code, backup := range map[core.Code][]byte{core.ErrTruncated: whole[:len(whole)-1], core.ErrCorrupt: flipped} {
		s.fails(code, restored.restore(backup))
		restored.reopen()
		s.fails(core.ErrUnavailable, errorOf(collect(restored.ReadAll(s.ctx, nil))))
		s.fails(core.ErrUnavailable, errorOf(restored.Append(s.ctx, "a", events("1"), nil)))
		s.fails(core.ErrUnavailable, errorOf(restored.Verify(s.ctx)))
		s.fails(core.ErrUnavailable, restored.Backup(s.ctx, io.Discard, nil))
	}
	equal(s, "a step had landed", restored.stores("only in the first backup"), true)

	other := s.fresh()
	other.live("first")
	s.ok(restored.restore(other.backup()))
	restored.hasContents(other.contents())
	equal(s, "the first backup has left something", restored.stores("only in the first backup"), false)
}

func restoreTakenOver(s *subject) {
	s.add("a", "1")
	second, restored := s.fresh(), s.fresh()
	second.add("b", "1")
	peer := restored.peer()
	s.fails(core.ErrInterrupted, errorOf(restored.Restore(s.ctx, bytes.NewReader(s.backup()), &core.RestoreOptions{
		OnProgress: func(core.Progress) { s.ok(peer.restore(second.backup())) },
	})))
	restored.hasContents(second.contents())
}
