// Package storetest is the conformance suite that every core.Backend must pass. It needs no file
// system, so it also runs as WebAssembly in a browser.
package storetest

import (
	"bytes"
	"context"
	"maps"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// Fixture is the storage of one store, which starts out empty.
type Fixture struct {
	// Open connects to the storage, which holds the same data each time. The suite closes each
	// Backend that it opens.
	Open func() (core.Backend, error)
	// Shared says that Open works while another Backend is open, as a second tab or node would.
	Shared bool
	// Dump returns, for each partition or table, all of its keys and values as bytes in a
	// stable order, with any that are compressed also expanded. It is called while a Backend is open and idle.
	Dump func() (map[string][]byte, error)
	// ManyStreams is the number of streams in the largest listing. Zero is 10,000.
	ManyStreams int
}

// Run runs the suite. It calls newFixture, which must give separate storage each time, once or
// more for each test. Each test ends with Store.Verify on all the stores that it used.
func Run(t *testing.T, newFixture func(t *testing.T) Fixture) {
	for _, group := range []struct {
		name  string
		tests []test
	}{
		{"Append", appendTests},
		{"Atomicity", atomicityTests},
		{"Read", readTests},
		{"Subscribe", subscribeTests},
		{"Concurrency", concurrencyTests},
		{"Export", exportTests},
		{"Import", importTests},
		{"Erase", eraseTests},
		{"Backup", backupTests},
		{"Decide", decideTests},
		{"Records", recordTests},
		{"Model", modelTests},
	} {
		t.Run(group.name, func(t *testing.T) {
			for _, test := range group.tests {
				t.Run(test.name, func(t *testing.T) { test.run(newSubject(t, newFixture)) })
			}
		})
	}
}

type test struct {
	name string
	run  func(*subject)
}

// patience turns a lost wake-up into a failure instead of a hang.
const patience = 5 * time.Minute

// subject is a store under test.
type subject struct {
	*core.Store
	t          *testing.T
	ctx        context.Context
	backend    core.Backend
	fixture    Fixture
	newFixture func(*testing.T) Fixture
}

func newSubject(t *testing.T, newFixture func(*testing.T) Fixture) *subject {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	s := &subject{t: t, ctx: ctx, fixture: newFixture(t), newFixture: newFixture}
	t.Cleanup(cancel)
	s.open()
	t.Cleanup(func() {
		if report, err := s.Verify(ctx); err != nil {
			t.Errorf("the store does not verify: %v: %v", err, report.Problems)
		}
		if err := s.Close(); err != nil {
			t.Errorf("closing: %v", err)
		}
	})
	return s
}

func (s *subject) open() {
	s.t.Helper()
	s.backend = need(s.fixture.Open())(s.t)
	s.Store = core.New(s.backend, nil)
}

func (s *subject) reopen() {
	s.t.Helper()
	s.ok(s.Close())
	s.open()
}

// fresh returns another, empty store.
func (s *subject) fresh() *subject { return newSubject(s.t, s.newFixture) }

// each runs a subtest on an empty store.
func (s *subject) each(name string, run func(*subject)) {
	s.t.Run(name, func(t *testing.T) { run(newSubject(t, s.newFixture)) })
}

// peer returns a second connection to the same data or, where there can be none, the first.
func (s *subject) peer() *subject {
	if !s.fixture.Shared {
		return s
	}
	other := *s
	other.open()
	s.t.Cleanup(func() { s.ok(other.Close()) })
	return &other
}

func (s *subject) dump() map[string][]byte {
	s.t.Helper()
	dump := need(s.fixture.Dump())(s.t)
	if len(dump) == 0 {
		s.t.Fatal("the fixture's dump has no partitions")
	}
	return dump
}

// unchangedBy checks that every partition holds the same bytes after action as before.
func (s *subject) unchangedBy(action func()) {
	s.t.Helper()
	before := s.dump()
	action()
	if !maps.EqualFunc(before, s.dump(), bytes.Equal) {
		s.t.Fatal("the stored bytes have changed")
	}
}

// stores says whether text is anywhere in the stored bytes.
func (s *subject) stores(text string) bool {
	s.t.Helper()
	for _, partition := range s.dump() {
		if bytes.Contains(partition, []byte(text)) {
			return true
		}
	}
	return false
}
