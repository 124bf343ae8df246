package pgstore

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/replica"
	"github.com/ferrylog/ferrylog/server"
)

// handlerOf lets everyone do everything, as the subject that their token names.
func handlerOf(store *core.Store) (*server.Handler, error) {
	return server.New(store, func(r *http.Request) (server.Grant, error) {
		all := core.Scope{""}
		return server.Grant{Subject: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), Read: all, Write: all, Admin: all}, nil
	}, &server.Options{Logger: slog.New(slog.DiscardHandler)})
}

// nodeVariable makes the test binary a server node for the store at the URL that it holds.
const nodeVariable = "FERRYLOG_TEST_NODE"

// runNode prints its address, and serves until it is killed or its parent is gone.
func runNode(url string) {
	store, err := Open(context.Background(), url, nil)
	if err != nil {
		log.Fatal(err)
	}
	handler, err := handlerOf(store)
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	go func() { log.Fatal(http.Serve(listener, handler)) }()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// node is a server in a process of its own.
type node struct {
	*client.Client
	kill func()
}

func startNode(t *testing.T, url string) *node {
	t.Helper()
	command := exec.Command(need(os.Executable())(t))
	command.Env, command.Stderr = append(os.Environ(), nodeVariable+"="+url), os.Stderr
	need(command.StdinPipe())(t)
	output := need(command.StdoutPipe())(t)
	ok(t, command.Start())
	kill := sync.OnceFunc(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	t.Cleanup(kill)
	address := need(bufio.NewReader(output).ReadString('\n'))(t)
	return &node{need(client.New(strings.TrimSpace(address), &client.Options{Token: "operator"}))(t), kill}
}

// balancer is a replica.Transport that sends each request to any of its nodes, dead or alive.
type balancer []atomic.Pointer[node]

func (b balancer) Sync(ctx context.Context, token string, request []byte) ([]byte, error) {
	return b[rand.IntN(len(b))].Load().Sync(ctx, token, request)
}

// device is a replica whose app keeps appending, and remembers what was acknowledged.
type device struct {
	*replica.Replica
	name    string
	written []string
}

func newDevice(t *testing.T, name string, transport replica.Transport) *device {
	t.Helper()
	r := need(replica.Open(patient(t), memstore.Open(), &replica.Options{
		Transport: transport, Token: func(context.Context) (string, error) { return name, nil },
	}))(t)
	t.Cleanup(func() { ok(t, r.Close()) })
	return &device{Replica: r, name: name}
}

// write appends to a stream that all devices share, and with an exact expectation to its own.
func (d *device) write(ctx context.Context) error {
	payload := fmt.Sprint(d.name, " ", len(d.written))
	head, err := d.Head(ctx, "own/"+d.name)
	if err != nil {
		return err
	}
	_, err = d.AppendMany(ctx, []core.Run{
		{Stream: "own/" + d.name, Expected: core.AtHead(head), Events: events(payload)},
		{Stream: "shared", Events: events(payload)},
	}, nil)
	if err == nil {
		d.written = append(d.written, payload)
	}
	return err
}

// keepWriting has all devices write until the returned function is called.
func keepWriting(t *testing.T, devices []*device) (stop func()) {
	ctx := patient(t)
	writing, cancel := context.WithCancel(ctx)
	var writers sync.WaitGroup
	for _, d := range devices {
		writers.Go(func() {
			for pause(writing, 20*time.Millisecond) {
				if err := d.write(ctx); err != nil {
					t.Error(err)
					return
				}
				// Back-off would otherwise make most of the test idle.
				d.Wake()
			}
		})
	}
	stop = func() {
		cancel()
		writers.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// awaitRows returns once the store has gained that many rows.
func awaitRows(t *testing.T, store *core.Store, count uint64) {
	t.Helper()
	ctx := patient(t)
	for goal := need(store.State(ctx))(t).Last + count; need(store.State(ctx))(t).Last < goal; {
		pause(ctx, 10*time.Millisecond)
	}
}

// checkConverged checks that each write is in the store once and in order, and that each device
// has the store's log without having rebuilt its own.
func checkConverged(t *testing.T, store *core.Store, devices []*device) []core.Event {
	t.Helper()
	ctx := patient(t)
	for range 2 {
		for _, d := range devices {
			need(d.Flush(ctx))(t)
		}
	}
	all := need(collect(store.ReadAll(ctx, nil)))(t)
	landed := map[[2]string][]string{}
	for _, event := range all {
		key := [2]string{event.Author, event.Stream}
		landed[key] = append(landed[key], string(event.Payload))
	}
	for _, d := range devices {
		for _, stream := range []string{"shared", "own/" + d.name} {
			if got := landed[[2]string{d.name, stream}]; len(got) == 0 || !reflect.DeepEqual(got, d.written) {
				t.Errorf("%s wrote %d events to %s, and the server has %q", d.name, len(d.written), stream, got)
			}
		}
		if !reflect.DeepEqual(withoutPositions(need(collect(d.ReadAll(ctx, nil)))(t)), withoutPositions(all)) {
			t.Errorf("%s does not have the server's log", d.name)
		}
		if status, state := need(d.Status(ctx))(t), need(d.State(ctx))(t); status.Conflicts+status.Pending+state.Resets > 0 {
			t.Errorf("%s has the status %+v after %d rebuilds", d.name, status, state.Resets)
		}
	}
	need(store.Verify(ctx))(t)
	return all
}

func withoutPositions(list []core.Event) (copied []core.Event) {
	for _, event := range list {
		event.Position = 0
		copied = append(copied, event)
	}
	return copied
}
