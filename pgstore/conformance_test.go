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
			Open:   func() (core.Backend, error) { return OpenBackend(context.Background(), url, &Options{Schema: schema}) },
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

func TestConformanceBehindPgBouncer(t *testing.T) {
	storetest.Run(t, fixturesAt(database.StartPgBouncer(t)))
}
