package pgstore

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/storetest"
)

func fixturesAt(url string) func(*testing.T) storetest.Fixture {
	return func(t *testing.T) storetest.Fixture {
		schema := database.NewSchema()
		return storetest.Fixture{
			Open:   func() (core.Backend, error) { return openBackend(context.Background(), url, &Options{Schema: schema}) },
			Shared: true,
			Dump:   func() (map[string][]byte, error) { return dump(t, schema) },
		}
	}
}

func dump(t *testing.T, schema string) (map[string][]byte, error) {
	ctx := patient(t)
	conn, err := pgx.Connect(ctx, database.URL())
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	tables := map[string][]byte{}
	for _, table := range []string{"store", "streams", "log", "records"} {
		rows, _ := conn.Query(ctx, "SELECT * FROM "+schema+"."+table+" ORDER BY checksum")
		for rows.Next() {
			for _, value := range rows.RawValues() {
				tables[table] = append(append(tables[table], value...), 0)
			}
		}
		if rows.Err() != nil {
			return nil, rows.Err()
		}
	}
	return tables, nil
}

func TestConformance(t *testing.T) { storetest.Run(t, fixturesAt(database.URL())) }

func TestModelBehindPgBouncer(t *testing.T) {
	storetest.RunModel(t, 1, fixturesAt(database.StartPgBouncer(t)))
}

func TestNodesBehindPgBouncerHearOfEachOther(t *testing.T) {
	address, ctx := database.StartPgBouncer(t)+"&schema="+database.NewSchema(), patient(t)
	reader, writer := open(t, address, nil), open(t, address, nil)
	for notice, err := range reader.Subscribe(ctx, nil) {
		ok(t, err)
		switch notice.Kind {
		case core.NoticeCaughtUp:
			need(writer.Append(ctx, "a", events("1"), nil))(t)
		case core.NoticeEvents:
			ok(t, writer.DeleteStream(ctx, "a"))
		default:
			ok(t, writer.Purge(ctx))
			return
		}
	}
}
