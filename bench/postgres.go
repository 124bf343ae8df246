//go:build unix

package main

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/pgtest"
	"github.com/ferrylog/ferrylog/pgstore"
)

const postgresWriters = 32

func init() {
	line := func(id, title string) row {
		return row{table: serverTable, id: id, title: title, peer: "Message DB", unit: perSecond, must: 2, goal: 5}
	}
	register(line("postgres-writers", "PostgreSQL, 32 writers"), postgresWrites)
	register(line("postgres-catch-up", "PostgreSQL, `$all` catch-up"), postgresCatchUp)
}

// postgres is the one server that both sides use.
func (e *env) postgres() *pgtest.Server {
	return fixture(e, "postgres", func(e *env) *pgtest.Server {
		server := must(pgtest.New())
		e.cleanup(func() error {
			server.Close()
			return nil
		})
		return server
	})
}

func (e *env) connectPostgres() *pgx.Conn {
	conn := must(pgx.Connect(e.ctx, e.postgres().URL()+"&search_path=message_store,public"))
	e.cleanup(func() error { return conn.Close(e.ctx) })
	return conn
}

// openPostgres opens a new store, and drops it at the end of the scope.
func (e *env) openPostgres() ferrylogStore {
	schema, conn := e.postgres().NewSchema(), e.connectPostgres()
	store := must(pgstore.Open(e.ctx, e.postgres().URL(), &pgstore.Options{Schema: schema}))
	e.cleanup(func() error {
		_, err := conn.Exec(e.ctx, "DROP SCHEMA "+schema+" CASCADE")
		return err
	})
	e.cleanup(store.Close)
	return ferrylogStore{store, e.ctx}
}

// asJSONB spells the payloads as jsonb gives them back, so that both sides read the same bytes.
func (e *env) asJSONB(w workload) []event {
	events := slices.Collect(w.events)
	payloads := make([]string, len(events))
	for i := range events {
		payloads[i] = string(events[i].data)
	}
	rows := must(e.connectPostgres().Query(e.ctx, "SELECT unnest($1::text[])::jsonb::text", payloads))
	for i, payload := range must(pgx.CollectRows(rows, pgx.RowTo[string])) {
		events[i].data = []byte(payload)
	}
	return events
}

// postgresWrites has each writer append to its own streams, an event at a time, with an expected
// version. To Message DB each of these streams is a category of its own, so that its writers never
// wait for each other's locks. That also spares it the one order of commits that Ferrylog keeps.
func postgresWrites(e *env) (sides, error) {
	all := e.asJSONB(e.interleaved("writers", numbered("cart", 256), e.size(50)))
	race := func(writers func() (write func(int, event), stored func() tally)) side {
		return func() (sample, error) {
			defer e.scope()()
			write, stored := writers()
			took := e.timed(func() {
				concurrently(postgresWriters, func(writer int) {
					for i := writer; i < len(all); i += postgresWriters {
						write(writer, all[i])
					}
				})
			})
			return rate(stored(), took), nil
		}
	}
	return sides{
		ours: race(func() (func(int, event), func() tally) {
			store := e.openPostgres()
			return func(_ int, v event) { store.append(v) }, store.readAll
		}),
		peer: race(func() (func(int, event), func() tally) {
			connections := []messageDB{e.installMessageDB()}
			for len(connections) < postgresWriters {
				connections = append(connections, messageDB{e.connectPostgres(), e.ctx})
			}
			return func(writer int, v event) { connections[writer].append(v) }, connections[0].stored
		}),
	}, nil
}

// postgresCatchUp follows a log from its start. Message DB can follow only a category, so here all
// streams are in one.
func postgresCatchUp(e *env) (sides, error) {
	all := e.asJSONB(e.long(200_000))
	store := e.openPostgres()
	for events := range slices.Chunk(all, 10_000) {
		var runs []core.Run
		for _, v := range events {
			runs = append(runs, core.Run{Stream: v.stream, Events: v.asNew()})
		}
		must(store.AppendMany(e.ctx, runs, nil))
	}
	peer := e.installMessageDB()
	peer.fill(all, strings.NewReplacer("/", "-").Replace)
	must(peer.Exec(e.ctx, "VACUUM ANALYZE"))
	timeRead := func(read func() tally) side {
		return func() (sample, error) {
			var got tally
			took := e.timed(func() { got = read() })
			expect("events read", got.Events, len(all))
			return rate(got, took), nil
		}
	}
	return sides{ours: timeRead(store.readAll), peer: timeRead(func() tally { return peer.readCategory("cart") })}, nil
}
