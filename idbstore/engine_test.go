//go:build js && wasm

package idbstore

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

func eventsKey(number uint64) packed.Key { return packed.Key{Partition: packed.Events, Number: number} }

func TestPutsAndDeletesLastAcrossAReopen(t *testing.T) {
	name := freshName()
	engine := open(t, name)
	var keys []packed.Key
	first := &packed.Change{}
	for i, number := range []uint64{1, 2, 3, 4, 5, 1 << 32, 1<<53 - 2, 1<<53 - 1} {
		keys = append(keys, eventsKey(number))
		first.Puts = append(first.Puts, packed.Put{Key: keys[i], Value: []byte{0, byte(i), 0xff}})
	}
	must(t, engine.Commit(first))
	must(t, engine.Commit(&packed.Change{Deletes: []packed.Span{
		{Partition: packed.Events, First: 2, Last: 4},
		{Partition: packed.Events, First: 1<<53 - 2, Last: 1<<53 - 2},
		{Partition: packed.Streams, First: 0, Last: 9},
	}}))
	must(t, engine.Close())
	_, err := engine.Get(t.Context(), keys, nil)
	wantError(t, err, core.ErrClosed)

	got, err := open(t, name).Get(t.Context(), keys, nil)
	must(t, err)
	want := [][]byte{{0, 0, 0xff}, nil, nil, nil, {0, 4, 0xff}, {0, 5, 0xff}, nil, {0, 7, 0xff}}
	if !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAMovedRootWritesNothing(t *testing.T) {
	name := freshName()
	ours, theirs := open(t, name), open(t, name)
	wantError(t, ours.Commit(step(2)), packed.ErrMoved)
	wantStep(t, ours, 0)
	must(t, theirs.Commit(step(1)))
	must(t, theirs.Commit(step(2)))
	for _, stale := range []*packed.Change{step(1), step(2), {Deletes: []packed.Span{{Partition: packed.Events, Last: 9}}}} {
		wantError(t, ours.Commit(stale), packed.ErrMoved)
		wantStep(t, ours, 2)
	}
}

func TestAWriteIsOneStrictTransactionOverWhatItTouches(t *testing.T) {
	engine := open(t, freshName())
	calls, _ := patch(t, "IDBDatabase.transaction", `return real()`)
	must(t, engine.Commit(step(1)))
	must(t, engine.Commit(&packed.Change{Root: revision(1), Puts: step(2).Puts[:1]}))
	const want = `[[["global","streams","events","events_global","records"],"readwrite",{"durability":"strict"}],` +
		`[["global"],"readwrite",{"durability":"strict"}]]`
	if got := script(t, `calls => JSON.stringify(calls.map(call => call.args))`, calls).String(); got != want {
		t.Errorf("the transactions were %s", got)
	}
}

func TestASmallViewIsStoredWithoutItsBuffer(t *testing.T) {
	name := freshName()
	large := make([]byte, 1<<20)
	must(t, open(t, name).Commit(&packed.Change{Puts: []packed.Put{
		{Key: eventsKey(1), Value: large}, {Key: eventsKey(2), Value: large[100:110]},
	}}))
	stored := script(t, `async name => {
		const db = await openRaw(name), value = await done(db.transaction('events').objectStore('events').get(2))
		db.close()
		return value.buffer.byteLength
	}`, name).Int()
	if stored != 10 {
		t.Errorf("ten bytes were stored as %d", stored)
	}
}

func TestAValueThatIsNotBytesIsCorrupt(t *testing.T) {
	for _, value := range []string{`'text'`, `null`, `7n`, `new Uint8Array()`, `new Uint16Array(2)`, `{ length: 3 }`} {
		name := freshName()
		engine := open(t, name)
		script(t, `async name => {
			const db = await openRaw(name), tx = db.transaction('global', 'readwrite')
			tx.objectStore('global').put(`+value+`, 0)
			await done(tx)
			db.close()
		}`, name)
		_, err := engine.Get(t.Context(), stepKeys, nil)
		wantError(t, err, core.ErrCorrupt)
		wantError(t, engine.Commit(step(1)), core.ErrCorrupt)
	}
}

func TestACanceledReadIsNotAnEmptyOne(t *testing.T) {
	engine := open(t, freshName())
	must(t, engine.Commit(step(1)))
	ctx, cancel := context.WithCancel(t.Context())
	go cancel() // it runs once Get waits for the browser
	for range 2 {
		_, err := engine.Get(ctx, stepKeys, nil)
		wantError(t, err, core.ErrCanceled)
	}
	wantStep(t, engine, 1)
}

func TestACommitIsBroadcast(t *testing.T) {
	set(t, &pollInterval, time.Hour)
	name := freshName()
	early := open(t, name)
	must(t, early.Commit(step(1)))
	late := open(t, name)
	for n := 2; n < 8; n++ {
		early, late = late, early
		awaitHint := watch(t, late)
		must(t, early.Commit(step(n)))
		awaitHint()
	}
}

func TestThePollMakesUpForLostBroadcasts(t *testing.T) {
	set(t, &pollInterval, 10*time.Millisecond)
	for _, broken := range []string{`{ value: undefined }`, `{ value: class { constructor() { throw new Error('no') } } }`} {
		redefine(t, "BroadcastChannel", broken)
		engine := open(t, freshName())
		must(t, engine.Commit(step(1)))
		awaitHint := watch(t, engine)
		awaitHint()
		awaitHint()
	}
}

func TestCallsLeaveNothingBehind(t *testing.T) {
	engine := open(t, freshName())
	liveObjects := func() int {
		var stats runtime.MemStats
		for range 3 { // JavaScript values have finalizers, which take further rounds
			runtime.GC()
			runtime.Gosched()
		}
		runtime.ReadMemStats(&stats)
		return int(stats.HeapObjects)
	}
	const rounds = 200
	before := liveObjects()
	for n := 1; n <= rounds; n++ {
		must(t, engine.Commit(step(n)))
		wantError(t, engine.Commit(step(n)), packed.ErrMoved)
		wantStep(t, engine, n)
	}
	if grown := liveObjects() - before; grown >= rounds {
		t.Errorf("%d rounds left %d objects on the heap", rounds, grown)
	}
}
