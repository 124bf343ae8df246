package replica

import (
	"cmp"
	"context"
	"slices"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
)

// reply is a response that has passed its checks.
type reply struct {
	*wire.Response
	cursor core.Cursor
	page   *core.Page
	// settlements are the batches that may leave the outbox with this page, and behind says that
	// the server has accepted others too.
	settlements []core.Settlement
	behind      bool
	// landed has the parked batches that the server has accepted after all, by id.
	landed map[string]core.Settlement
}

func (r *round) read(response *response) (*reply, error) {
	reply := &reply{Response: response.Response, landed: map[string]core.Settlement{}}
	var err error
	if reply.cursor, err = core.ParseCursor(response.Cursor); err != nil || response.Cursor == "" || len(response.Answers) != len(r.request.Ask) {
		return nil, core.Errorf(core.ErrMalformed, "the server's response does not fit the request")
	}
	rejections := map[int]*core.Error{}
	for _, rejection := range response.Rejections {
		rejections[rejection.Batch] = rejection.Reason
	}
	for i, batch := range r.own {
		// An acceptance with another digest is of other events that were given the same id.
		switch answer := response.Answers[i]; {
		case answer.State != wire.Accepted || answer.Digest != batch.digest:
			if i < len(r.request.Batches) && rejections[i] != nil {
				reply.settlements = append(reply.settlements, core.Settlement{Sequence: batch.sequence, Rejection: rejections[i]})
			}
		case answer.Position > reply.cursor.Position:
			reply.behind = true
		case batch.parked:
			reply.landed[batch.id] = core.Settlement{Sequence: batch.sequence, Position: answer.Position, Author: response.Subject}
		default:
			reply.settlements = append(reply.settlements, core.Settlement{Sequence: batch.sequence, Position: answer.Position, Author: response.Subject})
		}
	}
	reply.page, err = response.page()
	return reply, err
}

func (r *reply) caughtUp() bool { return r.cursor.Position == r.cursor.Newest }

// apply stores a response in one transaction: its page, its cursor and its verdicts.
func (s *session) apply(ctx context.Context, r *round, response *response) (result progress, err error) {
	reply, err := r.read(response)
	if err != nil {
		return result, err
	}
	if reply.Restart {
		s.search = nil
	}
	search := s.search.answered(response.Answers[len(r.own):])
	var state syncState
	err = s.replica.Update(ctx, func(tx *core.Tx) error {
		result, state = progress{cursor: reply.cursor}, r.state.clone()
		if current, err := state.stillStored(&tx.View); !current {
			return err
		}
		if early, err := r.shownEarly(tx, reply); err != nil || len(early) > 0 {
			state.StoreID, state.Subject, state.Seen = reply.StoreID, reply.Subject, append(state.Seen, early...)
			state.save(tx)
			return err
		}
		if err := reply.take(tx, &state, search); err != nil {
			return err
		}
		result.applied, result.caughtUp, result.events = true, reply.caughtUp() && state.Rebuild == nil, reply.page.Events()
		return nil
	})
	if err != nil || !result.applied {
		return progress{}, err
	}
	// The answers count only now: it takes their stored cursor to reveal a restore that undoes them.
	s.search = search
	s.behind = reply.behind || state.Rebuild != nil && slices.ContainsFunc(reply.settlements, func(s core.Settlement) bool { return s.Rejection == nil })
	if state.Rebuild != nil && reply.caughtUp() && reply.ShownLost && s.search == nil {
		s.search, err = startLossSearch(ctx, s.replica.Store)
	}
	return result, err
}

// shownEarly returns the queued or parked batches that the pages have, and the response says nothing
// about. Their events would show twice, so the page must wait for a request that asks.
func (r *round) shownEarly(tx *core.Tx, reply *reply) (ids []string, err error) {
	outbox, outboxErr := tx.OutboxState()
	conflicts, err := readCount(&tx.View)
	allAsked := outbox.Batches == 0 || outbox.Next == r.outbox.Next && uint64(len(r.request.Batches)) == r.outbox.Batches
	if err = cmp.Or(outboxErr, err); err != nil || allAsked && conflicts.Own == 0 {
		return nil, err
	}
	batches, err := r.unasked(&tx.View, append(reply.page.AppendIDs(reply.Subject), r.state.Seen...))
	for _, batch := range batches {
		ids = append(ids, batch.id)
	}
	return ids, err
}

// take applies the reply. In a rebuild, batches leave the outbox only with the swap, since their
// events would otherwise vanish from reads until then.
func (r *reply) take(tx *core.Tx, state *syncState, search *lossSearch) error {
	pulled := logState{r.cursor, r.Scope}
	if old := state.pulling(); state.StoreID != "" && !r.Restart && state.Rebuild == nil &&
		len(r.settlements)+len(state.Seen) == 0 && old.Cursor == pulled.Cursor && slices.Equal(old.Scope, pulled.Scope) {
		return nil
	}
	state.StoreID, state.Subject = r.StoreID, r.Subject
	if r.Restart {
		state.startRebuild()
	}
	shown := tx.View
	if state.Rebuild != nil {
		if err := tx.UseShadow(state.Rebuild.Cursor == core.Cursor{}); err != nil {
			return err
		}
	}
	*state.pulling() = pulled
	// Lost events are picked from what is stored, so a page with erasures must go in before that.
	searched := search != nil && search.finished && !r.page.Erases()
	swap := state.Rebuild != nil && r.caughtUp() && (!r.ShownLost || searched)
	erasures, err := tx.ApplyPage(r.page)
	if err == nil && (swap || state.Rebuild == nil) {
		err = unparkLanded(tx, r.landed)
	}
	if err == nil {
		err = eraseParked(tx, erasures)
	}
	if err == nil && swap && r.ShownLost {
		err = search.park(tx, &shown, pulled.Scope)
	}
	if err != nil {
		return err
	}
	if swap {
		tx.SwapLog()
		state.Shown, state.Rebuild = pulled, nil
	}
	if state.Rebuild == nil {
		state.Seen, err = nil, settle(tx, r.settlements)
	}
	if err == nil && len(erasures) > 0 {
		err = tx.PurgeSettled(erasures)
	}
	state.save(tx)
	return err
}
