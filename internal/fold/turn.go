package fold

import (
	"context"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// A writer that has just won a stream starts its next command first, and so keeps winning, however
// its rivals back off. So a command that keeps losing leaves a ticket in the store, and the commands
// that are younger wait for it. Tickets only set the order: the expected head keeps appends right,
// so a frozen holder or a wrong clock costs nothing but time.

// MaxAttempts bounds how often one command is decided.
const MaxAttempts = 64

const (
	lossesForTicket = 2
	ticketLife      = time.Second
)

// turn is where the command in hand stands among its rivals.
type turn struct {
	losses int
	// ticket is a key that sorts by the command's age. It is stored from lossesForTicket on.
	ticket string
}

func (f *Feed) ticketKeys() core.Range { return core.Prefixed(core.DerivedKey(f.spec.Stream, "\x00")) }

func (f *Feed) newTicket(tieBreak uint64) string {
	return f.ticketKeys().From + core.KeyNumber(uint64(time.Now().UnixMicro())) + core.KeyNumber(tieBreak)
}

func isLive(ticket core.Record) bool {
	return len(ticket.Value) == 8 && time.Since(time.UnixMicro(int64(binary.BigEndian.Uint64(ticket.Value)))).Abs() < ticketLife
}

// behind says whether an older command than the ticket's is waiting.
func (f *Feed) behind(v *core.View, ticket string) (bool, error) {
	for older, err := range v.EachRecord(core.Range{From: f.ticketKeys().From, To: ticket}, false) {
		if err != nil || isLive(older) {
			return true, err
		}
	}
	return false, nil
}

// viewInTurn is Store.View, which for a command first waits for the older ones.
func (f *Feed) viewInTurn(ctx context.Context, read func(*core.View) error) error {
	if !f.spec.Snapshot {
		return f.store.View(ctx, read)
	}
	ticket := f.turn.ticket
	if ticket == "" {
		// A command that has not lost yet comes last, however coarse the clock is.
		ticket = f.newTicket(math.MaxUint64)
	}
	watcher := f.store.Watch(nil)
	defer watcher.Stop()
	for {
		var behind bool
		err := f.store.View(ctx, func(v *core.View) (err error) {
			if behind, err = f.behind(v, ticket); behind || err != nil {
				return err
			}
			return read(v)
		})
		if err != nil || !behind {
			return err
		}
		select {
		case <-watcher.C:
		case <-time.After(ticketLife / 10):
		case <-ctx.Done():
		}
	}
}

// Lost says that a command's append lost to another writer. It gives ErrConflict once the attempts
// are used up. Otherwise, fold the next Steps and decide again. Either way, call Finish in the end.
func (f *Feed) Lost(ctx context.Context) error {
	if f.turn.losses++; f.turn.losses == 1 {
		f.turn.ticket = f.newTicket(rand.Uint64())
	}
	switch {
	case f.turn.losses >= MaxAttempts:
		err := core.Errorf(core.ErrConflict, "other writers changed stream %q during each of %d attempts", f.spec.Stream, MaxAttempts)
		err.Stream = f.spec.Stream
		return err
	case f.turn.losses >= lossesForTicket:
		f.putTicket(ctx, []byte(core.KeyNumber(uint64(time.Now().UnixMicro()))))
	}
	return nil
}

// Finish says that a command has ended, in whatever way.
func (f *Feed) Finish(ctx context.Context) {
	if f.turn.losses >= lossesForTicket {
		f.putTicket(context.WithoutCancel(ctx), nil)
	}
	f.turn = turn{}
}

// putTicket also clears the tickets of writers that are gone. If it fails, only the order suffers.
func (f *Feed) putTicket(ctx context.Context, value []byte) {
	_ = f.store.Update(ctx, func(tx *core.Tx) error {
		for other, err := range tx.EachRecord(f.ticketKeys(), false) {
			if err != nil {
				return err
			}
			if !isLive(other) {
				tx.Put(other.Key, nil)
			}
		}
		tx.Put(f.turn.ticket, value)
		return nil
	})
}
