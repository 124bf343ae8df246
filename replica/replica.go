// Package replica makes a store follow a server. Appends return once they are durable here, wait in
// an outbox, and are pushed whenever the server can be reached; the server's events are pulled as
// they come. An acknowledged append is always in the outbox, on the server exactly once, or among
// the conflicts until the app resolves it. It works the same natively and in a browser.
//
// Reads and appends are those of the embedded *core.Store, which shows pending events after
// confirmed ones. This package decides what leaves the outbox, and what enters the confirmed log.
package replica

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
)

// Transport carries sync messages to a server, as package client does over HTTP.
type Transport interface {
	// Sync sends a request, with the token unless that is empty, and returns the response.
	// It returns the server's own refusal as a *core.Error, and ends when ctx does.
	Sync(ctx context.Context, token string, request []byte) ([]byte, error)
}

// Options say how a replica syncs. With nil options, or without a Transport, it is just offline.
type Options struct {
	Transport Transport
	// Token gives the credentials. It is called before the first request, and again whenever the
	// server refuses the last token.
	Token func(context.Context) (string, error)
	// Scope is the paths to pull, of those that the user may read. Nil is all of them.
	// It is stored, so the tabs of a browser share it, and the last one to open sets it.
	Scope core.Scope
	// User is the subject that the credentials must have. Without it, the replica belongs to
	// whoever it first syncs as. Open fails with core.ErrWrongUser on another user's replica.
	User string
	// Paused starts the replica as if Pause had been called.
	Paused bool

	// After and Random replace the clock and the randomness, as a simulation must.
	After  func(time.Duration) <-chan time.Time
	Random func() uint64
}

// Replica is a store that follows a server. It is safe for concurrent use.
type Replica struct {
	*core.Store
	options     Options
	link        link
	credentials credentials
	settlements settlements
	stop        context.CancelFunc
	stopped     sync.WaitGroup
}

// Open makes a store a replica, if it is not one yet, and starts to sync it in the background.
// The history of a plain store is queued for the server. Close closes the store too; if Open fails,
// the store stays open.
func Open(ctx context.Context, store *core.Store, options *Options) (*Replica, error) {
	r, err := attach(ctx, store, options)
	if err != nil {
		return nil, err
	}
	if r.options.Transport != nil {
		running, stop := context.WithCancel(context.WithoutCancel(ctx))
		r.stop = stop
		r.stopped.Go(func() { (&loop{Replica: r, session: session{replica: r}}).run(running) })
	}
	return r, nil
}

// attach is Open without the background loop.
func attach(ctx context.Context, store *core.Store, options *Options) (*Replica, error) {
	r := &Replica{Store: store, stop: func() {}}
	if options != nil {
		r.options = *options
	}
	o := &r.options
	if o.After == nil {
		o.After = time.After
	}
	if o.Random == nil {
		o.Random = rand.Uint64
	}
	scope, err := normalScope(o.Scope)
	if err != nil {
		return nil, err
	}
	var outbox core.OutboxState
	err = store.Update(ctx, func(tx *core.Tx) error {
		state, err := readState(&tx.View)
		if err != nil {
			return err
		}
		if o.User != "" && state.Subject != "" && o.User != state.Subject {
			return core.Errorf(core.ErrWrongUser, "this replica belongs to %q, not to %q: give each user a store of their own", state.Subject, o.User)
		}
		if o.User != "" && state.Subject == "" {
			state.Subject = o.User
			state.save(tx)
		}
		if state.Wanted == nil || (o.Transport != nil || o.Scope != nil) && !slices.Equal(scope, state.Wanted) {
			state.Wanted = scope
			state.save(tx)
		}
		if outbox, err = tx.OutboxState(); err != nil {
			return err
		}
		return tx.BecomeReplica()
	})
	if err != nil {
		return nil, err
	}
	r.link.start(o, Flushed{outbox.Accepted, outbox.Rejected})
	r.settlements.scout = make(chan struct{}, 1)
	return r, nil
}

func normalScope(scope core.Scope) (core.Scope, error) {
	if scope == nil {
		return core.Scope{""}, nil
	}
	if len(scope) > wire.MaxPaths {
		return nil, core.Errorf(core.ErrTooLarge, "a scope takes at most %d paths", wire.MaxPaths)
	}
	return scope.Normal(), scope.Check()
}

// Close stops syncing and closes the store. Unsent work stays in it.
func (r *Replica) Close() error {
	r.stop()
	r.stopped.Wait()
	err := r.Store.Close()
	r.link.update(func() { r.link.closed = true })
	return err
}

// SetScope changes the paths to pull. The replica then builds its confirmed log anew, and swaps it
// in once it has caught up. It stays readable and writable meanwhile.
func (r *Replica) SetScope(ctx context.Context, scope core.Scope) error {
	scope, err := normalScope(scope)
	if err != nil {
		return err
	}
	return r.changeState(ctx, func(state *syncState) { state.Wanted = scope })
}

// Rebuild fetches the confirmed log anew, as a change of scope does. The replica does this by
// itself when it finds that log damaged. The outbox and the conflicts stay.
func (r *Replica) Rebuild(ctx context.Context) error {
	return r.changeState(ctx, (*syncState).startRebuild)
}

// Rebind is the app's consent to go on after the status WrongServer or WrongUser. The replica then
// follows the store, and belongs to the user, that the server last named, and sends its outbox there.
// What the new store lacks of the old one's events becomes conflicts with core.ErrServerLost.
func (r *Replica) Rebind(ctx context.Context) error {
	var stranger *stranger
	r.link.read(func() { stranger = r.link.stranger })
	if stranger == nil {
		return core.Errorf(core.ErrInvalid, "the replica has met no other server or user")
	}
	return r.changeState(ctx, func(state *syncState) { state.StoreID, state.Subject = stranger.storeID, stranger.subject })
}

func (r *Replica) changeState(ctx context.Context, change func(*syncState)) error {
	defer r.Wake()
	return r.Update(ctx, func(tx *core.Tx) error {
		state, err := readState(&tx.View)
		if err == nil {
			change(&state)
			state.save(tx)
		}
		return err
	})
}

// TruncateStream is Erase for a stream's events before a version.
func (r *Replica) TruncateStream(ctx context.Context, stream string, before uint64) error {
	return r.Erase(ctx, core.Erasure{Stream: stream, Before: before})
}

// DeleteStream is Erase for a whole stream.
func (r *Replica) DeleteStream(ctx context.Context, stream string) error {
	return r.Erase(ctx, core.Erasure{Stream: stream, Deleted: true})
}

// Erase asks the server to erase, which needs its admin grant, and returns once the erasures have
// reached this replica. Unlike an append it does not wait in the outbox: offline, it fails.
func (r *Replica) Erase(ctx context.Context, erasures ...core.Erasure) error {
	// The outbox goes first, so that the erasure covers the events that the caller has seen.
	err := r.flush(ctx, true)
	var state syncState
	if err == nil {
		err = r.View(ctx, func(v *core.View) (err error) {
			state, err = readState(v)
			return err
		})
	}
	if err == nil {
		_, err = r.exchange(ctx, &wire.Request{Version: wire.Version, StoreID: state.StoreID, Subject: state.Subject, Erase: erasures})
	}
	if err != nil {
		return err
	}
	return r.flush(ctx, true)
}
