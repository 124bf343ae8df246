package storetest

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/ferrylog/ferrylog/core"
)

var subscribeTests = []test{
	{"CatchesUpThenFollows", catchesUpThenFollows},
	{"StartsFromNow", startsFromNow},
	{"ResumesFromACursor", resumesFromACursor},
	{"RefusesACursorOfAnotherHistory", refusesForeignCursor},
	{"GivesNoticeOfErasuresInOrder", noticesErasures},
	{"HoldsUpNoOne", holdsUpNoOne},
	{"EndsWithItsContextOrItsStore", subscriptionEnds},
}

// feed is a subscription that a test steps through.
type feed struct {
	*subject
	next   func() (core.Notice, error, bool)
	cursor core.Cursor
}

func (s *subject) follow(options core.SubscribeOptions) *feed {
	next, stop := iter.Pull2(s.Subscribe(s.ctx, &options))
	s.t.Cleanup(stop)
	return &feed{subject: s, next: next}
}

func describe(notice core.Notice) string {
	switch {
	case notice.Kind == core.NoticeEvents:
		return labels(notice.Events)
	case notice.Erasure.Deleted:
		return "deleted:" + notice.Erasure.Stream
	case notice.Kind == core.NoticeErasure:
		return fmt.Sprintf("erased:%s<%d", notice.Erasure.Stream, notice.Erasure.Before)
	}
	return string(notice.Kind)
}

// gives waits for the next notices, however their events are grouped.
func (f *feed) gives(want string) {
	f.t.Helper()
	got := ""
	for got != want && strings.HasPrefix(want, got) {
		notice, err, _ := f.next()
		f.ok(err)
		got, f.cursor = strings.TrimSpace(got+" "+describe(notice)), notice.Cursor
	}
	equal(f.subject, "the notices", got, want)
}

func (f *feed) end() error {
	_, err, _ := f.next()
	return err
}

func catchesUpThenFollows(s *subject) {
	writer := s.peer()
	writer.add("a", "1")
	writer.add("b", "1")
	all, one := s.follow(core.SubscribeOptions{}), s.follow(core.SubscribeOptions{Stream: "a"})
	all.gives("a@1 b@1 caughtUp")
	one.gives("a@1 caughtUp")
	writer.add("a/x", "1")
	need(writer.take(chunkFrom("b@2 a@2"), core.ImportOptions{}))(s.t)
	all.gives("a/x@1 b@2 a@2")
	one.gives("a@2")
}

func startsFromNow(s *subject) {
	s.add("a", "1")
	feed := s.follow(core.SubscribeOptions{FromNow: true, Types: []string{"Noted"}})
	feed.gives("caughtUp")
	need(s.Append(s.ctx, "a", []core.NewEvent{{Type: "Other"}, {Type: "Noted"}}, nil))(s.t)
	feed.gives("a@3")
}

func resumesFromACursor(s *subject) {
	s.add("a", "1", "2")
	first := s.follow(core.SubscribeOptions{})
	first.gives("a@1 a@2 caughtUp")
	s.add("b", "1")
	s.reopen()
	cursor := need(core.ParseCursor(first.cursor.String()))(s.t)
	s.follow(core.SubscribeOptions{After: cursor}).gives("b@1 caughtUp")
	cursor.Position = s.all()[0].Position
	s.follow(core.SubscribeOptions{After: cursor}).gives("a@2 b@1 caughtUp")

	s.ok(s.DeleteStream(s.ctx, "a"))
	s.follow(core.SubscribeOptions{After: first.cursor}).gives("b@1 deleted:a caughtUp")
}

func refusesForeignCursor(s *subject) {
	other := s.fresh()
	other.add("a", "1")
	feed := other.follow(core.SubscribeOptions{})
	feed.gives("a@1 caughtUp")
	// Before this store reaches the cursor's position, at it and past it.
	for range 3 {
		s.fails(core.ErrHistoryChanged, s.follow(core.SubscribeOptions{After: feed.cursor}).end())
		s.add("a", "1")
	}
}

func noticesErasures(s *subject) {
	writer := s.peer()
	writer.add("a", "1", "2")
	feed := s.follow(core.SubscribeOptions{Path: "a"})
	feed.gives("a@1 a@2 caughtUp")
	writer.add("a/x", "1")
	s.ok(writer.TruncateStream(s.ctx, "a", 2))
	s.ok(writer.DeleteStream(s.ctx, "b"))
	writer.add("a", "3")
	feed.gives("a/x@1 erased:a<2 a@3")
	s.ok(writer.DeleteStream(s.ctx, "a/x"))
	feed.gives("deleted:a/x")
}

func holdsUpNoOne(s *subject) {
	stalled, lively := s.follow(core.SubscribeOptions{}), s.follow(core.SubscribeOptions{})
	stalled.gives("caughtUp")
	lively.gives("caughtUp")
	for version := range uint64(100) {
		s.add("a", "event")
		lively.gives(label("a", version+1))
	}
	stalled.gives(labels(s.all()))
}

func subscriptionEnds(s *subject) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	for _, c := range []struct {
		ctx  context.Context
		end  func()
		code core.Code
	}{{ctx, cancel, core.ErrCanceled}, {s.ctx, func() { _ = s.Close() }, core.ErrClosed}} {
		ended := make(chan struct{})
		var last error
		for notice, err := range s.Subscribe(c.ctx, nil) {
			if last = err; notice.Kind == core.NoticeCaughtUp {
				go func() {
					defer close(ended)
					c.end()
				}()
			}
		}
		s.fails(c.code, last)
		<-ended
	}
	s.reopen()
}
