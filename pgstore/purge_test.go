package pgstore

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// inTableFiles says whether any file of a table or an index has the text.
func (s *subject) inTableFiles(text string) bool {
	s.exec(`CHECKPOINT`)
	var directory string
	ok(s.t, s.sql.QueryRow(s.ctx, `SELECT 'base/' || oid FROM pg_database WHERE datname = current_database()`).Scan(&directory))
	for _, name := range need(filepath.Glob(filepath.Join(database.DataDir(), directory, "*")))(s.t) {
		// A file that has gone meanwhile has nothing.
		if content, _ := os.ReadFile(name); bytes.Contains(content, []byte(text)) {
			return true
		}
	}
	return false
}

func TestPurgeClearsTheTableFiles(t *testing.T) {
	s := newSubject(t)
	s.add("kept", "a kept payload")
	s.add("user/1", "a secret payload", "a secret payload")
	ok(t, s.Update(s.ctx, func(tx *core.Tx) error {
		tx.Put(core.DerivedKey("user/1", "state"), []byte("a secret payload"))
		return nil
	}))
	s.exec(`ANALYZE log, records`)
	s.exec(`BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1`)
	ok(t, s.DeleteStream(s.ctx, "user/1"))

	brief, cancel := context.WithTimeout(s.ctx, 300*time.Millisecond)
	defer cancel()
	fails(t, core.ErrCanceled, s.Purge(brief))
	s.exec(`COMMIT`)
	if !s.inTableFiles("a secret payload") {
		t.Fatal("the search does not find what is there")
	}
	ok(t, s.Purge(s.ctx))
	if s.inTableFiles("a secret payload") || !s.inTableFiles("a kept payload") {
		t.Fatal("the files do not have just the kept payload")
	}
	need(s.Verify(s.ctx))(t)
}

func TestPurgeOnlyVacuumsALargeTable(t *testing.T) {
	s := newSubject(t)
	s.add("a", "1", "2", "3")
	ok(t, s.TruncateStream(s.ctx, "a", 3))
	ok(t, open(t, database.URL()+"&rewrite_mib=-1", &Options{Schema: s.schema}).Purge(s.ctx))
	s.answers(`SELECT (relfilenode = oid, reltuples, relallvisible) FROM pg_class WHERE oid = 'log'::regclass`, "(t,2,1)")
}
