package pgstore

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/pgtest"
)

func TestCommitsAreSynchronousWhateverTheDefault(t *testing.T) {
	s := newSubject(t)
	s.exec(`ALTER TABLE log ADD setting text DEFAULT current_setting('synchronous_commit')`)
	for _, setting := range []string{"off", "remote_apply"} {
		node := open(t, database.URL()+"&synchronous_commit="+setting, &Options{Schema: s.schema})
		need(node.Append(s.ctx, "a", events("1"), nil))(t)
	}
	s.answers(`SELECT array_agg(setting ORDER BY position) FROM log`, "{on,remote_apply}")
}

func TestASubscriberMissesNoCommitOfRacingNodes(t *testing.T) {
	const nodes, appends = 3, 60
	s := newSubject(t)
	var writers sync.WaitGroup
	defer writers.Wait()
	for n := range nodes {
		node := open(t, database.URL()+"&default_transaction_isolation=serializable", &Options{Schema: s.schema})
		writers.Go(func() {
			for range appends {
				runs := []core.Run{{Stream: fmt.Sprint("own/", n), Events: events("x")}, {Stream: "shared", Events: events("y")}}
				if _, err := node.AppendMany(s.ctx, runs, nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	var position uint64
	for notice, err := range s.Subscribe(s.ctx, nil) {
		ok(t, err)
		for _, event := range notice.Events {
			if position++; event.Position != position {
				t.Fatalf("got position %d in place of %d", event.Position, position)
			}
		}
		if position == 2*nodes*appends {
			break
		}
	}
}

func TestACommitIsAnnounced(t *testing.T) {
	s := newSubject(t)
	node := need(openBackend(s.ctx, database.URL(), &Options{Schema: s.schema}))(t)
	defer node.Close()
	s.exec("LISTEN " + node.(*backend).hints.channel)
	s.add("a", "1")
	ok(t, s.Close())
	need(s.sql.WaitForNotification(s.ctx))(t)
}

// cutter is a proxy that cuts the connection on which it sees a marked payload.
type cutter struct {
	url string
	// roundTrips counts what is sent on the connection that commits.
	roundTrips atomic.Int64
}

const (
	cutBefore = "cut before the server has this"
	cutAfter  = "cut when the server answers this"
)

func startCutter(t *testing.T, target string) *cutter {
	address := need(url.Parse(target))(t)
	listener, server := need(net.Listen("tcp", "127.0.0.1:0"))(t), address.Host
	t.Cleanup(func() { ok(t, listener.Close()) })
	address.Host = listener.Addr().String()
	c := &cutter{url: address.String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go c.relay(client, server)
		}
	}()
	return c
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }

func (c *cutter) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var doomed, commits atomic.Bool
	go func() {
		defer client.Close()
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			if doomed.Load() {
				return 0, io.ErrClosedPipe
			}
			return client.Write(data)
		}), server)
	}()
	_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
		if bytes.Contains(data, []byte(cutBefore)) {
			return 0, io.ErrClosedPipe
		}
		doomed.Store(bytes.Contains(data, []byte(cutAfter)))
		if commits.Store(commits.Load() || bytes.Contains(data, []byte("FOR UPDATE"))); commits.Load() {
			c.roundTrips.Add(1)
		}
		return server.Write(data)
	}), client)
}

func TestALostConnectionDuringCommitIsOutcomeUnknown(t *testing.T) {
	s := newSubject(t)
	direct := startCutter(t, database.URL()).url
	beforeBouncer := startCutter(t, database.StartPgBouncer(t)).url
	for i, address := range []string{direct, beforeBouncer} {
		node := open(t, address, &Options{Schema: s.schema})
		for _, payload := range []string{cutBefore, cutAfter} {
			stream := fmt.Sprint(payload, i)[4:]
			options := &core.AppendOptions{ID: stream}
			fails(t, core.ErrOutcomeUnknown, errorOf(node.Append(s.ctx, stream, events(payload), options)))
			again := need(s.Append(s.ctx, stream, events(payload), options))(t)
			if again.Head.Version != 1 || again.Duplicate != (payload == cutAfter) {
				t.Fatalf("%s: the repeat gave %+v", payload, again)
			}
			need(node.Append(s.ctx, "other", events("1"), nil))(t)
		}
	}
}

func TestARefusedCommitIsNotOutcomeUnknown(t *testing.T) {
	s := newSubject(t)
	s.exec(`CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
		CREATE CONSTRAINT TRIGGER no_room AFTER INSERT ON log INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION no_room()`)
	fails(t, core.ErrQuota, errorOf(s.Append(s.ctx, "a", events("1"), nil)))
	s.exec(`DROP TRIGGER no_room ON log`)
	s.add("a", "1")
	s.answers(`SELECT array_agg(position) FROM log`, "{1}")
}

func TestAnAppendTakesTwoRoundTrips(t *testing.T) {
	proxy := startCutter(t, database.NewURL())
	node, ctx := open(t, proxy.url, nil), patient(t)
	need(node.Append(ctx, "a", events("1"), nil))(t)
	before := proxy.roundTrips.Load()
	need(node.Append(ctx, "b", events("1"), nil))(t)
	if trips := proxy.roundTrips.Load() - before; trips != 2 {
		t.Fatalf("it took %d", trips)
	}
}

func TestAStoreCarriesOnAfterTheDatabaseCrashes(t *testing.T) {
	server := pgtest.Start(t)
	store, ctx := open(t, server.URL()+"&synchronous_commit=off", nil), patient(t)
	for version := range uint64(3) {
		need(store.Append(ctx, "a", events("x"), &core.AppendOptions{Expected: core.AtVersion(version)}))(t)
		need(store.Verify(ctx))(t)
		ok(t, server.Restart())
	}
	if head := need(store.Head(ctx, "a"))(t); head.Version != 3 {
		t.Fatalf("the stream is at version %d", head.Version)
	}
}
