package jsbridge

import (
	"bytes"
	"cmp"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/fold"
)

// wasm/src/runner.ts is the other side. It makes one call at a time for each feed.
// States cross as lines: a key, a tab, JSON and a newline. Neither part can hold a control character.

func init() {
	handle("watch", watch)
	handleFeed("foldNext", foldNext)
	handleFeed("foldSave", foldSave)
	handle("foldEnd", func(c *call, id uint64) (any, error) {
		c.session.mutex.Lock()
		defer c.session.mutex.Unlock()
		delete(c.session.feeds, id)
		return nil, nil
	})
	handleFeed("foldLost", func(c *call, feed *fold.Feed, _ *foldArguments) (any, error) { return nil, feed.Lost(c.ctx) })
	handleFeed("foldFinish", func(c *call, feed *fold.Feed, _ *foldArguments) (any, error) {
		feed.Finish(c.ctx)
		return nil, nil
	})
}

func handleFeed(name string, run func(*call, *fold.Feed, *foldArguments) (any, error)) {
	handle(name, func(c *call, arguments foldArguments) (any, error) {
		feed, err := c.feed(&arguments)
		if err != nil {
			return nil, err
		}
		return run(c, feed, &arguments)
	})
}

type feeds map[uint64]*fold.Feed

// foldArguments serves all the methods, since each type adds to the download.
type foldArguments struct {
	ID uint64
	fold.Spec
	Abandon, Unreadable bool

	Lines []byte
	Whole bool
}

// watch emits an item at once, and whenever the events under a path may have changed.
func watch(c *call, path string) (any, error) {
	watcher := c.store.Watch(core.Scope{path})
	defer watcher.Stop()
	for {
		if err := c.emit(nil); err != nil {
			return nil, err
		}
		if err := watcher.Wait(c.ctx); err != nil {
			return nil, err
		}
	}
}

func (c *call) feed(arguments *foldArguments) (*fold.Feed, error) {
	s := c.session
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.feeds[arguments.ID] == nil {
		feed, err := fold.New(c.store, arguments.Spec)
		if err != nil {
			return nil, err
		}
		if s.feeds == nil {
			s.feeds = feeds{}
		}
		s.feeds[arguments.ID] = feed
	}
	return s.feeds[arguments.ID], nil
}

func foldNext(c *call, feed *fold.Feed, arguments *foldArguments) (any, error) {
	if arguments.Abandon {
		feed.Abandon(arguments.Unreadable)
	}
	step, err := feed.Next(c.ctx)
	var lines []byte
	for i, entry := range step.Saved {
		lines = append(append(lines, entry.Key...), '\t')
		lines = append(append(lines, entry.State...), '\n')
		if len(lines) >= pageBytes || i == len(step.Saved)-1 {
			c.tell("saved", lines)
			lines = lines[:0]
		}
	}
	err = cmp.Or(err, c.tellEvents("events", rawEvents(step.Events)), c.tellEvents("pending", rawEvents(step.Pending)))
	var saveInMillis any
	if wait, unsaved := feed.Due(); unsaved {
		saveInMillis = wait.Milliseconds()
	}
	return []any{step.Restart, step.Rebase, step.More, headOf(step.Head), saveInMillis}, err
}

func foldSave(c *call, feed *fold.Feed, arguments *foldArguments) (any, error) {
	var entries []fold.Entry
	for line := range bytes.Lines(arguments.Lines) {
		key, state, _ := bytes.Cut(line[:len(line)-1], []byte{'\t'})
		entries = append(entries, fold.Entry{Key: string(key), State: state})
	}
	return feed.Save(c.ctx, entries, arguments.Whole)
}
