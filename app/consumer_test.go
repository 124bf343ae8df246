package app_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrylog/ferrylog/app"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/memstore"
)

// journal notes a consumer's calls. An item named "bad" fails its batch.
type journal struct {
	mutex sync.Mutex
	calls []string
}

var errBad = errors.New("bad item")

func (j *journal) note(call string) error {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.calls = append(j.calls, call)
	return nil
}

// take waits until all is quiet, and returns the calls since the last take.
func (j *journal) take() string {
	synctest.Wait()
	j.mutex.Lock()
	defer j.mutex.Unlock()
	calls := strings.Join(j.calls, " ")
	j.calls = nil
	return calls
}

func (j *journal) consumer() app.Consumer {
	return app.Consumer{
		Name: "journal", BatchSize: 3, OnError: func(error) {},
		Handle: func(_ context.Context, events []core.Event) error {
			var items []string
			for _, event := range events {
				decoded, err := listEvents.Decode(event)
				if err != nil {
					return err
				}
				items = append(items, decoded.Data.(added).Item)
			}
			call := strings.Join(items, ",")
			if check(j.note(call)); strings.Contains(call, "bad") {
				return errBad
			}
			return nil
		},
		Erased: func(_ context.Context, erasure core.Erasure) error { return j.note("erased:" + erasure.Stream) },
	}
}

// consume starts a consumer, and returns a function that ends it and gives its error.
func consume(store *core.Store, consumer app.Consumer) (stop func() error) {
	running, cancel := context.WithCancel(ctx)
	ended := make(chan error)
	go func() { ended <- app.Consume(running, store, consumer) }()
	return func() error {
		synctest.Wait()
		cancel()
		return <-ended
	}
}

func onFakeClock(t *testing.T, test func(*testing.T, *core.Store, *journal)) {
	synctest.Test(t, func(t *testing.T) { test(t, open(t), new(journal)) })
}

func TestConsumerResumesAndHearsOfErasures(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *core.Store, j *journal) {
		add(store, "a", numbered(4)...)
		stop := consume(store, j.consumer())
		equal(t, j.take(), "0,1,2 3")
		add(store, "a", "live")
		equal(t, j.take(), "live")
		failsWith(t, stop(), core.ErrCanceled)

		check(store.DeleteStream(ctx, "a"))
		add(store, "b", "later")
		stop = consume(store, j.consumer())
		equal(t, j.take(), "erased:a later")
		check(store.Close())
		failsWith(t, stop(), core.ErrClosed)
	})
}

func TestConsumerFromNowKeepsItsStart(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *core.Store, j *journal) {
		consumer := j.consumer()
		consumer.FromNow = true
		add(store, "a", "before")
		failsWith(t, consume(store, consumer)(), core.ErrCanceled)
		add(store, "a", "after")
		failsWith(t, consume(store, consumer)(), core.ErrCanceled)
		equal(t, j.take(), "after")
	})
}

func TestFailingEventBlocksWithBackoffUntilItIsErased(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *core.Store, j *journal) {
		add(store, "a", "bad")
		add(store, "b", "next")
		stop := consume(store, j.consumer())
		time.Sleep(10 * time.Minute)
		if tries := strings.Count(j.take(), "bad,next"); tries < 25 || tries > 36 {
			t.Fatalf("tried %d times", tries)
		}
		check(store.DeleteStream(ctx, "a"))
		time.Sleep(time.Minute)
		equal(t, j.take(), "next erased:a")
		failsWith(t, stop(), core.ErrCanceled)
	})
}

func TestGiveUpGetsOnlyTheEventThatKeepsFailing(t *testing.T) {
	for answer, want := range map[error]string{nil: " c d,e", errBad: ""} {
		onFakeClock(t, func(t *testing.T, store *core.Store, j *journal) {
			add(store, "a", "a", "bad", "c", "d", "e")
			consumer := j.consumer()
			consumer.Attempts = 2
			consumer.GiveUp = func(_ context.Context, event core.Event, _ error) error {
				check(j.note(fmt.Sprint("gave-up:", event.Version)))
				return answer
			}
			stop := consume(store, consumer)
			time.Sleep(time.Minute)
			equal(t, j.take(), "a,bad,c a bad bad gave-up:2"+want)
			equal(t, errors.Is(stop(), errBad), answer != nil)
		})
	}
}

func TestNewerEventStopsTheConsumer(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *core.Store, j *journal) {
		must(store.Append(ctx, "a", []core.NewEvent{{Type: "Renamed"}}, nil))
		consumer := j.consumer()
		consumer.Attempts, consumer.GiveUp = 1, func(context.Context, core.Event, error) error { return nil }
		failsWith(t, app.Consume(ctx, store, consumer), core.ErrUpgrade)
	})
}

func TestConsumerHearsOfAResetOrStops(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *core.Store, j *journal) {
		link := newLink(t, store)
		add(link.server, "a", "x")
		link.pull(nil, false)
		consumer := j.consumer()
		stop := consume(store, consumer)
		equal(t, j.take(), "x")
		link.pull(nil, true)
		failsWith(t, stop(), core.ErrHistoryChanged)

		consumer.Reset = func(context.Context) error { return j.note("reset") }
		failsWith(t, consume(store, consumer)(), core.ErrCanceled)
		equal(t, j.take(), "reset x")
	})
}

// cuttable is a node's connection, whose writes can be made to fail.
type cuttable struct {
	core.Backend
	cut atomic.Bool
}

func (c *cuttable) Update(ctx context.Context, decide func(core.Snapshot) (*core.Commit, error)) error {
	if c.cut.Load() {
		return core.Errorf(core.ErrUnavailable, "cut off")
	}
	return c.Backend.Update(ctx, decide)
}

func TestOneRunnerAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, j := memstore.NewEngine(), new(journal)
		second := openOn(t, engine)
		connection := &cuttable{Backend: must(packed.Open(ctx, engine.Connect(), packed.TinyOptions()))}
		first := core.New(connection, nil)
		defer first.Close()
		add(first, "a", "x")

		slow := j.consumer()
		slow.Handle = func(ctx context.Context, _ []core.Event) error {
			check(j.note("first-began"))
			<-ctx.Done()
			return j.note("first-ended")
		}
		stopFirst := consume(first, slow)
		equal(t, j.take(), "first-began")
		stopSecond := consume(second, j.consumer())
		time.Sleep(time.Hour)
		equal(t, j.take(), "")

		connection.cut.Store(true)
		time.Sleep(20 * time.Second)
		equal(t, j.take(), "first-ended x")
		connection.cut.Store(false)
		add(second, "a", "y")
		time.Sleep(time.Minute)
		equal(t, j.take(), "y")

		failsWith(t, stopSecond(), core.ErrCanceled)
		add(second, "a", "z")
		time.Sleep(2 * time.Second)
		equal(t, j.take(), "first-began")
		failsWith(t, stopFirst(), core.ErrCanceled)
	})
}
