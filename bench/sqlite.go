package main

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/mattn/go-sqlite3"

	"github.com/ferrylog/ferrylog/chunk"
)

// sqliteStore is the native peer. It calls the driver itself, which is faster than database/sql.
// The unique index is its check of the expected version.
type sqliteStore struct {
	conn                    *sqlite3.SQLiteConn
	insertOne, insertMany   *sqlite3.SQLiteStmt
	selectAll, selectStream *sqlite3.SQLiteStmt
	// writing queues the writers, which is faster than SQLite's sleeping on a busy database.
	writing sync.Mutex
}

const (
	sqliteSetup = `
		PRAGMA journal_mode = WAL;
		PRAGMA synchronous = FULL;
		PRAGMA cache_size = -262144;
		PRAGMA mmap_size = 2000000000;
		CREATE TABLE IF NOT EXISTS events (
			position INTEGER PRIMARY KEY, stream TEXT NOT NULL, version INTEGER NOT NULL,
			type TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (stream, version))`
	// Large pages speed up bulk work and slow down small commits. A commit is durable without a checkpoint.
	sqliteBulkSetup = `PRAGMA page_size = 16384; PRAGMA wal_autocheckpoint = 0`
	// OR ROLLBACK spares a statement of many rows its own journal.
	sqliteInsert = `INSERT OR ROLLBACK INTO events (stream, version, type, data) VALUES (?, ?, ?, ?)`
	// One row to a statement measured a fifth slower, and 64 no faster.
	rowsPerInsert = 16
)

func openSQLite(dir string, bulk bool) *sqliteStore {
	name := filepath.Join(dir, "events.db") + "?_mutex=no"
	s := &sqliteStore{conn: must(new(sqlite3.SQLiteDriver).Open(name)).(*sqlite3.SQLiteConn)}
	if bulk {
		must(s.conn.Exec(sqliteBulkSetup, nil))
	}
	must(s.conn.Exec(sqliteSetup, nil))
	prepare := func(query string) *sqlite3.SQLiteStmt { return must(s.conn.Prepare(query)).(*sqlite3.SQLiteStmt) }
	s.insertOne = prepare(sqliteInsert)
	s.insertMany = prepare(sqliteInsert + strings.Repeat(", (?, ?, ?, ?)", rowsPerInsert-1))
	s.selectAll = prepare(`SELECT version, type, data, stream FROM events ORDER BY position`)
	s.selectStream = prepare(`SELECT version, type, data FROM events WHERE stream = ? ORDER BY version`)
	return s
}

func (s *sqliteStore) close() {
	check(errors.Join(s.insertOne.Close(), s.insertMany.Close(), s.selectAll.Close(), s.selectStream.Close(), s.conn.Close()))
}

func bind(args []driver.NamedValue, values ...driver.Value) []driver.NamedValue {
	for _, value := range values {
		args = append(args, driver.NamedValue{Ordinal: len(args) + 1, Value: value})
	}
	return args
}

// A context that can end would cost the driver a goroutine for each call.
var endless = context.Background()

func (s *sqliteStore) append(v event) {
	s.writing.Lock()
	defer s.writing.Unlock()
	must(s.insertOne.ExecContext(endless, bind(nil, v.stream, int64(v.version), v.kind, v.data)))
}

func (s *sqliteStore) importChunk(encoded []byte) {
	reader := must(chunk.NewReader(bytes.NewReader(encoded)))
	tx := must(s.conn.BeginTx(endless, driver.TxOptions{}))
	var args []driver.NamedValue
	var stream driver.Value
	for {
		kind, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		if kind == chunk.KindHeading {
			stream = string(reader.Heading.Stream)
			continue
		}
		expect("kind of item", kind, chunk.KindBlock)
		args = bind(args, stream, int64(reader.Body.Version), string(reader.Body.Type), reader.Body.Payload)
		if len(args) == 4*rowsPerInsert {
			must(s.insertMany.ExecContext(endless, args))
			args = args[:0]
		}
	}
	for ; len(args) > 0; args = args[4:] {
		must(s.insertOne.ExecContext(endless, bind(nil, args[0].Value, args[1].Value, args[2].Value, args[3].Value)))
	}
	check(tx.Commit())
}

func eachRow(rows driver.Rows, visit func(values []driver.Value)) {
	defer rows.Close()
	values := make([]driver.Value, len(rows.Columns()))
	for {
		err := rows.Next(values)
		if errors.Is(err, io.EOF) {
			return
		}
		check(err)
		visit(values)
	}
}

func (s *sqliteStore) readAll() (t tally) {
	eachRow(must(s.selectAll.QueryContext(endless, nil)), func(v []driver.Value) {
		t.add(v[3].(string), uint64(v[0].(int64)), v[1].(string), v[2].([]byte))
	})
	return t
}

func (s *sqliteStore) load(stream string, t *tally) {
	eachRow(must(s.selectStream.QueryContext(endless, bind(nil, stream))), func(v []driver.Value) {
		t.add(stream, uint64(v[0].(int64)), v[1].(string), v[2].([]byte))
	})
}
