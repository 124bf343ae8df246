package replica

import (
	"errors"
	"flag"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the simulation's first seed")
	seedCount = flag.Uint64("seeds", 300, "how many seeds the simulation runs")
)

// simulate returns the first broken promise of one seed, and what led to it.
func simulate(seed uint64, fault fault) (log []string, err error) {
	w := newWorld(seed, fault)
	defer func() {
		log = w.log
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(fmt.Sprintf("seed %d: %v", seed, cause))
		}
		w.stopServer()
	}()
	w.run(40 + w.rng.IntN(120))
	w.heal()
	w.checkConverged()
	w.checkErasure()
	return nil, nil
}

func TestSimulation(t *testing.T) {
	workers := uint64(runtime.GOMAXPROCS(0))
	for worker := range min(workers, *seedCount) {
		t.Run(strconv.FormatUint(worker, 10), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + worker; seed < *firstSeed+*seedCount; seed += workers {
				if log, err := simulate(seed, fault{}); err != nil {
					t.Fatalf("%s\nseed %d: %v\nTo run it again: go test ./replica -run TestSimulation -seed %d -seeds 1",
						strings.Join(log, "\n"), seed, err, seed)
				}
			}
		})
	}
}

func TestSeedsRepeat(t *testing.T) {
	first, _ := simulate(7, fault{})
	second, _ := simulate(7, fault{})
	if len(first) == 0 || strings.Join(first, "\n") != strings.Join(second, "\n") {
		t.Fatal("one seed gave two runs")
	}
}

// Each fault is a plausible simpler protocol, and the simulation must notice what it breaks.
func TestChecksCatchBrokenProtocols(t *testing.T) {
	for name, broken := range map[string]struct {
		fault
		want []error
	}{
		"a rejected batch is dropped": {fault{response: func(request *wire.Request, response *wire.Response) {
			batches, _ := wire.Unpack(request.Batches, request.Events)
			for _, rejection := range response.Rejections {
				response.Answers[rejection.Batch] = wire.Answer{State: wire.Accepted, Digest: batches[rejection.Batch].Digest()}
			}
		}}, []error{errDropped}},

		"a batch leaves the outbox before its page": {fault{response: func(_ *wire.Request, response *wire.Response) {
			for i := range response.Answers {
				response.Answers[i].Position = 0
			}
		}}, []error{errBlinked}},

		"a head is only a version": {fault{request: func(_ *world, request *wire.Request) {
			for _, batch := range request.Batches {
				for i := range batch.Shape {
					batch.Shape[i].Expected, _, _ = strings.Cut(batch.Shape[i].Expected, ":")
				}
			}
		}}, []error{errUnseen}},

		"a restore is noticed only by a shorter log": {fault{request: func(w *world, request *wire.Request) {
			look(w.store, func(v *core.View) {
				for _, text := range []*string{&request.Cursor, &request.Shown} {
					if asked, now := must(core.ParseCursor(*text)), must(v.Cursor()); asked.Newest > 0 && asked.Position <= now.Newest {
						now.Position = asked.Position
						*text = now.String()
					}
				}
			})
		}}, []error{errDropped, errDiverged}},

		"what a restore lost is not parked": {fault{response: func(_ *wire.Request, response *wire.Response) {
			response.ShownLost = false
		}}, []error{errDropped}},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(300) {
				_, err := simulate(seed, broken.fault)
				for _, want := range broken.want {
					if errors.Is(err, want) {
						return
					}
				}
			}
			t.Fatal("no seed noticed")
		})
	}
}

func TestAnAcceptanceThatWasNotStoredDoesNotOutliveASecondRestore(t *testing.T) {
	w := newWorld(1, fault{})
	defer w.stopServer()
	d, empty := w.devices[0], w.disk.Clone()
	tab := d.tabs[0]
	w.heal()
	must(tab.Append(background, "a/1", w.newEvents(), nil))
	push := w.send(d, tab)
	w.heal()

	w.startServer(empty.Clone())
	w.roundTrip(d, tab)
	// A late copy of the push lands, and the replica hears of it while its disk is full.
	w.serve(push)
	must(w.store.Append(background, "b/1", w.newEvents(), nil))
	*d.disk.next = diskFault{before: true}
	w.roundTrip(d, tab)

	w.startServer(empty.Clone())
	w.roundTrip(d, tab)
	w.heal()
	if conflicts := must(tab.Conflicts(background)); len(conflicts) != 1 || conflicts[0].Reason.Code != core.ErrServerLost {
		t.Fatalf("the lost append is not parked: %+v", conflicts)
	}
}
