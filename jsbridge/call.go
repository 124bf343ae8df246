package jsbridge

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/ferrylog/ferrylog/core"
)

// itemWindow is how many items a call may be ahead of its reader. It is about one of core's pages,
// so that the next of those is fetched while JavaScript works through this one.
const itemWindow = 4

// call is one call of a method. Besides its result, it may send items, and use the hooks that
// JavaScript passed with it.
type call struct {
	session *session
	id      uint32
	// store is nil before open and after close.
	store  *core.Store
	ctx    context.Context
	cancel context.CancelCauseFunc
	// untaken has a value for each item that the reader has not got to.
	untaken chan struct{}
	// finished is made by whoever waits for the call to end.
	finished chan struct{}
}

func (c *call) finish(result any, err error) {
	if err != nil {
		c.session.send(c.id, kindFailure, c.failure(err))
	} else {
		c.session.send(c.id, kindResult, result)
	}
	c.cancel(nil)
	c.session.mutex.Lock()
	defer c.session.mutex.Unlock()
	delete(c.session.calls, c.id)
	if c.finished != nil {
		close(c.finished)
	}
}

// failure gives an error as JavaScript should see it, or nil.
func (c *call) failure(err error) *core.Error {
	if err == nil {
		return nil
	}
	failure := core.AsError(err)
	if failure.Code == core.ErrCanceled && errors.Is(context.Cause(c.ctx), errClosed) {
		return errClosed
	}
	return failure
}

// emit sends an item to the call's Reading, and waits while that is too far behind.
func (c *call) emit(item any) error {
	c.session.mutex.Lock()
	if c.untaken == nil {
		c.untaken = make(chan struct{}, itemWindow)
	}
	c.session.mutex.Unlock()
	select {
	case c.untaken <- struct{}{}:
		c.session.send(c.id, kindItem, item)
		return nil
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}

// pageValues is how many small values make an item: about a millisecond of the page's time.
const pageValues = 1024

// emitAll emits values as arrays. Those before an error are delivered.
func emitAll[T any](c *call, values iter.Seq2[T, error], convert func(T) any) (err error) {
	var page []any
	for value, failure := range values {
		if err = failure; err != nil {
			break
		}
		if page = append(page, convert(value)); len(page) == pageValues {
			if err := c.emit(page); err != nil {
				return err
			}
			page = page[:0]
		}
	}
	if len(page) > 0 {
		err = cmp.Or(err, c.emit(page))
	}
	return err
}

// tell calls one of the call's hooks, and does not wait for it.
func (c *call) tell(hook string, value any) {
	c.session.send(c.id, kindQuestion, []any{0, hook, value})
}

// question is a call of a hook whose answer is wanted.
type question struct {
	session *session
	id      uint32
	reply   chan frame
}

// ask calls one of the call's hooks. The caller must await or drop the question.
func (c *call) ask(hook string, value any) *question {
	s := c.session
	s.mutex.Lock()
	s.lastQuestion = max(s.lastQuestion+1, 1)
	q := &question{s, s.lastQuestion, make(chan frame, 1)}
	s.questions[q.id] = q
	s.mutex.Unlock()
	s.send(c.id, kindQuestion, []any{q.id, hook, value})
	return q
}

// await decodes what the hook returned into answer, or returns what it threw.
func (q *question) await(ctx context.Context, answer any) error {
	select {
	case f := <-q.reply:
		if f.kind == kindAnswer {
			return decode(f.body, answer)
		}
		thrown := new(core.Error)
		return cmp.Or[error](decode(f.body, thrown), thrown)
	case <-ctx.Done():
		q.drop()
		return core.AsError(ctx.Err())
	}
}

func (q *question) drop() {
	q.session.mutex.Lock()
	defer q.session.mutex.Unlock()
	delete(q.session.questions, q.id)
}
