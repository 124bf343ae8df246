package core

import (
	"context"

	"github.com/ferrylog/ferrylog/chunk"
)

// Run is the part of an append that goes to one stream. Without events it only checks the stream.
type Run struct {
	Stream   string
	Expected Expectation
	Events   []NewEvent
}

// AppendOptions are the optional parts of an append.
type AppendOptions struct {
	// Expected is for Append. With AppendMany, each Run has its own.
	Expected Expectation
	// ID makes the append safe to repeat: the same id again gives the first result and writes
	// nothing, and with other events it is ErrInvalid. It is random if left empty.
	ID string
	// Author is stamped on the events, with the time received. Each author has their own ids.
	// A replica refuses it, since its server names the author.
	Author string
	// Note and Command stay on a replica with the batch, and come back with a conflict. The note
	// says what the user meant, and the command is what the batch was decided from.
	Note, Command []byte
}

// AppendResult describes an append that is durable.
type AppendResult struct {
	ID string
	// Heads has the head after each run, and Head is the last of them.
	Heads []Head
	Head  Head
	// Position is that of the last event. It is 0 if there is none, and on a replica.
	Position uint64
	// Pending says that the append went to a replica's outbox, and the server has the last word.
	Pending bool
	// Duplicate says that the id had been used, and this is the result of that append.
	Duplicate bool
}

// Append adds events to one stream, and returns once they are durable.
func (s *Store) Append(ctx context.Context, stream string, events []NewEvent, options *AppendOptions) (AppendResult, error) {
	rest := orZero(options)
	run := Run{stream, rest.Expected, events}
	rest.Expected = Any
	return s.AppendMany(ctx, []Run{run}, &rest)
}

// AppendMany adds events to several streams in one transaction: all runs land, or none.
// A stream may have several runs, and each is checked against the head that those before it leave.
func (s *Store) AppendMany(ctx context.Context, runs []Run, options *AppendOptions) (AppendResult, error) {
	return s.StartAppend(runs, options)(ctx)
}

// StartAppend queues an AppendMany and returns at once, so that one goroutine can have many in
// flight. They land in the order of the calls. The caller must call wait, and leave the events
// unchanged until it returns.
func (s *Store) StartAppend(runs []Run, options *AppendOptions) (wait func(context.Context) (AppendResult, error)) {
	batch, size, err := s.newBatch(runs, orZero(options))
	if err != nil {
		return func(context.Context) (AppendResult, error) { return AppendResult{}, err }
	}
	var result AppendResult
	w := s.enqueue(&write{batches: []*Batch{batch}, bytes: size, stage: func(tx *Tx) (err error) {
		result, err = tx.append(batch)
		return err
	}})
	return func(ctx context.Context) (AppendResult, error) {
		if err := s.await(ctx, w); err != nil {
			return AppendResult{}, err
		}
		return result, nil
	}
}

// Append is AppendMany as a part of the transaction. If it fails, it has staged nothing.
func (tx *Tx) Append(runs []Run, options *AppendOptions) (AppendResult, error) {
	batch, _, err := tx.store.newBatch(runs, orZero(options))
	if err != nil {
		return AppendResult{}, err
	}
	return tx.append(batch)
}

func (s *Store) newBatch(runs []Run, options AppendOptions) (batch *Batch, size int, err error) {
	if options.Expected != Any {
		return nil, 0, Errorf(ErrInvalid, "with several runs, each has its own expectation")
	}
	batch = &Batch{
		ID: options.ID, Runs: runs, Note: options.Note, Command: options.Command,
		author: options.Author, now: toMillis(s.now()),
	}
	if batch.ID == "" {
		batch.ID, batch.fresh = NewID(s.random), true
	}
	size, err = batch.check()
	return batch, size, err
}

// append checks everything before it stages anything.
func (tx *Tx) append(batch *Batch) (AppendResult, error) {
	if tx.staged.Replica {
		return tx.appendToOutbox(batch)
	}
	if !batch.fresh {
		if first, found, err := tx.outcomeOf(batch); found || err != nil {
			return first, err
		}
	}
	streams, err := tx.streamsFor(batch.streams())
	if err != nil {
		return AppendResult{}, err
	}
	plan, err := tx.plan(batch, streams, func(stream *stagedStream) Head { return stream.Head })
	if err == nil {
		err = tx.checkRoom(len(plan.events))
	}
	if err != nil {
		return AppendResult{}, err
	}
	events := plan.events
	for i, run := range batch.Runs {
		for _, event := range events[:len(run.Events)] {
			tx.addEvent(streams[i], event.body, event.hash)
		}
		events = events[len(run.Events):]
	}
	position := uint64(0)
	if len(plan.events) > 0 {
		position = tx.staged.Last
	}
	result := newResult(batch.ID, plan.heads, position)
	if !batch.fresh {
		tx.putOutcome(batch, result)
	}
	return result, nil
}

func newResult(id string, heads []Head, position uint64) AppendResult {
	return AppendResult{ID: id, Heads: heads, Head: heads[len(heads)-1], Position: position}
}

// appendPlan is a batch that has passed its checks, encoded for the heads that it will land on.
type appendPlan struct {
	events []plannedEvent
	heads  []Head
}

type plannedEvent struct {
	body []byte
	hash uint64
}

// plan checks each run against the running head, which starts at headOf, and encodes the events.
func (tx *Tx) plan(batch *Batch, streams []*stagedStream, headOf func(*stagedStream) Head) (appendPlan, error) {
	plan := appendPlan{events: make([]plannedEvent, 0, batch.eventCount()), heads: make([]Head, len(batch.Runs))}
	var running map[*stagedStream]Head
	if len(batch.Runs) > 1 {
		running = make(map[*stagedStream]Head)
	}
	for i, run := range batch.Runs {
		head, again := running[streams[i]]
		if !again {
			head = headOf(streams[i])
		}
		if err := checkRun(i, &run, streams[i].Mark, head); err != nil {
			return plan, err
		}
		for e := range run.Events {
			body := batch.body(&run.Events[e], head.Version+1, len(plan.events))
			encoded := tx.encode(&body)
			hash := eventHash(&body)
			plan.events = append(plan.events, plannedEvent{encoded, hash})
			head = head.next(hash)
		}
		plan.heads[i] = head
		if running != nil {
			running[streams[i]] = head
		}
	}
	return plan, nil
}

func checkRun(index int, run *Run, mark chunk.Mark, head Head) error {
	var err *Error
	switch {
	case mark.Deleted:
		err = Errorf(ErrDeleted, "stream %q was deleted", run.Stream)
	case head.Version+uint64(len(run.Events)) > chunk.MaxNumber:
		err = Errorf(ErrTooLarge, "stream %q has run out of versions", run.Stream)
	default:
		return run.Expected.check(run.Stream, index, head)
	}
	err.Run = index
	return err.in(run.Stream)
}
