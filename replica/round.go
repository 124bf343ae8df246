package replica

import (
	"context"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
)

// pushBytes keeps an ordinary request below the 1 MB that many proxies allow.
const pushBytes = 512 << 10

// session makes the protocol's decisions, and does no I/O but the store's. A round is prepare, an
// exchange with the server, and apply. What it remembers only saves work: a crash may lose it.
type session struct {
	replica *Replica
	// behind says that the server has accepted batches which the pages have not reached yet.
	// Until they do, requests only ask about the outbox rather than push it again.
	behind bool
	// refused says that the server takes nothing from this replica. Until a response shows
	// otherwise, requests only ask, so that no events reach another store or go as another user's.
	refused bool
	search  *lossSearch
}

// round is a request, and what it was made from.
type round struct {
	state   syncState
	outbox  core.OutboxState
	request *wire.Request
	// own are the batches that the request asks about first. It pushes those at their front.
	own []ownBatch
}

type ownBatch struct {
	id               string
	sequence, digest uint64
	parked           bool
}

// progress is what a round came to.
type progress struct {
	// applied is false if the response was of no use, and the round is to be done again.
	applied  bool
	caughtUp bool
	cursor   core.Cursor
	events   uint64
}

func (s *session) prepare(ctx context.Context) (r *round, err error) {
	var window []core.Queued
	err = s.replica.View(ctx, func(v *core.View) (err error) {
		r, window = &round{}, nil
		if r.state, err = readState(v); err != nil {
			return err
		}
		if r.outbox, err = v.OutboxState(); err != nil || r.state.StoreID == "" {
			return err
		}
		if window, err = v.Outbox(wire.MaxBatches, pushBytes); err != nil {
			return err
		}
		for _, queued := range window {
			r.own = append(r.own, ownBatch{queued.ID, queued.Sequence, queued.Digest(), false})
		}
		seen, err := r.unasked(v, r.state.Seen)
		r.own = append(r.own, seen...)
		return err
	})
	if err != nil {
		return nil, err
	}
	pulling := r.state.pulling()
	r.request = &wire.Request{
		Version: wire.Version, StoreID: r.state.StoreID, Subject: r.state.Subject, Scope: r.state.Wanted,
		Held: pulling.Scope, Cursor: pulling.Cursor.String(), Shown: r.state.Shown.Cursor.String(),
	}
	if !s.behind && !s.refused {
		batches := make([]core.Batch, len(window))
		for i := range window {
			batches[i] = window[i].Batch
		}
		r.request.Batches, r.request.Events = wire.Pack(batches)
	}
	for _, batch := range r.own {
		r.request.Ask = append(r.request.Ask, wire.Question{ID: batch.id})
	}
	if s.search != nil && (r.state.Rebuild == nil || s.search.rebuild != r.state.Rebuilds) {
		s.search = nil
	}
	r.request.Ask = append(r.request.Ask, s.search.nextQuestions()...)
	return r, nil
}

// idle says whether the round has nothing to do but wait for the server's news.
func (r *round) idle() bool {
	return len(r.request.Ask) == 0 && r.state.Rebuild == nil && r.state.StoreID != ""
}

// following guesses the next round's request, if this one only pulled and left more to pull.
func (r *round) following(response *wire.Response) *wire.Request {
	cursor, err := core.ParseCursor(response.Cursor)
	if err != nil || cursor.Position == cursor.Newest || len(r.request.Ask) > 0 {
		return nil
	}
	next := *r.request
	next.StoreID, next.Subject, next.WaitMillis = response.StoreID, response.Subject, 0
	if next.Held, next.Cursor = response.Scope, response.Cursor; r.state.Rebuild == nil && !response.Restart {
		next.Shown = response.Cursor
	}
	return &next
}

// unasked returns those of the ids that are queued or parked, and that the round does not ask about.
func (r *round) unasked(v *core.View, ids []string) (batches []ownBatch, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	asked := make(map[ownBatch]bool, len(r.own))
	for _, batch := range r.own {
		asked[batch] = true
	}
	receipts, err := v.Receipts(ids)
	for i := 0; i < len(receipts) && err == nil; i++ {
		receipt := receipts[i]
		if receipt == nil || receipt.Verdict != core.VerdictPending && receipt.Verdict != core.VerdictRejected {
			continue
		}
		if batch := (ownBatch{ids[i], receipt.Sequence, receipt.Digest, receipt.Verdict == core.VerdictRejected}); !asked[batch] {
			asked[batch], batches = true, append(batches, batch)
		}
	}
	return batches, err
}
