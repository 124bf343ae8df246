//go:build js && wasm

package idbstore

import (
	"sync"
	"syscall/js"
	"time"
)

// pollInterval is how soon a lost broadcast is made up for.
var pollInterval = 2 * time.Second

// The messages between the engines that have one database open.
const (
	messageJoined  = 0
	messageChanged = 1
)

// hints tells an engine's watchers when another engine may have committed.
type hints struct {
	mu        sync.Mutex
	watchers  []func()
	channel   js.Value // a BroadcastChannel, or undefined where there is none
	listeners listeners
	// heard is set once another engine has spoken. Until then, commits save the cost of a broadcast,
	// and reads may use a lease.
	heard  bool
	poll   js.Func
	timer  js.Value
	closed bool
}

func newHints(name string) *hints {
	h := &hints{}
	h.poll = callback(h.fire)
	h.timer = js.Global().Call("setInterval", h.poll, pollInterval.Milliseconds())
	if class := js.Global().Get("BroadcastChannel"); class.Truthy() {
		// Without a channel, the poll does the whole job.
		_ = try(func() {
			h.channel = class.New("ferrylog:" + name)
			h.listeners.on(h.channel, "onmessage", h.receive)
			h.channel.Call("postMessage", messageJoined)
		})
	}
	return h
}

func (h *hints) receive(event js.Value) {
	h.mu.Lock()
	h.heard = true
	h.mu.Unlock()
	if event.Get("data").Equal(js.ValueOf(messageJoined)) {
		h.announce() // which also covers what was committed while that message travelled
	}
	h.fire()
}

func (h *hints) heardOthers() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.heard
}

// announce tells the other engines to read.
func (h *hints) announce() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.heard && !h.closed {
		_ = try(func() { h.channel.Call("postMessage", messageChanged) }) // the poll makes up for it
	}
}

func (h *hints) watch(hint func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watchers = append(h.watchers, hint)
}

func (h *hints) fire() {
	h.mu.Lock()
	watchers := h.watchers
	h.mu.Unlock()
	for _, hint := range watchers {
		hint()
	}
}

func (h *hints) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return
	}
	h.closed = true
	js.Global().Call("clearInterval", h.timer)
	h.poll.Release()
	h.listeners.release()
	if h.channel.Truthy() {
		h.channel.Call("close")
	}
}
