package pgstore

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferrylog/ferrylog/core"
)

// transaction is a core.Snapshot. A view gets its one moment from REPEATABLE READ, and an update
// from the lock on the row of the table store.
type transaction struct {
	*backend
	ctx     context.Context
	writing bool
	conn    *pgxpool.Conn
	store   storeRow
	// stale says that an update began with another state than it expected.
	stale bool
	// failure is the error that ended the transaction on the server.
	failure error
	// streams and records hold what was read by key.
	streams map[string]core.StreamState
	records map[string][]byte
}

// Settings last for one transaction, since behind a pooler the session is not ours. Every statement
// here has one right plan, and these keep the planner to it when a table has outgrown its statistics.
const planSettings = `, set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)`

const (
	beginView   = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`
	beginUpdate = `BEGIN ISOLATION LEVEL READ COMMITTED`
	readStore   = `SELECT ` + storeColumns + planSettings + ` FROM {schema}.store WHERE singleton`
	// The timeout takes the lock away from a node that has frozen.
	lockStore = `SELECT ` + storeColumns + planSettings + `,
		set_config('idle_in_transaction_session_timeout', '30s', true),
		CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
		FROM {schema}.store WHERE singleton FOR UPDATE`
)

var errStale = core.Errorf(core.ErrUnavailable, "another node has committed meanwhile")

// A scanner takes each row of a result, and must not keep its bytes.
type scanner func(columns) error

func (tx *transaction) State() core.State { return tx.store.State }

// begin begins the transaction, unless a query has done so.
func (tx *transaction) begin() error {
	if tx.conn == nil && tx.failure == nil {
		tx.send(func(*pgx.Batch) {})
	}
	return tx.failure
}

// query runs a statement. An error from scan leaves the transaction usable.
func (tx *transaction) query(scan scanner, statement string, arguments ...any) error {
	var scanErr error
	tx.send(func(batch *pgx.Batch) {
		queue(batch, scan, &scanErr, tx.sql(statement), arguments...)
	})
	switch {
	case tx.failure != nil:
		return tx.failure
	case tx.stale:
		return errStale
	}
	return scanErr
}

func queue(batch *pgx.Batch, scan scanner, scanErr *error, statement string, arguments ...any) {
	batch.Queue(statement, arguments...).Query(func(rows pgx.Rows) error {
		for *scanErr == nil && rows.Next() {
			*scanErr = scan(rows.RawValues())
		}
		rows.Close()
		return rows.Err()
	})
}

// send makes one round trip. The first also begins the transaction.
func (tx *transaction) send(fill func(*pgx.Batch)) {
	if tx.failure != nil {
		return
	}
	var err error
	if tx.conn != nil {
		var batch pgx.Batch
		fill(&batch)
		err = tx.conn.SendBatch(tx.ctx, &batch).Close()
	} else {
		err = tx.sendFirst(fill)
	}
	if err != nil {
		tx.failure = storeError(err)
	}
}

func (tx *transaction) sendFirst(fill func(*pgx.Batch)) (err error) {
	pool, begin, read := tx.readers, beginView, readStore
	if tx.writing {
		pool, begin, read = tx.writer, beginUpdate, lockStore
	}
	for retry := true; ; retry = false {
		if tx.conn, err = pool.Acquire(tx.ctx); err != nil {
			return err
		}
		var batch pgx.Batch
		var found storeRow
		var scanErr error
		batch.Queue(begin)
		queue(&batch, found.scan, &scanErr, tx.sql(read))
		fill(&batch)
		err = tx.conn.SendBatch(tx.ctx, &batch).Close()
		answered := found.StoreID != ""
		switch {
		case scanErr != nil:
			return scanErr
		case err == nil && !answered:
			return errNoStoreRow
		case err == nil:
			tx.store, tx.stale = found, tx.writing && found != tx.store
			return nil
		case !retry || answered || tx.ctx.Err() != nil || !tx.conn.Conn().IsClosed():
			return err
		}
		// The connection died while it was idle, as when the server restarts, and so did the others.
		tx.conn.Release()
		pool.Reset()
	}
}

const rollbackTimeout = 5 * time.Second

// end rolls back what was not committed. The pool drops a connection on which that fails.
func (tx *transaction) end() {
	if tx.conn == nil {
		return
	}
	defer tx.conn.Release()
	if tx.conn.Conn().PgConn().TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.Background(), rollbackTimeout)
		defer cancel()
		_, _ = tx.conn.Exec(ctx, "ROLLBACK")
	}
}
