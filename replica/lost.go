package replica

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
)

const questionsPerRound = 10_000

// lossSearch finds out what a restored server has lost, between the end of a rebuild and its swap.
// The suspects are every batch that this replica had accepted, in scope or not, and the events of
// others where the old and the new log part ways. The server says which of them it has accepted.
type lossSearch struct {
	// rebuild is the syncState.Rebuilds that the search belongs to.
	rebuild uint64
	subject string
	// questions has the suspects that the server has not cleared, with the lost ones first. Those are
	// asked about again in every round, so that the last answers are of the moment of the swap.
	questions []wire.Question
	lost      map[wire.Question]bool
	finished  bool
}

func startLossSearch(ctx context.Context, store *core.Store) (search *lossSearch, err error) {
	err = store.View(ctx, func(v *core.View) error {
		state, err := readState(v)
		if search = nil; err != nil || state.Rebuild == nil {
			return err
		}
		search = &lossSearch{rebuild: state.Rebuilds, subject: state.Subject, lost: map[wire.Question]bool{}}
		shadow, err := v.ShadowView()
		if err != nil {
			return err
		}
		suspects, err := search.suspects(v, shadow, state.Rebuild.Scope, false)
		for _, suspect := range suspects {
			if suspect.question.ID != "" {
				search.questions = append(search.questions, suspect.question)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return search, nil
}

func (s *lossSearch) nextQuestions() []wire.Question {
	if s == nil {
		return nil
	}
	return s.questions[:min(len(s.questions), 2*len(s.lost)+questionsPerRound)]
}

// answered returns the search as it stands after the answers to nextQuestions.
func (s *lossSearch) answered(answers []wire.Answer) *lossSearch {
	if s == nil {
		return nil
	}
	next := &lossSearch{rebuild: s.rebuild, subject: s.subject, lost: map[wire.Question]bool{}, finished: len(answers) == len(s.questions)}
	for i, answer := range answers {
		if answer.State == wire.NotAccepted {
			next.lost[s.questions[i]], next.questions = true, append(next.questions, s.questions[i])
		}
	}
	next.questions = append(next.questions, s.questions[len(answers):]...)
	return next
}

// suspect is an append that the server may have lost, with what the old log has of it.
type suspect struct {
	// question has no ID for events that came without one, which nobody can be asked about.
	question wire.Question
	// receipt is set for the replica's own batch.
	receipt *core.Receipt
	events  []core.Event
}

// suspects returns the replica's own batches in the order of their acceptance, then others' appends.
// With onlyLost, it leaves out those that the server has, and gathers the events of the rest.
func (s *lossSearch) suspects(old, rebuilt *core.View, scope core.Scope, onlyLost bool) ([]*suspect, error) {
	var suspects []*suspect
	own := map[string]*suspect{}
	err := old.EachReceipt(func(id string, receipt *core.Receipt) {
		if receipt.Verdict == core.VerdictAccepted && receipt.Author == s.subject {
			own[id] = &suspect{question: wire.Question{ID: id}, receipt: receipt}
			suspects = append(suspects, own[id])
		}
	})
	if err != nil {
		return nil, err
	}
	forks, err := findForks(old, rebuilt, scope)
	if err != nil {
		return nil, err
	}
	var others []*suspect
	err = eachEvent(old, func(event core.Event) {
		if mine := own[event.ID.Append]; mine != nil && event.Author == s.subject {
			if s.lost[mine.question] {
				mine.events = append(mine.events, event)
			}
			return
		}
		if fork, forked := forks[event.Stream]; !forked || event.Version < fork {
			return
		}
		question := wire.Question{ID: event.ID.Append, Author: event.Author, Stream: event.Stream}
		if n := len(others); n == 0 || !sameAppend(others[n-1].question, question) {
			others = append(others, &suspect{question: question})
		}
		if last := others[len(others)-1]; onlyLost {
			last.events = append(last.events, event)
		}
	})
	sort.Slice(suspects, func(a, b int) bool { return suspects[a].receipt.Position < suspects[b].receipt.Position })
	return slices.DeleteFunc(append(suspects, others...), func(found *suspect) bool {
		return onlyLost && found.question.ID != "" && !s.lost[found.question]
	}), err
}

func sameAppend(a, b wire.Question) bool {
	return a.ID == b.ID && a.Author == b.Author && (a.ID != "" || a.Stream == b.Stream)
}

func eachEvent(v *core.View, visit func(core.Event)) error {
	for cursor := (core.Cursor{}); cursor.Position < v.State().Last; {
		notices, next, err := v.Notices(core.Filter{}, cursor)
		if err != nil {
			return err
		}
		for _, notice := range notices {
			for _, event := range notice.Events {
				visit(event)
			}
		}
		cursor = next
	}
	return nil
}

// findForks returns, for each stream in scope whose old events the new log does not all have, the
// first version that differs. A stream with a new erasure has none: no copy of it may be parked.
func findForks(old, rebuilt *core.View, scope core.Scope) (map[string]uint64, error) {
	const pageStreams = 1024
	forks := map[string]uint64{}
	for ids := (core.Range{}); ; {
		before, err := old.ScanStreams(ids, pageStreams)
		if err != nil || len(before) == 0 {
			return forks, err
		}
		names := make([]string, len(before))
		for i := range before {
			names[i] = before[i].ID
		}
		after, err := rebuilt.Streams(names)
		for i := 0; i < len(after) && err == nil; i++ {
			if scope.Covers(names[i]) && !after[i].Mark.Deleted && after[i].Mark.Through <= before[i].Mark.Through {
				forks[names[i]], err = firstDifference(old, rebuilt, before[i], after[i])
			}
		}
		if err != nil {
			return nil, err
		}
		ids.From = names[len(names)-1] + "\x00"
	}
}

func firstDifference(old, rebuilt *core.View, before, after core.StreamState) (version uint64, err error) {
	differs := func(version uint64) bool {
		a, oldErr := old.HeadAt(before, version)
		b, newErr := rebuilt.HeadAt(after, version)
		err = cmp.Or(err, oldErr, newErr)
		return a != b
	}
	first, common := before.Mark.Through+1, min(before.Head.Version, after.Head.Version)
	if common < first || !differs(common) {
		return common + 1, err
	}
	offset := sort.Search(int(common-first), func(i int) bool { return differs(first + uint64(i)) })
	return first + uint64(offset), err
}

// park keeps the lost appends as conflicts. The transaction is on the shadow log.
func (s *lossSearch) park(tx *core.Tx, old *core.View, scope core.Scope) error {
	lost, err := s.suspects(old, &tx.View, scope, true)
	if err != nil {
		return err
	}
	var group string
	for _, suspect := range lost {
		conflict, err := suspect.conflict(tx)
		if err == nil && suspect.receipt != nil {
			err = tx.SetVerdict(conflict.ID, core.VerdictRejected, core.ErrServerLost)
		}
		if err != nil {
			return err
		}
		if conflict.Group = group; suspect.receipt == nil {
			conflict.ID = ""
		}
		if group, err = park(tx, conflict); err != nil {
			return err
		}
	}
	return nil
}

func (s *suspect) conflict(tx *core.Tx) (*Conflict, error) {
	conflict := &Conflict{
		ID:       s.question.ID,
		Reason:   core.Errorf(core.ErrServerLost, "the server was restored or replaced, and no longer has these events"),
		ReadOnly: true, Own: s.receipt != nil,
	}
	var events []core.NewEvent
	for _, event := range s.events {
		stream, err := tx.Stream(event.Stream)
		if err != nil {
			return nil, err
		}
		if stream.Deleted {
			continue
		}
		if n := len(conflict.Runs); n == 0 || conflict.Runs[n-1].Stream != event.Stream {
			conflict.Runs = append(conflict.Runs, core.Run{Stream: event.Stream})
		}
		run := &conflict.Runs[len(conflict.Runs)-1]
		run.Events, events, conflict.Author = append(run.Events, event.NewEvent()), append(events, event.NewEvent()), event.Author
	}
	if s.receipt != nil {
		whole := core.Batch{ID: s.question.ID, Attempt: s.receipt.Attempt}
		if whole.Runs, _, _ = core.Fill(s.receipt.Shape, events); whole.Runs != nil && whole.Digest() == s.receipt.Digest {
			conflict.Batch, conflict.ReadOnly = whole, false
		}
	}
	return conflict, nil
}
