package pgstore

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferrylog/ferrylog/core"
)

const (
	// announcePause gathers the commits that follow a NOTIFY into the next one.
	announcePause   = 10 * time.Millisecond
	announceTimeout = 2 * time.Second
	// A node polls slowly while it listens, to make up for lost hints, and quickly while it cannot.
	slowPoll    = time.Second
	quickPoll   = 100 * time.Millisecond
	listenPause = time.Second
)

// hints tells the nodes of one store about each other's commits. NOTIFY is sent after the commit,
// not in it, where it would hold a lock on the whole cluster until the flush.
type hints struct {
	pool          *pgxpool.Pool
	channel, node string
	hint          atomic.Pointer[func()]
	listening     atomic.Bool
	committed     chan struct{}
	cancel        context.CancelFunc
	running       sync.WaitGroup
}

func startHints(pool *pgxpool.Pool, schema string, canListen bool) *hints {
	ctx, cancel := context.WithCancel(context.Background())
	h := &hints{
		pool: pool, channel: "ferrylog_" + strconv.FormatUint(xxhash.Sum64String(schema), 16), node: core.NewID(rand.Uint64),
		committed: make(chan struct{}, 1), cancel: cancel,
	}
	h.running.Go(func() { h.notify(ctx) })
	h.running.Go(func() { h.poll(ctx) })
	if canListen {
		h.running.Go(func() {
			for again := true; again; again = pause(ctx, listenPause) {
				h.listen(ctx)
			}
		})
	}
	return h
}

func (h *hints) stop() {
	h.cancel()
	h.running.Wait()
	if len(h.committed) > 0 {
		h.sendNotify()
	}
}

// pause says whether it ran its full length.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

func (h *hints) give() {
	if hint := h.hint.Load(); hint != nil {
		(*hint)()
	}
}

// announce has the other nodes told of a commit, soon.
func (h *hints) announce() {
	select {
	case h.committed <- struct{}{}:
	default:
	}
}

func (h *hints) notify(ctx context.Context) {
	for again := true; again; again = pause(ctx, announcePause) {
		select {
		case <-h.committed:
			h.sendNotify()
		case <-ctx.Done():
		}
	}
}

// sendNotify may fail, since the other nodes also poll.
func (h *hints) sendNotify() {
	ctx, cancel := context.WithTimeout(context.Background(), announceTimeout)
	defer cancel()
	_, _ = h.pool.Exec(ctx, `SELECT pg_notify($1, $2)`, h.channel, h.node)
}

func (h *hints) poll(ctx context.Context) {
	for last := time.Now(); pause(ctx, quickPoll); {
		if !h.listening.Load() || time.Since(last) >= slowPoll {
			last = time.Now()
			h.give()
		}
	}
}

// listen returns when its connection fails.
func (h *hints) listen(ctx context.Context) {
	conn, err := pgx.ConnectConfig(ctx, h.pool.Config().ConnConfig)
	if err != nil {
		return
	}
	defer conn.Close(context.WithoutCancel(ctx))
	if _, err := conn.Exec(ctx, "LISTEN "+h.channel); err != nil {
		return
	}
	h.listening.Store(true)
	defer h.listening.Store(false)
	h.give()
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		if notification.Payload != h.node {
			h.give()
		}
	}
}
