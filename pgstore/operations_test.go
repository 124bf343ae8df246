package pgstore

import (
	"bytes"
	"context"
	"fmt"
	"net/http/httptest"
	"reflect"
	"testing"

	"github.com/ferrylog/ferrylog/app"
	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/pgtest"
	"github.com/ferrylog/ferrylog/pebblestore"
)

func newDevices(t *testing.T, count int, nodes balancer) (devices []*device) {
	for i := range count {
		devices = append(devices, newDevice(t, fmt.Sprint("device-", i), nodes))
	}
	return devices
}

func TestReplicasConvergeWhileNodesAndTheDatabaseDie(t *testing.T) {
	postgres := pgtest.Start(t)
	nodes := make(balancer, 3)
	for i := range nodes {
		nodes[i].Store(startNode(t, postgres.URL()))
	}
	store, devices := open(t, postgres.URL(), nil), newDevices(t, 5, nodes)
	stop := keepWriting(t, devices)
	for round := range 9 {
		awaitRows(t, store, 30)
		victim := &nodes[round%len(nodes)]
		victim.Load().kill()
		if round%4 == 1 {
			ok(t, postgres.Restart())
		}
		awaitRows(t, store, 30)
		victim.Store(startNode(t, postgres.URL()))
	}
	stop()
	t.Log(len(checkConverged(t, store, devices)), "events")
}

// consumeThrough runs a named consumer until it has recorded its place after a position, and
// returns the events that it was given.
func consumeThrough(t *testing.T, store *core.Store, position uint64) (handled []core.Event) {
	ctx, stop := context.WithCancel(patient(t))
	defer stop()
	fails(t, core.ErrCanceled, app.Consume(ctx, store, app.Consumer{
		Name: "mail", BatchSize: 1,
		Handle: func(ctx context.Context, batch []core.Event) error {
			if batch[0].Position > position {
				stop()
				return ctx.Err()
			}
			handled = append(handled, batch...)
			return nil
		},
		Erased: func(context.Context, core.Erasure) error { return nil },
	}))
	return handled
}

func TestMovingFromPebbleKeepsReplicasAndCursors(t *testing.T) {
	ctx := patient(t)
	old := need(pebblestore.Open(t.TempDir(), nil))(t)
	defer old.Close()
	handler := need(handlerOf(old))(t)
	front := httptest.NewServer(handler)
	defer front.Close()
	defer handler.Close()
	first := &node{Client: need(client.New(front.URL, &client.Options{Token: "operator"}))(t)}
	nodes := make(balancer, 2)
	for i := range nodes {
		nodes[i].Store(first)
	}
	devices := newDevices(t, 3, nodes)
	stop := keepWriting(t, devices)
	need(old.Append(ctx, "gone", events("1", "2"), nil))(t)
	awaitRows(t, old, 40)
	ok(t, old.DeleteStream(ctx, "gone"))
	awaitRows(t, old, 40)

	var subscribed []core.Event
	var cursor core.Cursor
	for notice, err := range first.Subscribe(ctx, nil) {
		ok(t, err)
		if subscribed, cursor = append(subscribed, notice.Events...), notice.Cursor; notice.Kind == core.NoticeCaughtUp {
			break
		}
	}
	consumed := consumeThrough(t, old, 60)

	// The old server stops before the backup, or its last writes would be lost. The devices write on.
	ok(t, handler.Close())
	front.CloseClientConnections()
	front.Close()
	var backup bytes.Buffer
	ok(t, old.Backup(ctx, &backup, nil))
	address := database.NewURL()
	moved := open(t, address, nil)
	need(moved.Restore(ctx, &backup, nil))(t)
	for i := range nodes {
		nodes[i].Store(startNode(t, address))
	}
	awaitRows(t, moved, 60)
	stop()
	all := checkConverged(t, moved, devices)

	for notice, err := range nodes[1].Load().Subscribe(ctx, &core.SubscribeOptions{After: cursor}) {
		ok(t, err)
		if subscribed = append(subscribed, notice.Events...); notice.Kind == core.NoticeCaughtUp {
			break
		}
	}
	if !reflect.DeepEqual(subscribed, all) {
		t.Errorf("the subscriber got %d events of %d", len(subscribed), len(all))
	}
	consumed = append(consumed, consumeThrough(t, moved, all[len(all)-2].Position)...)
	if !reflect.DeepEqual(consumed, all[:len(all)-1]) {
		t.Errorf("the consumer got %d events of %d", len(consumed), len(all)-1)
	}
}
