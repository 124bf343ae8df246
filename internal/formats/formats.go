// Package formats keeps, in testdata, small stores that each version of the stored format has
// written, and tests that this build reads them exactly. The files of a version never change.
// The command in generate adds a new version.
package formats

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"strings"

	"github.com/ferrylog/ferrylog/app"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/replica"
)

// Records are the values of an IndexedDB database, by object store and key.
type Records map[string]map[uint64][]byte

// RecordsOf returns what idbstore would have stored in the engine's place.
func RecordsOf(engine *memstore.Engine) Records {
	records := Records{}
	for _, name := range packed.PartitionNames {
		records[name] = map[uint64][]byte{}
	}
	for key, value := range engine.Dump() {
		records[key.Partition.String()][key.Number] = value
	}
	return records
}

// Added is the event that the kept projection folds.
type Added struct{ Amount int }

// Events declares Added.
var Events = app.Declare[Added](app.Type[Added]("Added"))

// Total is the projection whose checkpoint is kept. It calls folded for each event that it folds.
func Total(store *core.Store, folded func()) (*app.Projection[int], error) {
	add := func(total int, event app.Event[Added]) int {
		folded()
		return total + event.Data.Amount
	}
	fold := app.Fold[Added, int]{Name: "total", Events: Events, Cases: []app.Case[int]{app.On(add)}}
	return app.Project(store, fold, app.Source{Path: "sum"})
}

// AppendOnce makes the append whose outcome is kept.
func AppendOnce(ctx context.Context, store *core.Store) (core.AppendResult, error) {
	return store.Append(ctx, "once", []core.NewEvent{{Type: "Empty"}}, &core.AppendOptions{ID: "once", Expected: core.AtVersion(0)})
}

// Describe lists all that reads show of a store, a line for each thing. A failure is a line too.
func Describe(ctx context.Context, store *core.Store) string {
	var text strings.Builder
	state, err := store.State(ctx)
	fmt.Fprintln(&text, "store", state.StoreID, err)
	list(&text, "event", store.ReadAll(ctx, nil), describeEvent)
	list(&text, "stream", store.ListStreams(ctx, nil), func(s core.StreamInfo) string {
		var events strings.Builder
		list(&events, "", store.ReadStream(ctx, s.Stream, nil), describeEvent)
		return fmt.Sprintf("%s head=%s pending=%d first=%d deleted=%t events=%s", s.Stream, s.Head, s.Pending, s.First, s.Deleted, digest(events.String()))
	})
	list(&text, "erasure", store.Erasures(ctx, nil), func(e core.Erasure) string {
		return fmt.Sprintf("%s before=%d deleted=%t", e.Stream, e.Before, e.Deleted)
	})
	return text.String()
}

// DescribeReplica is Describe with the outbox and the conflicts.
func DescribeReplica(ctx context.Context, r *replica.Replica) string {
	status, statusErr := r.Status(ctx)
	conflicts, conflictsErr := r.Conflicts(ctx)
	text := Describe(ctx, r.Store) + fmt.Sprintln("outbox", status.Pending, statusErr, conflictsErr)
	for _, c := range conflicts {
		text += fmt.Sprintf("conflict %s %s attempt=%d own=%t note=%s\n", c.ID, c.Reason.Code, c.Attempt, c.Own, c.Note)
		for _, run := range c.Runs {
			for _, event := range run.Events {
				text += fmt.Sprintf("parked %s expected=%s %s %s\n", run.Stream, run.Expected, event.Type, event.Payload)
			}
		}
	}
	return text
}

func list[T any](text *strings.Builder, kind string, items iter.Seq2[T, error], describe func(T) string) {
	for item, err := range items {
		if err != nil {
			fmt.Fprintln(text, "error", err)
			return
		}
		fmt.Fprintln(text, kind, describe(item))
	}
}

func describeEvent(e core.Event) string {
	return fmt.Sprintf("%d %s@%d %s %s %s schema=%d metadata=%q time=%d author=%q received=%d", e.Position, e.Stream, e.Version,
		e.ID, e.Type, digest(string(e.Payload)), e.SchemaVersion, e.Metadata, e.Time.UnixMilli(), e.Author, e.ReceivedAt.UnixMilli())
}

func digest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }
