package pgstore

import (
	"context"
	_ "embed"
	"errors"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"

	"github.com/ferrylog/ferrylog/core"
)

// format is the version of the tables. Every later one must keep the column store.format.
const format = 1

//go:embed schema.sql
var schemaSQL string

func checkFormat(stored uint32) error {
	if stored != format {
		return core.Errorf(core.ErrUpgrade, "the store has format %d, and this Ferrylog knows format %d", stored, format)
	}
	return nil
}

// prepare creates or checks the tables. It also says whether the connection is direct: a pooler
// makes up the process id that it announces, and lends no session to prepare or listen in.
func (b *backend) prepare(ctx context.Context, config *pgx.ConnConfig, schema string, mustExist bool) (direct bool, err error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		var process uint32
		var encoding string
		// Of the nodes that start together, one creates the tables and the others then see them.
		err := tx.QueryRow(ctx, `SELECT pg_backend_pid(), current_setting('server_encoding') FROM pg_advisory_xact_lock($1)`,
			int64(xxhash.Sum64String("ferrylog "+schema))).Scan(&process, &encoding)
		if err != nil {
			return err
		}
		if encoding != "UTF8" && encoding != "SQL_ASCII" {
			return core.Errorf(core.ErrInvalid, "the database has the encoding %s, and a store needs UTF8", encoding)
		}
		direct = process == conn.PgConn().PID()
		return b.createOrCheck(ctx, tx, schema, mustExist)
	})
	return direct, err
}

// createOrCheck looks before it creates, so that a role without the right to create can open a store.
func (b *backend) createOrCheck(ctx context.Context, tx pgx.Tx, schema string, mustExist bool) error {
	var hasSchema, hasStore bool
	err := tx.QueryRow(ctx, `
		SELECT count(n.oid) > 0, count(a.attname) > 0 FROM pg_namespace n
		LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = 'store'
		LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'format'
		WHERE n.nspname = $1`, schema).Scan(&hasSchema, &hasStore)
	if err != nil {
		return err
	}
	if hasStore {
		var stored uint32
		err := tx.QueryRow(ctx, b.sql(`SELECT format FROM {schema}.store`)).Scan(&stored)
		if errors.Is(err, pgx.ErrNoRows) {
			return errNoStoreRow
		}
		if err != nil {
			return err
		}
		return checkFormat(stored)
	}
	if mustExist {
		return core.Errorf(core.ErrInvalid, "there is no store in the schema %q", schema)
	}
	statements := schemaSQL + pathIndexesSQL()
	if !hasSchema {
		statements = "CREATE SCHEMA {schema};" + statements
	}
	if _, err := tx.Exec(ctx, b.sql(statements)); sqlState(err) == duplicateTable {
		return core.Errorf(core.ErrInvalid, "schema %q has tables that are not Ferrylog's; give the store a schema of its own: %w", schema, err)
	} else if err != nil {
		return err
	}
	first := storeRow{StoreID: core.NewID(rand.Uint64)}
	_, err = tx.Exec(ctx, b.sql(`INSERT INTO {schema}.store (`+storeColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`), first.values()...)
	return err
}
