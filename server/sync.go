package server

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
)

// maxSyncWait stays below the idle time-outs of common proxies.
const maxSyncWait = 25 * time.Second

// syncCall is one round of a replica's sync.
type syncCall struct {
	*call
	request       wire.Request
	cursor, shown core.Cursor
	response      wire.Response
}

func serveSync(c *call) error {
	s := &syncCall{call: c}
	if err := s.read(); err != nil {
		return err
	}
	var err error
	if len(s.request.Batches)+len(s.request.Erase) > 0 {
		err = s.write()
	}
	if err == nil {
		err = s.pull()
	}
	if err != nil {
		return err
	}
	c.setType(wire.MediaType)
	return wire.Write(c, &s.response)
}

func (s *syncCall) read() error {
	body, err := io.ReadAll(s.body)
	if err == nil {
		err = wire.Decode(body, &s.request)
	}
	if err != nil {
		return err
	}
	r := &s.request
	// Held is only compared, and has as many paths as the grant.
	if len(r.Batches) > wire.MaxBatches || len(r.Scope) > wire.MaxPaths {
		return core.Errorf(core.ErrTooLarge, "a sync request takes at most %d batches and %d paths", wire.MaxBatches, wire.MaxPaths)
	}
	var cursorErr, shownErr error
	s.cursor, cursorErr = core.ParseCursor(r.Cursor)
	s.shown, shownErr = core.ParseCursor(r.Shown)
	s.response.Version = wire.Version
	return cmp.Or(cursorErr, shownErr, r.Scope.Check())
}

// bound names the store and the subject in the response, and says whether the replica expects them.
func (s *syncCall) bound(state core.State) bool {
	s.response.StoreID, s.response.Subject = state.StoreID, s.grant.Subject
	return cmp.Or(s.request.StoreID, state.StoreID) == state.StoreID && cmp.Or(s.request.Subject, s.grant.Subject) == s.grant.Subject
}

func (s *syncCall) write() error {
	if s.request.StoreID == "" || s.request.Subject == "" {
		return core.Errorf(core.ErrInvalid, "a sync request that writes must name the store and the subject")
	}
	state, err := s.store.State(s.ctx)
	if err != nil || !s.bound(state) {
		return err
	}
	if len(s.request.Erase) > 0 {
		if err := s.erase(s.request.Erase); err != nil {
			return err
		}
	}
	batches, err := wire.Unpack(s.request.Batches, s.request.Events)
	proposals := make([]core.Proposal, len(batches))
	for i := 0; i < len(batches) && err == nil; i++ {
		// Decide rejects a batch that fails its check, and the validator need not see one.
		if proposals[i].Batch = batches[i]; batches[i].Check() == nil {
			proposals[i].Refusal, err = s.checkRuns(batches[i].Runs)
		}
	}
	if err != nil {
		return err
	}
	rejections, err := s.store.Decide(s.ctx, s.grant.Subject, proposals)
	for i := 0; i < len(rejections) && err == nil; i++ {
		if rejections[i] != nil {
			s.response.Rejections = append(s.response.Rejections, wire.Rejection{Batch: i, Reason: s.redact(rejections[i])})
		}
	}
	return err
}

// pull fills in the page. A request that only pulls waits until there is something to tell.
func (s *syncCall) pull() error {
	wait := time.Duration(min(s.request.WaitMillis, uint64(maxSyncWait.Milliseconds()))) * time.Millisecond
	if wait == 0 || len(s.request.Batches)+len(s.request.Ask)+len(s.request.Erase) > 0 {
		return s.store.View(s.ctx, s.answer)
	}
	watcher := s.store.Watch(s.request.Scope.Intersect(s.grant.Read))
	defer watcher.Stop()
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	for last := false; ; {
		err := s.store.View(s.ctx, s.answer)
		if r := &s.response; err != nil || last || len(r.Page) > 0 || r.Restart || r.Cursor == "" || !slices.Equal(r.Scope, s.request.Held) {
			return err
		}
		select {
		case <-watcher.C:
		case <-timeout.C:
			last = true
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
		// A grant that was taken away during the wait must not get one more page.
		if err := s.signIn(); err != nil {
			return err
		}
	}
}

// answer reads all that the response tells of the store, at one moment.
func (s *syncCall) answer(v *core.View) (err error) {
	r := &s.response
	if !s.bound(v.State()) {
		*r = wire.Response{Version: r.Version, StoreID: r.StoreID, Subject: r.Subject}
		return nil
	}
	if r.Answers, err = s.answerQuestions(v); err != nil {
		return err
	}
	r.Scope = s.request.Scope.Intersect(s.grant.Read)
	r.Restart = s.cursor != core.Cursor{} && !slices.Equal(r.Scope, s.request.Held)
	var page bytes.Buffer
	var next core.Cursor
	if !r.Restart {
		next, err = v.WritePage(&page, r.Scope, s.cursor, s.options.SyncPageBytes)
		r.Restart = errors.Is(err, core.ErrHistoryChanged)
	}
	if r.Restart {
		next, err = v.WritePage(&page, r.Scope, core.Cursor{}, s.options.SyncPageBytes)
	}
	r.Page, r.Cursor, r.ShownLost = page.Bytes(), next.String(), false
	if err == nil && (r.Restart || s.shown != s.cursor) {
		if _, err = v.Cursor(s.shown); errors.Is(err, core.ErrHistoryChanged) {
			r.ShownLost, err = true, nil
		}
	}
	return err
}

func (s *syncCall) answerQuestions(v *core.View) ([]wire.Answer, error) {
	if len(s.request.Ask) == 0 {
		return nil, nil
	}
	appends := make([]core.AppendRef, len(s.request.Ask))
	for i, question := range s.request.Ask {
		if appends[i] = (core.AppendRef{Author: question.Author, ID: question.ID, Stream: question.Stream}); question.Stream == "" {
			appends[i].Author = s.grant.Subject
		}
	}
	found, err := v.Acceptances(appends)
	answers := make([]wire.Answer, len(found))
	for i, acceptance := range found {
		switch stream := appends[i].Stream; {
		case stream != "" && !s.grant.Read.Covers(stream):
			answers[i].State = wire.Withheld
		case acceptance.Accepted && stream == "":
			answers[i] = wire.Answer{State: wire.Accepted, Position: acceptance.Position, Digest: acceptance.Digest}
		case acceptance.Accepted:
			answers[i].State = wire.Accepted
		}
	}
	return answers, err
}
