package wire_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/wire"
)

var batches = []core.Batch{
	{ID: "first", Attempt: 2, Runs: []core.Run{
		{Stream: "a", Expected: core.AtHead(core.Head{Version: 3, Hash: 0xabc}), Events: []core.NewEvent{
			{Type: "T", SchemaVersion: 2, Payload: []byte("p"), Metadata: []byte("m"), Time: time.UnixMilli(5)},
		}},
		{Stream: "check", Expected: core.Exists, Events: []core.NewEvent{}},
	}},
	{ID: "second", Attempt: 1, Runs: []core.Run{{Stream: "a", Events: []core.NewEvent{{Type: "U", SchemaVersion: 1, Payload: []byte{}}}}}},
}

func request() *wire.Request {
	r := &wire.Request{Version: wire.Version, StoreID: "s", Subject: "u", Scope: core.Scope{"a"}, Ask: []wire.Question{{ID: "first"}}}
	r.Batches, r.Events = wire.Pack(batches)
	return r
}

func TestBatchesSurviveTheWire(t *testing.T) {
	var received wire.Request
	require.NoError(t, wire.Decode(wire.Encode(request()), &received))
	unpacked, err := wire.Unpack(received.Batches, received.Events)
	require.NoError(t, err)
	require.Equal(t, batches, unpacked)
}

func TestShapesMustFitTheChunk(t *testing.T) {
	for name, change := range map[string]func(*wire.Request){
		"too few events":  func(r *wire.Request) { r.Batches[1].Shape[0].Events++ },
		"too many events": func(r *wire.Request) { r.Batches = r.Batches[:1] },
		"another stream":  func(r *wire.Request) { r.Batches[1].Shape[0].Stream = "b" },
		"a flipped bit":   func(r *wire.Request) { r.Events[len(r.Events)/2] ^= 1 },
	} {
		r := request()
		change(r)
		_, err := wire.Unpack(r.Batches, r.Events)
		require.ErrorIs(t, err, core.ErrMalformed, name)
	}
}

func TestAnotherVersionIsToldApartFromNonsense(t *testing.T) {
	require.ErrorIs(t, wire.Decode(wire.Encode(map[int]any{0: 2, 1: []int{1}}), &wire.Request{}), core.ErrUpgrade)
	require.ErrorIs(t, wire.Decode([]byte("<html>"), &wire.Request{}), core.ErrMalformed)
}

func FuzzRequest(f *testing.F) {
	f.Add(wire.Encode(request()))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var r wire.Request
		if wire.Decode(encoded, &r) != nil {
			return
		}
		first, err := wire.Unpack(r.Batches, r.Events)
		if err != nil || len(first) == 0 {
			return
		}
		for _, batch := range first {
			if batch.Check() != nil {
				return
			}
		}
		second, err := wire.Unpack(wire.Pack(first))
		require.NoError(t, err)
		require.Equal(t, first, second)
	})
}

func FuzzResponse(f *testing.F) {
	f.Add(wire.Encode(&wire.Response{Version: wire.Version, Cursor: "1.1.f", Page: request().Events, Answers: []wire.Answer{{}}}))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var r wire.Response
		if wire.Decode(encoded, &r) == nil {
			page, err := core.ReadPage(t.Context(), r.Page)
			require.NotEqual(t, page == nil, err == nil)
		}
	})
}
