package packed

import (
	"bytes"
	"errors"
	"testing"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

// These targets take bytes as they are after a checksum has passed. They must never cause a panic.

func sampleCommit() *core.Commit {
	return &core.Commit{
		Last: 9,
		Rows: []core.Row{{Stream: "a", Position: 8, Version: 3, Body: []byte("body")}, {Stream: "b", Position: 9, Version: 1, Body: []byte("more")}},
		Streams: []core.StreamState{
			{ID: "a", Head: core.Head{Version: 3, Hash: 77}, Position: 8, Mark: chunk.Mark{Through: 2, Hash: 5}},
			{ID: "b", Head: core.Head{Version: 1, Hash: 88}, Position: 9},
		},
		Records: []core.Record{{Key: "kept", Value: []byte("value")}, {Key: "deleted"}},
	}
}

func corruptOrNil(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil && !errors.Is(err, core.ErrCorrupt) {
			t.Fatalf("got %v", err)
		}
	}
}

func FuzzPage(f *testing.F) {
	commit, options := sampleCommit(), Options{}.withDefaults()
	content := logContent{commit.Streams, [][]core.Row{commit.Rows}, [][]int32{{0, 1}}}
	all := newBuilder(EventsGlobal, &options)
	content.buildAll(all)
	events, streams := newBuilder(Events, &options), newBuilder(Streams, &options)
	content.buildByStream(events, streams)
	var e edit
	for _, drafts := range [][]draft{all.finish(), events.finish(), streams.finish()} {
		e.store(Events, drafts)
	}
	for _, s := range e.unspilled {
		p, _ := (&storedPage{value: s.data, size: int(s.ref.Size)}).open(nil)
		f.Add(p.data[:s.ref.Size])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, ok := parsePage(data)
		if !ok {
			return
		}
		var rebuilt pageBuilder
		x := index{p}
		for i := range p.count {
			key, value := p.entry(i)
			rebuilt.add(key, value, nil)
			x.slotsIn(core.Range{From: key, To: view(value)})
			x.slot(i)
			x.filter().mayHave(filterHash(key))
			var row core.Row
			_, eventErr := decodeEventEntry(key, value, &row)
			_, headErr := decodeStreamState(key, value)
			corruptOrNil(t, eventErr, headErr, decodeAllEntry(key, value, &row))
		}
		if !bytes.Equal(rebuilt.finish().data, data) {
			t.Fatal("the page has bytes that belong to no entry")
		}
	})
}

func FuzzTailRecord(f *testing.F) {
	seed, _ := unsealed(encodeTailRecord(0, sampleCommit(), []int32{0, 1}, 0))
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		got, _, err := newTail().with(0, sealed(bytes.Clone(data)))
		if corruptOrNil(t, err); err != nil {
			return
		}
		for _, row := range got.rows {
			if !got.streams.Has(streamNamed(row.Stream)) {
				t.Fatalf("a row of stream %q has no head", row.Stream)
			}
		}
	})
}

func FuzzRoot(f *testing.F) {
	seed, _ := unsealed((&root{"instance", 300, 200, 5, 9}).encode())
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := decodeRoot(sealed(bytes.Clone(data)))
		if err != nil {
			if !errors.Is(err, core.ErrUpgrade) {
				corruptOrNil(t, err)
			}
			return
		}
		if again, err := decodeRoot(got.encode()); again != got || err != nil {
			t.Fatalf("%+v becomes %+v, and %v", got, again, err)
		}
	})
}
