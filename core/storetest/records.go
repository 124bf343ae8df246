package storetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrylog/ferrylog/core"
)

var recordTests = []test{
	{"CommitWithEvents", recordsCommitWithEvents},
	{"ScanInByteOrder", recordsScanInOrder},
	{"PurgeLeavesNoCopy", purgeLeavesNoCopy},
	{"UpdatesAreSerial", updatesAreSerial},
}

func (s *subject) record(key string) string {
	s.t.Helper()
	var value []byte
	s.ok(s.View(s.ctx, func(v *core.View) (err error) {
		value, err = v.Record(key)
		return err
	}))
	return string(value)
}

func (s *subject) put(records ...core.Record) {
	s.t.Helper()
	s.ok(s.Update(s.ctx, func(tx *core.Tx) error {
		for _, record := range records {
			tx.Put(record.Key, record.Value)
		}
		return nil
	}))
}

func (s *subject) scan(keys core.Range, backward bool) (records []core.Record) {
	s.t.Helper()
	s.ok(s.View(s.ctx, func(v *core.View) (err error) {
		records, err = collect(v.EachRecord(keys, backward))
		return err
	}))
	return records
}

func recordsCommitWithEvents(s *subject) {
	change := func(result error) error {
		return s.Update(s.ctx, func(tx *core.Tx) error {
			tx.Put("test/key", []byte("value"))
			if own, err := tx.Record("test/key"); string(own) != "value" {
				return errors.Join(errors.New("the transaction does not see its own record"), err)
			}
			return errors.Join(errorOf(tx.Append([]core.Run{{Stream: "a", Events: events("1")}}, nil)), result)
		})
	}
	regret := errors.New("changed my mind")
	s.unchangedBy(func() { equal(s, "the error is kept", errors.Is(change(regret), regret), true) })
	equal(s, "the record", s.record("test/key"), "")
	s.ok(change(nil))
	s.reopen()
	equal(s, "the record", s.record("test/key"), "value")
	s.holds("a@1")
}

func recordsScanInOrder(s *subject) {
	// Keys are any bytes, and a value can be larger than a page.
	want := []core.Record{{Key: "test/", Value: []byte(strings.Repeat("large", 50_000))}}
	for n := range uint64(3000) {
		want = append(want, core.Record{Key: "test/" + core.KeyNumber(n*0x55_5555_5555_55), Value: fmt.Append(nil, n)})
	}
	s.put(core.Record{Key: "test.", Value: []byte("below")}, core.Record{Key: "test0", Value: []byte("above")})
	s.put(want...)
	// A long run of deleted keys must not look like the end of the range.
	s.put(mapped(want[100:2500], func(r core.Record) core.Record { return core.Record{Key: r.Key} })...)
	want = slices.Delete(want, 100, 2500)
	s.reopen()
	same(s, "a part", s.scan(core.Range{From: want[3].Key, To: want[200].Key}, false), want[3:200])
	same(s, "the records", s.scan(core.Prefixed("test/"), false), want)
	slices.Reverse(want)
	same(s, "the records backwards", s.scan(core.Prefixed("test/"), true), want)
}

func purgeLeavesNoCopy(s *subject) {
	for round := range 30 {
		records := []core.Record{{Key: "test/purged/1", Value: fmt.Append(nil, "secret ", round)}}
		for n := range round % 4 * 200 {
			records = append(records, core.Record{Key: fmt.Sprint("test/kept/", n), Value: []byte("filler")})
		}
		s.put(records...)
	}
	s.put(core.Record{Key: "test/purged/2", Value: []byte("secret, deleted earlier")})
	s.put(core.Record{Key: "test/purged/2"})
	s.ok(s.Update(s.ctx, func(tx *core.Tx) error {
		tx.Put("test/purged/3", []byte("secret, put before the purge"))
		tx.Purge(core.Prefixed("test/purged/"))
		tx.Put("test/purged/4", []byte("put after"))
		return nil
	}))
	s.ok(s.Purge(s.ctx))
	same(s, "the range", s.scan(core.Prefixed("test/purged/"), false), []core.Record{{Key: "test/purged/4", Value: []byte("put after")}})
	equal(s, "the number of other records", len(s.scan(core.Prefixed("test/kept/"), false)), 600)
	equal(s, "a purged value is stored", s.stores("secret"), false)
}

func updatesAreSerial(s *subject) {
	const workers, steps = 4, 20
	s.together(workers, func(_ int, store *core.Store) (err error) {
		for i := 0; i < steps && err == nil; i++ {
			err = store.Update(s.ctx, func(tx *core.Tx) error {
				tally, err := tx.Record("test/tally")
				tx.Put("test/tally", append(slices.Clone(tally), '|'))
				return err
			})
		}
		return err
	})
	equal(s, "the tally", len(s.record("test/tally")), workers*steps)
}
