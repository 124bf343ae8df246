// Package jsbridge serves one store to the TypeScript of the npm package, in messages of bytes.
// Only the files that end in _js.go touch JavaScript, so the rest is tested natively.
package jsbridge

import (
	"bytes"
	"context"
	"sync"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/replica"
)

// host is what a session needs of its surroundings.
type host struct {
	// build must be that of the JavaScript.
	build string
	// send copies a piece of a frame, of which so many bytes are still to follow. Small frames wait for
	// each other until Go is idle or flush is called, so that one commit or one short read makes one message.
	send            func(piece []byte, following int)
	flush           func()
	openDatabase    func(ctx context.Context, name string) (*core.Store, error)
	destroyDatabase func(ctx context.Context, name string) error
	post            func(context.Context, request) (response, error)
}

// session is one worker's store and the calls that are under way on it.
type session struct {
	host host

	// attaching guards replica, and is held while that is opened.
	attaching sync.Mutex
	replica   *replica.Replica

	mutex        sync.Mutex
	store        *core.Store
	calls        map[uint32]*call
	questions    map[uint32]*question
	lastQuestion uint32
	feeds        feeds
	out          bytes.Buffer
	// While holding, calls and their steering wait in held.
	holding bool
	held    []frame
}

func newSession(h host) *session {
	return &session{host: h, calls: map[uint32]*call{}, questions: map[uint32]*question{}}
}

// method starts a call, and does not block.
type method func(c *call, arguments []byte) error

var methods = map[string]method{}

// handle adds a method that needs an open store. Each call has a goroutine of its own.
func handle[Arguments any](name string, run func(*call, Arguments) (any, error)) {
	handleAnyTime(name, func(c *call, arguments Arguments) (any, error) {
		if c.store == nil {
			return nil, errClosed
		}
		return run(c, arguments)
	})
}

func handleAnyTime[Arguments any](name string, run func(*call, Arguments) (any, error)) {
	methods[name] = func(c *call, encoded []byte) error {
		var arguments Arguments
		if err := decode(encoded, &arguments); err != nil {
			return err
		}
		// WebAssembly has one thread, so the call runs until it waits, and calls begin in order.
		begun := make(chan struct{})
		spawn(func() {
			close(begun)
			c.finish(run(c, arguments))
		})
		<-begun
		return nil
	}
}

var errClosed = core.Errorf(core.ErrClosed, "the store is closed")

// receive acts on a message, which it keeps. It does not block.
func (s *session) receive(message []byte) error {
	for len(message) > 0 {
		f, rest, err := nextFrame(message)
		if err != nil {
			return err
		}
		message = rest
		s.take(f)
	}
	return nil
}

func (s *session) take(f frame) {
	s.mutex.Lock()
	hold := s.holding && f.kind != kindAnswer && f.kind != kindRefusal
	if hold {
		s.held = append(s.held, f)
	}
	s.mutex.Unlock()
	switch {
	case hold:
	case f.kind == kindCall:
		s.start(f)
	default:
		s.steer(f)
	}
}

func (s *session) start(f frame) {
	c := &call{session: s, id: f.id}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	s.mutex.Lock()
	c.store, s.calls[c.id] = s.store, c
	s.mutex.Unlock()

	var name string
	arguments, err := decoding.UnmarshalFirst(f.body, &name)
	if begin := methods[name]; err == nil && begin != nil {
		err = begin(c, arguments)
	} else {
		err = core.Errorf(core.ErrInvalid, "there is no method %q", name)
	}
	if err != nil {
		c.finish(nil, err)
	}
}

// steer passes a frame to the call or question that it is for, unless that has ended meanwhile.
func (s *session) steer(f frame) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch c, q := s.calls[f.id], s.questions[f.id]; {
	case f.kind == kindCancel && c != nil:
		c.cancel(nil)
	case f.kind == kindMore && c != nil:
		select {
		case <-c.untaken:
		default:
		}
	case (f.kind == kindAnswer || f.kind == kindRefusal) && q != nil:
		delete(s.questions, f.id)
		q.reply <- f
	}
}
