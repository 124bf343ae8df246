package pgstore

import (
	"context"
	"errors"
	"iter"
	"log"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/pgtest"
)

// database serves all tests that do not restart it. Each has its own schemas.
var database *pgtest.Server

func TestMain(m *testing.M) {
	if url := os.Getenv(nodeVariable); url != "" {
		runNode(url)
		return
	}
	var err error
	if database, err = pgtest.New(); err != nil {
		log.Fatal(err)
	}
	defer database.Close()
	m.Run()
}

// patient turns a hang into a failure.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func need[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, code core.Code, err error) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("got error %v, want %s", err, code)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func collect[T any](values iter.Seq2[T, error]) (all []T, _ error) {
	for value, err := range values {
		if err != nil {
			return all, err
		}
		all = append(all, value)
	}
	return all, nil
}

func events(payloads ...string) (list []core.NewEvent) {
	for _, payload := range payloads {
		list = append(list, core.NewEvent{Type: "Noted", Payload: []byte(payload)})
	}
	return list
}

func open(t *testing.T, url string, options *Options) *core.Store {
	t.Helper()
	store := need(Open(patient(t), url, options))(t)
	t.Cleanup(func() { ok(t, store.Close()) })
	return store
}

// connect gives a plain SQL session that finds the schema's tables by their bare names.
func connect(t *testing.T, schema string) *pgx.Conn {
	t.Helper()
	conn := need(pgx.Connect(patient(t), database.URL()+"&search_path="+schema))(t)
	t.Cleanup(func() { ok(t, conn.Close(context.Background())) })
	return conn
}

// subject is a new store, and an SQL session on its tables.
type subject struct {
	*core.Store
	t      *testing.T
	ctx    context.Context
	schema string
	sql    *pgx.Conn
}

func newSubject(t *testing.T) *subject {
	t.Helper()
	schema := database.NewSchema()
	return &subject{open(t, database.URL(), &Options{Schema: schema}), t, patient(t), schema, connect(t, schema)}
}

func (s *subject) add(stream string, payloads ...string) {
	s.t.Helper()
	need(s.Append(s.ctx, stream, events(payloads...), nil))(s.t)
}

func (s *subject) exec(statement string) {
	s.t.Helper()
	need(s.sql.Exec(s.ctx, statement))(s.t)
}

// answers checks the text of a query's one value.
func (s *subject) answers(query, want string) {
	s.t.Helper()
	var got string
	ok(s.t, s.sql.QueryRow(s.ctx, "SELECT ("+query+")::text").Scan(&got))
	if got != want {
		s.t.Fatalf("%s\n got %s\nwant %s", query, got, want)
	}
}
