//go:build js && wasm

package idbstore

import (
	"sync"
	"syscall/js"
	"time"
)

// A read that finds its pages in the cache still needs a transaction, only to learn that no other
// tab has committed. A lease spares it that.
//
// Each engine holds a shared Web Lock while it is open. One that finds itself the only holder has a
// lease for leaseTime from when it asked. One that opens beside others commits nothing for
// arrivalTime after it got the lock, by when any lease from before has run out. No engine waits for
// another, so a frozen tab stops no one, and writes check the root whatever the lease says.
//
// Locks can mislead once site data has been cleared, so an engine that has heard another's
// broadcast takes no more leases.
const (
	leaseTime = 100 * time.Millisecond
	// arrivalTime allows for browsers that round their clocks to 100 ms.
	arrivalTime = 3 * leaseTime
)

type leases struct {
	// locks is undefined where there are no Web Locks, as on plain HTTP, and then nothing is leased.
	locks js.Value
	name  string
	// arrived closes once the engine may commit.
	arrived chan struct{}
	release func()
	// unsettled counts the promises that will call back into Go.
	unsettled sync.WaitGroup

	mu sync.Mutex
	// asked is when the last of so many questions was put, and alone is its answer.
	asked     time.Time
	questions uint64
	alone     bool
	holding   bool
}

func newLeases(name string) *leases {
	l := &leases{name: "ferrylog open " + name, arrived: make(chan struct{}), release: func() {}}
	l.locks, _ = property(js.Global().Get("navigator"), "locks")
	if !l.locks.Truthy() {
		close(l.arrived)
		return l
	}
	held, resolve := newPromise()
	l.release = func() { resolve.Invoke() }
	arrive := sync.OnceFunc(func() { close(l.arrived) })
	// Where the browser gives this engine no lock, it gives the others none either.
	silence := time.AfterFunc(answerTimeout, arrive)
	granted := js.FuncOf(func(js.Value, []js.Value) any {
		silence.Stop()
		waiting := time.AfterFunc(arrivalTime, arrive)
		l.setHolding(true)
		l.askIfAlone(func(alone bool) {
			if alone {
				waiting.Stop()
				arrive()
			}
		})
		return held
	})
	l.whenSettled(l.locks.Call("request", l.name, map[string]any{"mode": "shared"}, granted), func(js.Value) {
		granted.Release()
		silence.Stop()
		l.setHolding(false)
		arrive()
	})
	return l
}

func (l *leases) whenSettled(promise js.Value, done func(js.Value)) {
	l.unsettled.Add(1)
	whenSettled(promise, func(value js.Value) {
		done(value)
		l.unsettled.Done()
	})
}

// close waits for the lock to go, so that the next engine does not take this one for another tab.
func (l *leases) close() {
	l.release()
	settled := make(chan struct{})
	go func() {
		l.unsettled.Wait()
		close(settled)
	}()
	silence := time.NewTimer(answerTimeout)
	defer silence.Stop()
	select {
	case <-settled:
	case <-silence.C:
	}
}

func (l *leases) setHolding(holding bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holding, l.alone = holding, false
}

func (l *leases) askIfAlone(answer func(alone bool)) {
	l.whenSettled(l.locks.Call("query"), func(snapshot js.Value) {
		users := 0
		if snapshot.Truthy() {
			held := snapshot.Get("held")
			for i := range held.Length() {
				if held.Index(i).Get("name").String() == l.name {
					users++
				}
			}
		}
		answer(users == 1)
	})
}

// current names the lease that holds now, or gives 0 and sees about getting one.
func (l *leases) current() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The wall clock counts too, in case the other stands still while a page is suspended.
	now := time.Now()
	if l.holding && max(now.Sub(l.asked), now.Round(0).Sub(l.asked).Abs()) >= leaseTime {
		l.asked, l.alone = now, false
		l.questions++
		question := l.questions
		l.askIfAlone(func(alone bool) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.alone = l.alone || alone && l.holding && question == l.questions
		})
	}
	if !l.alone {
		return 0
	}
	return l.questions
}
