package soak

import (
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// plan sizes a run. The server restarts in every round but the last third, in which a leak of its
// own would pile up.
type plan struct {
	replicas, rounds, appendsPerRound int
	pace                              time.Duration
}

var (
	shortPlan = plan{replicas: 20, rounds: 6, appendsPerRound: 200, pace: time.Millisecond}
	fullPlan  = plan{replicas: 500, rounds: 12, appendsPerRound: 2000, pace: 25 * time.Millisecond}
)

const (
	// The server's cache and tail hold what it stores, in a few forms.
	serverBytesPerEvent = 400
	// A replica's tail and cache are more or less full at any moment.
	slackBytesPerReplica = 8 << 10
	slackBytes           = 1 << 20
)

type usage struct{ goroutines, heap, stored, events int }

// measure is for a settled fleet. It takes the lowest of some counts, to leave out merges and
// requests that are just ending.
func (f *fleet) measure() usage {
	u := usage{goroutines: runtime.NumGoroutine(), events: f.appends * eventsPerAppend}
	for range 10 {
		time.Sleep(20 * time.Millisecond)
		f.transport.CloseIdleConnections()
		u.goroutines = min(u.goroutines, runtime.NumGoroutine())
	}
	runtime.GC()
	runtime.GC() // pools are emptied in two steps
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	u.heap, u.stored = int(memory.HeapAlloc), f.storedBytes()
	return u
}

func TestReplicasOutlastServerRestartsWithoutLossOrGrowth(t *testing.T) {
	p := shortPlan
	if os.Getenv("FERRYLOG_SOAK") != "" {
		p = fullPlan
	}
	h := startHost(t)
	f := startFleet(t, h, p.replicas)
	var usages []usage
	for round := range p.rounds {
		const stints = 2
		for range stints {
			appends := p.appendsPerRound / stints
			if round < p.rounds*2/3 {
				f.work(appends*4/10, p.pace)
				h.stop()
				f.work(appends*2/10, p.pace)
				h.start()
				appends = appends * 4 / 10
			}
			f.work(appends, p.pace)
		}
		f.settle()
		f.checkLogs()
		u := f.measure()
		usages = append(usages, u)
		t.Logf("round %d: %d appends, %d conflicts retried, %d goroutines, heap %d kB, of which the replicas store %d kB",
			round+1, f.appends, f.retried, u.goroutines, u.heap>>10, u.stored>>10)
	}
	require.Positive(t, f.retried, "the outages caused no conflict")
	for _, d := range f.devices {
		_, err := d.Verify(t.Context())
		require.NoError(t, err)
	}
	_, err := h.store.Verify(t.Context())
	require.NoError(t, err)

	warm, last := usages[p.rounds/3-1], usages[p.rounds-1]
	require.Less(t, last.goroutines, warm.goroutines+p.replicas/10+10, "goroutines")
	needed := last.stored - warm.stored + (last.events-warm.events)*serverBytesPerEvent
	require.Less(t, last.heap-warm.heap, needed+p.replicas*slackBytesPerReplica+slackBytes, "growth of the heap")
}
