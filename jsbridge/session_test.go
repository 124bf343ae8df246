package jsbridge

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
)

func encodeFrame(t testing.TB, id uint32, kind frameKind, values ...any) []byte {
	whole := make([]byte, frameHeaderBytes)
	for _, value := range values {
		encoded, err := cbor.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		whole = slices.Concat(whole, encoded)
	}
	putFrameHeader(whole, len(whole), id, kind)
	return whole
}

// testSession returns a session with an open store, and the last frame of each of its calls.
func testSession(t testing.TB, calls int) (*session, <-chan frame) {
	endings := make(chan frame, calls)
	var pieces []byte
	s := newSession(host{
		send: func(piece []byte, following int) {
			if pieces = append(pieces, piece...); following > 0 {
				return
			}
			whole := pieces
			pieces = nil
			f, rest, err := nextFrame(whole)
			if err != nil || len(rest) > 0 || cbor.Wellformed(f.body) != nil {
				t.Errorf("sent the bad frame %x", whole)
			}
			if f.kind == kindResult || f.kind == kindFailure {
				endings <- f
			}
		},
		flush:           func() {},
		openDatabase:    func(context.Context, string) (*core.Store, error) { return memstore.Open(), nil },
		destroyDatabase: func(context.Context, string) error { return nil },
		post:            func(context.Context, request) (response, error) { return response{}, nil },
	})
	s.store = memstore.Open()
	return s, endings
}

func sampleAppend(expected string) any {
	event := []any{"A", 1, []byte(`"é"`), nil, 0}
	return map[string]any{"runs": []any{[]any{"a", expected, []any{event}}}}
}

func TestBadCallsFailAlone(t *testing.T) {
	s, endings := testSession(t, 4)
	message := slices.Concat(
		encodeFrame(t, 1, kindCall, "absent", nil),
		encodeFrame(t, 2, kindCall, "load", 7),
		encodeFrame(t, 3, kindCall, "append", sampleAppend("some")),
		encodeFrame(t, 9, kindCancel),
		encodeFrame(t, 4, kindCall, "append", sampleAppend("0")),
	)
	if err := s.receive(message); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		var failure core.Error
		if f := <-endings; f.kind != kindFailure || decode(f.body, &failure) != nil || failure.Code != core.ErrInvalid {
			t.Errorf("call %d ended with %x", f.id, f.body)
		}
	}
	if f := <-endings; f.id != 4 || f.kind != kindResult {
		t.Errorf("call %d ended with %x", f.id, f.body)
	}
	if err := s.receive(message[:frameHeaderBytes+1]); !errors.Is(err, core.ErrMalformed) {
		t.Errorf("a cut frame gave %v", err)
	}
}

// FuzzReceive checks that no message makes a session panic, and that each call ends when canceled.
func FuzzReceive(f *testing.F) {
	seeds := map[string]any{
		"append": sampleAppend("any"), "load": "a", "readAll": map[string]any{"limit": 1, "types": []string{"A"}},
		"subscribe": map[string]any{"after": "1.1.1", "stream": "a"}, "import": map[string]any{"route": true},
		"export": map[string]any{"progress": true}, "erase": []core.Erasure{{Stream: "a", Before: 2}},
	}
	for name := range methods {
		f.Add(slices.Concat(
			encodeFrame(f, 1, kindCall, "append", sampleAppend("0")), encodeFrame(f, 2, kindCall, name, seeds[name]),
			encodeFrame(f, 2, kindMore), encodeFrame(f, 1, kindAnswer, []byte{0xa2}), encodeFrame(f, 2, kindRefusal, nil),
		))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		// JavaScript gives each call a new id, and the rest of the message is left as it is.
		message = bytes.Clone(message)
		var calls uint32
		for rest := message; len(rest) > 0; {
			first, after, err := nextFrame(rest)
			if err == nil && first.kind == kindCall {
				calls++
				putFrameHeader(rest, len(rest)-len(after), calls, kindCall)
			}
			rest = after
		}
		s, endings := testSession(t, int(calls))
		defer s.store.Close()
		if err := s.receive(message); err != nil && !errors.Is(err, core.ErrMalformed) {
			t.Fatal(err)
		}
		for id := range calls {
			s.steer(frame{id: id + 1, kind: kindCancel})
		}
		for range calls {
			<-endings
		}
	})
}
