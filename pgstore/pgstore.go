// Package pgstore keeps a Ferrylog store in PostgreSQL 13 or later, with one row for each event.
// Any number of processes may have the same store open. docs/postgresql.md describes the tables.
package pgstore

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferrylog/ferrylog/core"
)

// Options are the optional parts of Open. Nil gives the defaults.
type Options struct {
	// Schema holds the store's tables, and is created if need be. It can also be given as the URL
	// parameter "schema". The default is "ferrylog".
	Schema string
	// RewriteMiB is the size of the largest table that Purge rewrites, which holds up every reader
	// and writer meanwhile. A larger one is only vacuumed. It can also be given as the URL parameter
	// "rewrite_mib". The default is 256, and a negative number means never.
	RewriteMiB int
	// MustExist refuses a schema that holds no store (core.ErrInvalid), instead of creating one there.
	MustExist bool
	// Store is passed to core.New.
	Store *core.Options
}

const (
	defaultSchema         = "ferrylog"
	defaultRewriteMiB     = 256
	defaultReaders        = 8
	defaultConnectTimeout = 10 * time.Second
	// readBufferBytes replaces the 8 KiB of pgx, which costs a long read a system call for each.
	readBufferBytes    = 128 << 10
	maxIdentifierBytes = 63
)

// Open opens the store in a database, and creates it if it is not there. The URL takes all that
// pgxpool.ParseConfig does, the PG* environment variables included. The context bounds only Open.
func Open(ctx context.Context, url string, options *Options) (*core.Store, error) {
	backend, err := openBackend(ctx, url, options)
	if err != nil {
		return nil, err
	}
	return core.New(backend, cmp.Or(options, &Options{}).Store), nil
}

func openBackend(ctx context.Context, url string, options *Options) (core.Backend, error) {
	config, settings, err := configure(url, *cmp.Or(options, &Options{}))
	if err != nil {
		return nil, err
	}
	b := &backend{schema: pgx.Identifier{settings.Schema}.Sanitize(), rewriteBytes: int64(settings.RewriteMiB) << 20}
	direct, err := b.prepare(ctx, config.ConnConfig, settings.Schema, settings.MustExist)
	if err != nil {
		return nil, storeError(err)
	}
	if direct {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement
	}
	// Commits have a connection of their own, so that readers cannot starve them.
	writerConfig := config.Copy()
	writerConfig.MaxConns, writerConfig.MinConns, writerConfig.MinIdleConns = 1, 0, 0
	if b.readers, err = pgxpool.NewWithConfig(context.Background(), config); err != nil {
		return nil, storeError(err)
	}
	if b.writer, err = pgxpool.NewWithConfig(context.Background(), writerConfig); err != nil {
		b.readers.Close()
		return nil, storeError(err)
	}
	b.hints = startHints(b.readers, settings.Schema, direct)
	return b, nil
}

// configure reads the URL, and fills in the options from it and from the defaults.
func configure(url string, options Options) (*pgxpool.Config, Options, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, options, core.Errorf(core.ErrInvalid, "%w", err)
	}
	parameters := config.ConnConfig.RuntimeParams
	rewriteMiB, err := strconv.Atoi(cmp.Or(parameters["rewrite_mib"], "0"))
	if err != nil {
		return nil, options, core.Errorf(core.ErrInvalid, "rewrite_mib is %q, and must be a whole number", parameters["rewrite_mib"])
	}
	if inURL := parameters["schema"]; inURL != "" && options.Schema != "" && inURL != options.Schema {
		return nil, options, core.Errorf(core.ErrInvalid, "the URL names schema %q, and the options name %q", inURL, options.Schema)
	}
	options.Schema = cmp.Or(options.Schema, parameters["schema"], defaultSchema)
	options.RewriteMiB = cmp.Or(options.RewriteMiB, rewriteMiB, defaultRewriteMiB)
	if len(options.Schema) > maxIdentifierBytes || strings.Contains(options.Schema, "\x00") {
		return nil, options, core.Errorf(core.ErrInvalid, "the schema name %q is over 63 bytes or has a NUL", options.Schema)
	}
	delete(parameters, "schema")
	delete(parameters, "rewrite_mib")
	parameters["client_encoding"] = "UTF8"
	parameters["application_name"] = cmp.Or(parameters["application_name"], "ferrylog")
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, defaultConnectTimeout)
	// This mode has binary results, but no named statements, which a pooler could not follow.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	config.ConnConfig.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, readBufferBytes), w)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = max(defaultReaders, config.MinConns)
	}
	return config, options, nil
}

type backend struct {
	// schema is quoted, ready for SQL.
	schema          string
	rewriteBytes    int64
	readers, writer *pgxpool.Pool
	hints           *hints
	// expected is the state that the last Update left, and only Update uses it.
	expected storeRow
	// bodyBytes is the mean size of the rows that were read last, which sizes the next LIMIT.
	bodyBytes atomic.Int64
}

// sql puts the store's schema into a statement.
func (b *backend) sql(statement string) string {
	return strings.ReplaceAll(statement, "{schema}", b.schema)
}

func (b *backend) View(ctx context.Context, read func(core.Snapshot) error) error {
	tx := &transaction{backend: b, ctx: ctx}
	// The caller need not wait for the round trip that ends a view. Closing the pool does.
	defer func() { go tx.end() }()
	if err := tx.begin(); err != nil {
		return err
	}
	return read(tx)
}

// updateTimeout frees the store's writers from a server that has stopped answering.
const updateTimeout = 10 * time.Minute

// Update saves a round trip by taking the lock together with the first read. Until then it goes by
// the state that it left last time, and it decides again, under the lock, if that proves stale.
func (b *backend) Update(ctx context.Context, decide func(core.Snapshot) (*core.Commit, error)) error {
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	tx := &transaction{backend: b, ctx: ctx, writing: true, store: b.expected}
	defer tx.end()
	if b.expected == (storeRow{}) {
		if err := tx.begin(); err != nil {
			return err
		}
		tx.stale = false
	}
	commit, err := decide(tx)
	if _ = tx.begin(); tx.stale {
		tx.stale = false
		commit, err = decide(tx)
	}
	if tx.failure != nil {
		return tx.failure
	}
	if err == nil && commit != nil {
		err = tx.commit(commit)
	}
	b.expected = tx.store
	return err
}

func (b *backend) Watch(hint func()) { b.hints.hint.Store(&hint) }

func (b *backend) Close() error {
	b.hints.stop()
	b.writer.Close()
	b.readers.Close()
	return nil
}
