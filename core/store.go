// Package core is Ferrylog's event store: appends, reads, subscriptions, chunks and erasure, and
// every rule about them. It does no I/O of its own. Open a Store with pebblestore, pgstore,
// memstore or idbstore.
//
// Most programs need only the methods of Store. View and Tx are the layer below, on which
// replicas, servers and projections keep their own state in step with the events. They and
// the outbox are exported for this module's other packages, and may change in any release.
package core

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

// Options replace a Store's clock and randomness, as a simulation must. Nil gives the real ones.
type Options struct {
	Now func() time.Time
	// Random must be safe for concurrent use.
	Random func() uint64
}

// Store is an event store. It is safe for concurrent use. Every error that it makes is an *Error.
type Store struct {
	backend  Backend
	now      func() time.Time
	random   func() uint64
	writes   writeQueue
	watchers watchers
	damaged  chan struct{}

	life   sync.Mutex
	closed bool
	busy   sync.WaitGroup
}

// New puts a Store on a backend, which it then owns.
func New(backend Backend, options *Options) *Store {
	// The global source of math/rand/v2 is ChaCha8, seeded by the system.
	s := &Store{backend: backend, now: time.Now, random: rand.Uint64}
	if options != nil && options.Now != nil {
		s.now = options.Now
	}
	if options != nil && options.Random != nil {
		s.random = options.Random
	}
	s.writes.turn, s.damaged = make(chan struct{}, 1), make(chan struct{}, 1)
	backend.Watch(s.hintOfOtherWriter)
	return s
}

// NewID makes a random id of 20 URL-safe characters from a source of randomness.
func NewID(random func() uint64) string {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], random())
	binary.BigEndian.PutUint64(raw[8:], random())
	return base64.RawURLEncoding.EncodeToString(raw[:15])
}

// enter keeps the backend open until s.busy.Done.
func (s *Store) enter() error {
	s.life.Lock()
	defer s.life.Unlock()
	if s.closed {
		return Errorf(ErrClosed, "the store is closed")
	}
	s.busy.Add(1)
	return nil
}

// Close finishes the writes that have started, ends all subscriptions and closes the backend.
// A second call does nothing.
func (s *Store) Close() error {
	s.life.Lock()
	again := s.closed
	s.closed = true
	s.life.Unlock()
	if again {
		return nil
	}
	s.drainWrites()
	s.watchers.wakeAll()
	s.busy.Wait()
	return s.backend.Close()
}

// State returns the store's id and counters.
func (s *Store) State(ctx context.Context) (State, error) {
	return viewOf(ctx, s, func(v *View) (State, error) { return v.State(), nil })
}

// Purge returns once the bytes of erased events have also left the storage engine's files.
func (s *Store) Purge(ctx context.Context) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.busy.Done()
	return s.backend.Purge(ctx)
}

// Damaged gets a value, unless it holds one already, whenever a call meets ErrCorrupt.
// A replica listens to it, and repairs itself from its server.
func (s *Store) Damaged() <-chan struct{} { return s.damaged }

func (s *Store) noteDamage(err error) error {
	if err != nil && errors.Is(err, ErrCorrupt) {
		select {
		case s.damaged <- struct{}{}:
		default:
		}
	}
	return err
}

// orZero lets every method take nil for its options.
func orZero[T any](options *T) T {
	if options == nil {
		var zero T
		return zero
	}
	return *options
}
