package main

import (
	"bytes"
	"fmt"
	"time"

	"github.com/ferrylog/ferrylog/client"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/formats"
	"github.com/ferrylog/ferrylog/replica"
)

func add(store *core.Store, stream string, amounts ...int) {
	for _, amount := range amounts {
		must(formats.Events.Append(ctx, store, stream, core.Any, formats.Added{Amount: amount}))
	}
}

func saveCheckpoint(store *core.Store) {
	total := must(formats.Total(store, func() {}))
	must(total.Get(ctx))
	check(total.Close())
}

// fill gives a store one of everything. Each erasure packs a run, and what follows the last is the
// tail. The amounts under "sum" come to 1,111, and one event of them is newer than the checkpoint.
func fill(store *core.Store) {
	must(formats.AppendOnce(ctx, store))
	add(store, "sum/a", 1)
	add(store, "cut", 1, 2, 3, 4)
	add(store, "gone", 1, 2)
	must(store.AppendMany(ctx, []core.Run{
		{Stream: "注文/1", Events: []core.NewEvent{
			{Type: "Raw", SchemaVersion: 7, Payload: []byte{0, 0xff}, Metadata: []byte(`{"source":"till"}`), Time: time.UnixMilli(1e12)},
			{Type: "Large", Payload: bytes.Repeat([]byte("large "), 1500)},
		}},
		{Stream: "cut", Expected: core.AtVersion(4), Events: []core.NewEvent{{Type: "Empty"}}},
	}, &core.AppendOptions{Author: "bob"}))
	check(store.TruncateStream(ctx, "cut", 3))
	add(store, "sum/b", 10)
	add(store, "cut", 6)
	check(store.DeleteStream(ctx, "gone"))
	add(store, "sum/a", 100)
	saveCheckpoint(store)
	add(store, "sum/b", 1000)
}

// fillReplica leaves a replica with a confirmed append of its own, a conflict, and two appends to
// the stream "unsent" in its outbox. It returns the replica's description.
func fillReplica(store, serverStore *core.Store, url string) string {
	r := must(replica.Open(ctx, store, &replica.Options{Transport: must(client.New(url, nil))}))
	add(store, "own", 1)
	must(r.Flush(ctx))
	saveCheckpoint(store)
	r.Pause()
	edit := func(stream string, n int) {
		event := core.NewEvent{Type: "Edited", Payload: fmt.Append(nil, n)}
		options := core.AppendOptions{Expected: core.AtHead(must(r.Head(ctx, stream))), Note: []byte(`"an edit"`)}
		if stream == "unsent" {
			options.Expected = core.Any
		}
		must(r.Append(ctx, stream, []core.NewEvent{event}, &options))
	}
	edit("own", 1)
	add(serverStore, "own", 2)
	r.Resume()
	must(r.Flush(ctx))
	r.Pause()
	edit("unsent", 2)
	edit("unsent", 3)
	description := formats.DescribeReplica(ctx, r)
	check(r.Close())
	return description
}
