package client

import (
	"context"
	"errors"
	"iter"
	"net/http"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/jsonl"
)

// Subscribe yields the events that the subject may read, in order, with no gap and no repeat, and
// waits for more. It resumes by itself after a broken connection, and with a TokenFunc after its
// token has expired. It ends with an error, such as after Options.Attempts failures in a row.
func (c *Client) Subscribe(ctx context.Context, options *core.SubscribeOptions) iter.Seq2[core.Notice, error] {
	o := orZero(options)
	return func(yield func(core.Notice, error) bool) {
		s := subscription{client: c, options: o, yield: yield}
		err := refuseWithin(o.Within)
		for again := err == nil; again; {
			if err = s.follow(ctx); err == nil {
				return
			}
			s.failures++
			expired := s.heard && c.options.TokenFunc != nil && errors.Is(err, core.ErrUnauthenticated)
			again = expired || c.pauseAfter(ctx, err, s.failures)
		}
		yield(core.Notice{}, err)
	}
}

type subscription struct {
	client   *Client
	options  core.SubscribeOptions
	yield    func(core.Notice, error) bool
	failures int
	// heard says that the current connection has brought a notice.
	heard, caughtUp bool
}

// follow reads one connection. It returns nil if the caller has had enough.
func (s *subscription) follow(ctx context.Context) error {
	s.heard = false
	q := query{}.filter(s.options.Filter).flag("fromNow", s.options.FromNow)
	if s.options.After != (core.Cursor{}) {
		q.text("after", s.options.After.String())
	}
	response, err := s.client.send(ctx, request{method: http.MethodGet, path: "/v1/subscribe", query: q.values()})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines := jsonl.NewReader(watchedBody{response.Body})
	var events []core.Event
	for {
		text, control, err := nextLine(ctx, lines)
		switch {
		case err != nil:
			return err
		case control == nil:
			event, err := parseEvent(lines, text)
			if err != nil {
				return brokeOff(ctx, errors.New(err.Error()))
			}
			events = append(events, event)
		case control.Cursor != nil:
			notice := core.Notice{Kind: control.Notice, Events: events, Erasure: orZero(control.Erasure), Cursor: *control.Cursor}
			if events = nil; !s.deliver(notice) {
				return nil
			}
		}
	}
}

func (s *subscription) deliver(notice core.Notice) bool {
	s.options.After, s.options.FromNow = notice.Cursor, false
	s.heard, s.failures = true, 0
	switch notice.Kind {
	case core.NoticeReset:
		s.caughtUp = false
	case core.NoticeCaughtUp:
		if s.caughtUp { // each new connection says it again
			return true
		}
		s.caughtUp = true
	}
	return s.yield(notice, nil)
}
