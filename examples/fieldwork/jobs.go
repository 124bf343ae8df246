package main

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferrylog/ferrylog/app"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/server"
)

// A job is a stream, jobs/TEAM/ID. web/jobs.ts declares the same events.
type (
	opened struct {
		Title string `json:"title"`
	}
	claimed struct{}
)

var events = app.Declare[any](app.Type[opened]("Opened"), app.Type[claimed]("Claimed"))

// validate keeps out what the read model could not take: one such event would stop it for everyone.
func validate(_ context.Context, _ server.Grant, runs []core.Run) error {
	decoded, err := events.DecodeRuns(runs)
	if err != nil {
		return core.Errorf(core.ErrInvalid, "%v", err)
	}
	for _, event := range decoded {
		if job, ok := event.Data.(opened); ok && (job.Title == "" || strings.ContainsRune(job.Title, 0)) {
			return core.Errorf(core.ErrInvalid, "a job needs a title, in plain text")
		}
	}
	return nil
}

// jobsTable keeps the table jobs up to date. A batch may come twice, so each statement is safe to repeat.
func jobsTable(db *pgxpool.Pool) app.Consumer {
	return app.Consumer{
		Name:   "jobs-table",
		Filter: core.Filter{Path: "jobs"},
		Handle: func(ctx context.Context, batch []core.Event) error {
			var statements pgx.Batch
			for _, stored := range batch {
				event, err := events.Decode(stored)
				if err != nil {
					return err
				}
				switch data := event.Data.(type) {
				case opened:
					statements.Queue(`INSERT INTO jobs VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, event.Stream, data.Title, event.Author)
				case claimed:
					statements.Queue(`UPDATE jobs SET claimed_by = coalesce(claimed_by, $2) WHERE stream = $1`, event.Stream, event.Author)
				}
			}
			return db.SendBatch(ctx, &statements).Close()
		},
		// Any erasure takes the stream's first event, and a job is nothing without that.
		Erased: func(ctx context.Context, erasure core.Erasure) error {
			_, err := db.Exec(ctx, `DELETE FROM jobs WHERE stream = $1`, erasure.Stream)
			return err
		},
		Reset: func(ctx context.Context) error {
			_, err := db.Exec(ctx, `TRUNCATE jobs`)
			return err
		},
	}
}
