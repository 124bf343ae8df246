package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/replica"
)

const (
	teamSize        = 5
	eventsPerAppend = 2
	patience        = 2 * time.Minute
)

// A replica's cache and tail are small, so that they are full early and later growth is a leak.
var smallBuffers = packed.Options{CacheBytes: 8 << 10, TailCommits: 8}

type device struct {
	*replica.Replica
	team   string
	engine *memstore.Engine
}

// fleet is replicas in teams, each of which shares a few streams.
type fleet struct {
	t         *testing.T
	host      *host
	transport *http.Transport
	random    *rand.Rand
	devices   []device
	// appends were acknowledged, and each has its number as the payload of its events.
	appends, retried int
}

func startFleet(t *testing.T, h *host, size int) *fleet {
	f := &fleet{t: t, host: h, transport: &http.Transport{MaxIdleConnsPerHost: size}, random: rand.New(rand.NewPCG(1, 2))}
	for i := range size {
		d := device{team: fmt.Sprint("team", i/teamSize), engine: memstore.NewEngine()}
		backend, err := packed.Open(t.Context(), d.engine, smallBuffers)
		require.NoError(t, err)
		link, err := client.New(h.http.URL, &client.Options{Token: fmt.Sprint(d.team, "/", i), HTTPClient: &http.Client{Transport: f.transport}})
		require.NoError(t, err)
		d.Replica, err = replica.Open(t.Context(), core.New(backend, nil), &replica.Options{Transport: link})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, d.Close()) })
		f.devices = append(f.devices, d)
	}
	return f
}

// work has random devices append at a steady pace, half of the time at the head that they see.
func (f *fleet) work(appends int, pace time.Duration) {
	ticker := time.NewTicker(pace)
	defer ticker.Stop()
	for range appends {
		<-ticker.C
		d := f.devices[f.random.IntN(len(f.devices))]
		stream := fmt.Sprint(d.team, "/", f.random.IntN(2))
		event := core.NewEvent{Type: "Counted", Payload: []byte(strconv.Itoa(f.appends))}
		var options core.AppendOptions
		if f.random.IntN(2) == 0 {
			head, err := d.Head(f.t.Context(), stream)
			require.NoError(f.t, err)
			options.Expected = core.AtHead(head)
		}
		_, err := d.Append(f.t.Context(), stream, []core.NewEvent{event, event}, &options)
		if err != nil {
			require.ErrorIs(f.t, err, core.ErrConflict, "only a pull since the head was read may fail an append")
			continue
		}
		f.appends++
		for _, err := range d.Subscribe(f.t.Context(), &core.SubscribeOptions{FromNow: true}) {
			require.NoError(f.t, err)
			break
		}
	}
}

// settle sends every outbox, retries every conflict, and lets every device catch up.
func (f *fleet) settle() {
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	flush := func(d device) {
		_, err := d.Flush(ctx)
		require.NoError(f.t, err)
	}
	for _, d := range f.devices {
		for {
			flush(d)
			conflicts, err := d.Conflicts(ctx)
			require.NoError(f.t, err)
			if len(conflicts) == 0 {
				break
			}
			require.ErrorIs(f.t, conflicts[0].Reason, core.ErrConflict)
			require.NoError(f.t, d.Retry(ctx, conflicts[0].ID))
			f.retried++
		}
	}
	for _, d := range f.devices {
		flush(d)
	}
}

// checkLogs checks that the server has every append once and whole, and every device its team's log.
func (f *fleet) checkLogs() {
	onServer := make([]int, f.appends)
	for event, err := range f.host.store.ReadAll(f.t.Context(), nil) {
		require.NoError(f.t, err)
		number, err := strconv.Atoi(string(event.Payload))
		require.NoError(f.t, err)
		onServer[number]++
	}
	for number, count := range onServer {
		require.Equal(f.t, eventsPerAppend, count, "events of append %d on the server", number)
	}
	var want []string
	for i, d := range f.devices {
		if i%teamSize == 0 {
			want = f.logOf(f.host.store, core.Scope{d.team})
		}
		require.Equal(f.t, want, f.logOf(d.Store, nil), "the log of device %d", i)
	}
}

func (f *fleet) logOf(store *core.Store, scope core.Scope) (log []string) {
	for event, err := range store.ReadAll(f.t.Context(), &core.ReadAllOptions{Within: scope}) {
		require.NoError(f.t, err)
		log = append(log, fmt.Sprintf("%s@%d %s %s %t", event.Stream, event.Version, event.ID, event.Payload, event.Pending))
	}
	return log
}

// storedBytes is what the devices' engines hold, which is on the heap here.
func (f *fleet) storedBytes() (total int) {
	for _, d := range f.devices {
		for _, value := range d.engine.Dump() {
			total += cap(value)
		}
	}
	return total
}
