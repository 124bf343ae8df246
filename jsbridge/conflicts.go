package jsbridge

import (
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/replica"
)

func init() {
	handleOnReplica("conflicts", emitConflicts)
	handleOnReplica("retry", func(c *call, r *replica.Replica, ids []string) (any, error) {
		return nil, r.Retry(c.ctx, ids...)
	})
	handleOnReplica("discard", func(c *call, r *replica.Replica, ids []string) (any, error) {
		return nil, r.Discard(c.ctx, ids...)
	})
	handleOnReplica("replace", func(c *call, r *replica.Replica, arguments struct {
		Conflict string
		Batch    batchArguments
	}) (any, error) {
		runs, options, err := arguments.Batch.convert()
		if err != nil {
			return nil, err
		}
		return appendResultOf(r.Replace(c.ctx, arguments.Conflict, runs, options))
	})
}

func conflictOf(conflict *replica.Conflict) any {
	runs := make([]encodedRun, len(conflict.Runs))
	for i, run := range conflict.Runs {
		runs[i] = encodedRun{Stream: run.Stream, Expected: run.Expected.String(), Events: make([]encodedEvent, len(run.Events))}
		for e, event := range run.Events {
			runs[i].Events[e] = encodedEvent{
				Type: event.Type, SchemaVersion: max(event.SchemaVersion, 1),
				Payload: event.Payload, Metadata: event.Metadata, Time: max(event.Time.UnixMilli(), 0),
			}
		}
	}
	return &struct {
		ID       string       `cbor:"id"`
		Group    string       `cbor:"group"`
		Own      bool         `cbor:"own"`
		ReadOnly bool         `cbor:"readOnly"`
		Author   string       `cbor:"author,omitempty"`
		Reason   *core.Error  `cbor:"reason"`
		Runs     []encodedRun `cbor:"runs"`
		Note     []byte       `cbor:"note"`
		Command  []byte       `cbor:"command"`
	}{conflict.ID, conflict.Group, conflict.Own, conflict.ReadOnly, conflict.Author, conflict.Reason, runs, conflict.Note, conflict.Command}
}

// emitConflicts sends the list, and with watch each later one. An item is a part of a list, and
// whether that is its last.
func emitConflicts(c *call, r *replica.Replica, watch bool) (any, error) {
	const partSize = 256
	for conflicts, err := range r.WatchConflicts(c.ctx) {
		for last := false; err == nil && !last; {
			part := make([]any, min(partSize, len(conflicts)))
			for i := range part {
				part[i] = conflictOf(&conflicts[i])
			}
			conflicts = conflicts[len(part):]
			last = len(conflicts) == 0
			err = c.emit([]any{part, last})
		}
		if err != nil || !watch {
			return nil, err
		}
	}
	return nil, nil
}
