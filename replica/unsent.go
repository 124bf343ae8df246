package replica

import (
	"context"
	"io"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

// CheckAllSent returns core.ErrUnsent if the outbox or the conflicts hold events that this replica
// wrote. Call it before deleting a replica's storage.
func (r *Replica) CheckAllSent(ctx context.Context) error {
	return r.View(ctx, func(v *core.View) error {
		outbox, err := v.OutboxState()
		if err != nil {
			return err
		}
		conflicts, err := readCount(v)
		if err == nil && outbox.Batches+conflicts.Own > 0 {
			return core.Errorf(core.ErrUnsent, "the server does not have %d pending appends and %d conflicts: sync, resolve or export them first",
				outbox.Batches, conflicts.Own)
		}
		return err
	})
}

// ExportUnsent writes, as a chunk, the pending events and then those of the replica's own conflicts.
// Their versions go on from the confirmed ones, so the chunk imports into a store with the same heads.
func (r *Replica) ExportUnsent(ctx context.Context, out io.Writer) error {
	var events []core.Event
	err := r.View(ctx, func(v *core.View) (err error) {
		if events, err = v.Pending(core.Filter{}, 0); err == nil {
			events, err = appendConflicting(v, events)
		}
		return err
	})
	if err != nil {
		return err
	}
	w := chunk.NewWriter(out, chunk.Header{})
	var encoded []byte
	for i := range events {
		// The first error sticks, and Close returns it.
		if i == 0 || events[i].Stream != events[i-1].Stream {
			_ = w.Heading(chunk.Heading{Stream: []byte(events[i].Stream)})
		}
		content := events[i].NewEvent()
		body := content.Body(events[i].Version)
		body.AppendID, body.Index = []byte(events[i].ID.Append), events[i].ID.Index
		encoded = body.Encode(encoded[:0])
		_ = w.Block(encoded)
	}
	if err := w.Close(); err != nil {
		return core.AsError(err)
	}
	return nil
}

func appendConflicting(v *core.View, events []core.Event) ([]core.Event, error) {
	conflicts, err := readConflicts(v)
	if err != nil {
		return nil, err
	}
	added := map[string]uint64{}
	for _, conflict := range conflicts {
		id := core.EventID{Append: conflict.ID}
		for i := 0; i < len(conflict.Runs) && conflict.Own; i++ {
			run := conflict.Runs[i]
			stream, err := v.Stream(run.Stream)
			if err != nil {
				return nil, err
			}
			for _, e := range run.Events {
				added[run.Stream]++
				events = append(events, core.Event{
					Stream: run.Stream, Version: stream.Head.Version + added[run.Stream], ID: id,
					Type: e.Type, SchemaVersion: e.SchemaVersion, Payload: e.Payload, Metadata: e.Metadata, Time: e.Time,
				})
				id.Index++
			}
		}
	}
	return events, nil
}
