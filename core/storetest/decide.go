package storetest

import (
	"sync/atomic"

	"github.com/ferrylog/ferrylog/core"
)

var decideTests = []test{
	{"InOrderAndOnce", decidesInOrderAndOnce},
	{"RejectionBindsOneAttempt", rejectionBindsOneAttempt},
	{"RefusalUndoesNoAcceptance", refusalUndoesNothing},
	{"RacingCopiesLandOnce", racingCopiesLandOnce},
}

func proposal(id string, attempt uint64, stream string, expected core.Expectation) core.Proposal {
	runs := []core.Run{{Stream: stream, Expected: expected, Events: events(id)}}
	return core.Proposal{ID: id, Attempt: attempt, Runs: runs}
}

// decides checks the code of each proposal's rejection, or "accepted".
func (s *subject) decides(author string, proposals []core.Proposal, want ...core.Code) {
	s.t.Helper()
	same(s, "the verdicts", mapped(need(s.Decide(s.ctx, author, proposals))(s.t), func(rejection *core.Error) core.Code {
		if rejection == nil {
			return accepted
		}
		return rejection.Code
	}), want)
}

const accepted core.Code = "accepted"

func decidesInOrderAndOnce(s *subject) {
	s.ok(s.DeleteStream(s.ctx, "gone"))
	proposals := []core.Proposal{
		proposal("first", 1, "a", core.NoStream),
		proposal("rival", 1, "a", core.NoStream),
		proposal("late", 1, "gone", core.Any),
		proposal("nameless", 1, "", core.Any),
		proposal("next", 1, "a", core.Exists),
	}
	want := []core.Code{accepted, core.ErrConflict, core.ErrDeleted, core.ErrInvalid, accepted}
	s.decides("ada", proposals, want...)
	s.reopen()
	s.unchangedBy(func() { s.decides("ada", proposals, want...) })
	s.holds("a@1 a@2")
	last := s.all()[1]
	equal(s, "the stamps", [2]string{last.Author, last.ID.Append}, [2]string{"ada", "next"})

	var found []core.Acceptance
	s.ok(s.View(s.ctx, func(v *core.View) (err error) {
		found, err = v.Acceptances([]core.AppendRef{
			{Author: "ada", ID: "next", Stream: "a"}, {Author: "ada", ID: "next", Stream: "b"}, {Author: "bo", ID: "next"}, {Author: "ada", ID: "rival"},
		})
		return err
	}))
	same(s, "the acceptances", found, []core.Acceptance{{Accepted: true, Position: last.Position, Digest: proposals[4].Digest()}, {}, {}, {}})
	s.decides("bo", proposals[4:], accepted)
	s.holds("a@1 a@2 a@3")
}

func rejectionBindsOneAttempt(s *subject) {
	first, second := []core.Proposal{proposal("id", 1, "a", core.Exists)}, []core.Proposal{proposal("id", 2, "a", core.Exists)}
	s.decides("ada", first, core.ErrConflict)
	s.add("a", "1")
	s.decides("ada", first, core.ErrConflict)
	s.decides("ada", second, accepted)
	s.holds("a@1 a@2")
}

func refusalUndoesNothing(s *subject) {
	proposals := []core.Proposal{proposal("landed", 1, "a", core.Any), proposal("refused", 1, "a", core.Any)}
	s.decides("ada", proposals[:1], accepted)
	for i := range proposals {
		proposals[i].Refusal = core.Errorf(core.ErrForbidden, "it quotes a secret")
	}
	s.decides("ada", proposals, accepted, core.ErrForbidden)
	equal(s, "the refusal's text is stored", s.stores("secret"), false)
	proposals[1].Refusal = nil
	s.decides("ada", proposals, accepted, core.ErrForbidden)
	s.holds("a@1")
}

func racingCopiesLandOnce(s *subject) {
	var rejected atomic.Int32
	s.together(4, func(_ int, store *core.Store) error {
		for _, id := range []string{"one", "two", "three", "four"} {
			rejections, err := store.Decide(s.ctx, "ada", []core.Proposal{proposal(id, 1, id, core.NoStream)})
			if err != nil {
				return err
			}
			if rejections[0] != nil {
				rejected.Add(1)
			}
		}
		return nil
	})
	equal(s, "the number of rejections", rejected.Load(), 0)
	s.holds("one@1 two@1 three@1 four@1")
}
