package pgstore

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ferrylog/ferrylog/core"
)

const (
	olderTransactionsWait = 30 * time.Second
	olderTransactionsPoll = 20 * time.Millisecond
)

// Purge rewrites the tables that can hold erased bytes or, where that would hold the store up for
// too long, vacuums them. It cannot reach the WAL, standbys or backups.
func (b *backend) Purge(ctx context.Context) error {
	err := b.awaitOlderTransactions(ctx)
	for _, table := range []string{"log", "records"} {
		if err == nil {
			err = b.purgeTable(ctx, table)
		}
	}
	if err != nil {
		return storeError(err)
	}
	return nil
}

// awaitOlderTransactions waits for those that may still see deleted rows, which PostgreSQL keeps.
func (b *backend) awaitOlderTransactions(ctx context.Context) error {
	var next string
	if err := b.readers.QueryRow(ctx, `SELECT pg_snapshot_xmax(pg_current_snapshot())::xid::text`).Scan(&next); err != nil {
		return err
	}
	for deadline := time.Now().Add(olderTransactionsWait); ; pause(ctx, olderTransactionsPoll) {
		var process *int32
		err := b.readers.QueryRow(ctx, `
			SELECT min(pid) FROM pg_stat_activity WHERE backend_type IS DISTINCT FROM 'autovacuum worker' AND (
				age(backend_xid) > age($1::text::xid) OR datname = current_database() AND age(backend_xmin) > age($1::text::xid))`,
			next).Scan(&process)
		if err != nil || process == nil {
			return err
		}
		if time.Now().After(deadline) {
			return core.Errorf(core.ErrUnavailable, "the open transaction of PostgreSQL process %d keeps erased rows from being purged", *process)
		}
	}
}

func (b *backend) purgeTable(ctx context.Context, table string) error {
	name := b.schema + "." + table
	var size int64
	if err := b.readers.QueryRow(ctx, `SELECT pg_total_relation_size($1::text::regclass)`, name).Scan(&size); err != nil {
		return err
	}
	if size > b.rewriteBytes {
		_, err := b.readers.Exec(ctx, "VACUUM (INDEX_CLEANUP ON) "+name)
		return err
	}
	// CLUSTER is VACUUM FULL that can run in a transaction, and so have a lock timeout behind a pooler.
	return pgx.BeginFunc(ctx, b.readers, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "SET LOCAL lock_timeout = '5s'; CLUSTER "+name+" USING "+table+"_pkey")
		return err
	})
}
