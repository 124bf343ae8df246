package jsbridge

import (
	"strconv"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

func init() { methods["append"] = startAppend }

// batchArguments is an append as wasm/src/append.ts encodes it.
type batchArguments struct {
	Runs    []encodedRun `cbor:"runs"`
	ID      string       `cbor:"id"`
	Note    []byte       `cbor:"note"`
	Command []byte       `cbor:"command"`
}

type encodedRun struct {
	_        struct{} `cbor:",toarray"`
	Stream   string
	Expected string
	Events   []encodedEvent
}

type encodedEvent struct {
	_                 struct{} `cbor:",toarray"`
	Type              string
	SchemaVersion     uint32
	Payload, Metadata []byte
	Time              int64
}

func (a *batchArguments) convert() ([]core.Run, *core.AppendOptions, error) {
	runs := make([]core.Run, len(a.Runs))
	for i, run := range a.Runs {
		expected, err := core.ParseExpectation(run.Expected)
		if err != nil {
			return nil, nil, err
		}
		events := make([]core.NewEvent, len(run.Events))
		for e, event := range run.Events {
			events[e] = core.NewEvent{Type: event.Type, SchemaVersion: event.SchemaVersion, Payload: event.Payload, Metadata: event.Metadata}
			if event.Time != 0 {
				events[e].Time = time.UnixMilli(event.Time)
			}
		}
		runs[i] = core.Run{Stream: run.Stream, Expected: expected, Events: events}
	}
	return runs, &core.AppendOptions{ID: a.ID, Note: a.Note, Command: a.Command}, nil
}

type head struct {
	Version uint64 `cbor:"version"`
	Hash    string `cbor:"hash"`
}

func headOf(h core.Head) head { return head{h.Version, strconv.FormatUint(h.Hash, 16)} }

type appendResult struct {
	_                  struct{} `cbor:",toarray"`
	ID                 string
	Heads              []head
	Position           uint64
	Pending, Duplicate bool
}

func appendResultOf(result core.AppendResult, err error) (any, error) {
	heads := make([]head, len(result.Heads))
	for i, h := range result.Heads {
		heads[i] = headOf(h)
	}
	return &appendResult{ID: result.ID, Heads: heads, Position: result.Position, Pending: result.Pending, Duplicate: result.Duplicate}, err
}

// startAppend queues the append before it returns. So the appends of one message land in order,
// and are all queued before the first of them commits.
func startAppend(c *call, encoded []byte) error {
	if c.store == nil {
		return errClosed
	}
	var arguments batchArguments
	if err := decode(encoded, &arguments); err != nil {
		return err
	}
	runs, options, err := arguments.convert()
	if err != nil {
		return err
	}
	wait := c.store.StartAppend(runs, options)
	spawn(func() { c.finish(appendResultOf(wait(c.ctx))) })
	return nil
}
