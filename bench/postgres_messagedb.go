//go:build unix

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

const messageDBFiles = "node_modules/@eventide/message-db/database"

// messageDB is a connection to Message DB. pgx prepares its statements.
type messageDB struct {
	*pgx.Conn
	ctx context.Context
}

// installMessageDB runs the package's own SQL, and drops it all at the end of the scope.
func (e *env) installMessageDB() messageDB {
	db := messageDB{e.connectPostgres(), e.ctx}
	e.cleanup(func() error {
		_, err := db.Exec(e.ctx, "DROP SCHEMA message_store CASCADE")
		return err
	})
	for _, part := range []string{"schema", "extensions", "tables", "types", "functions", "indexes"} {
		for _, file := range must(os.ReadDir(filepath.Join(messageDBFiles, part))) {
			must(db.Exec(e.ctx, string(must(os.ReadFile(filepath.Join(messageDBFiles, part, file.Name()))))))
		}
	}
	return db
}

// append expects the stream's version. Message DB counts those from 0, and -1 is no stream.
func (db messageDB) append(v event) {
	id := fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64())
	must(db.Exec(db.ctx, "SELECT write_message($1, $2, $3, $4, NULL, $5)", id, v.stream, v.kind, v.data, int64(v.version)-2))
}

func (db messageDB) fill(events []event, rename func(stream string) string) {
	must(db.CopyFrom(db.ctx, pgx.Identifier{"messages"}, []string{"stream_name", "position", "type", "data"},
		pgx.CopyFromSlice(len(events), func(i int) ([]any, error) {
			v := &events[i]
			return []any{rename(v.stream), v.version - 1, v.kind, v.data}, nil
		})))
}

// tallyRows adds the rows of a query to a tally, and returns the last one's global position.
func (db messageDB) tallyRows(into *tally, from string, arguments ...any) (last int64) {
	var stream, kind string
	var position int64
	var data pgtype.DriverBytes
	rows := must(db.Query(db.ctx, "SELECT stream_name, position, global_position, type, data::varchar, id, metadata, time FROM "+from, arguments...))
	must(pgx.ForEachRow(rows, []any{&stream, &position, &last, &kind, &data, nil, nil, nil}, func() error {
		into.add(stream, uint64(position+1), kind, data)
		return nil
	}))
	return last
}

func (db messageDB) stored() (t tally) {
	db.tallyRows(&t, "messages")
	return t
}

func (db messageDB) readCategory(category string) (t tally) {
	const batch = 5000
	for last, before := int64(0), -batch; t.Events == before+batch; {
		before = t.Events
		last = db.tallyRows(&t, "get_category_messages($1, $2, $3)", category, last+1, batch)
	}
	return t
}
