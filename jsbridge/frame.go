package jsbridge

import (
	"encoding/binary"

	"github.com/fxamacker/cbor/v2"

	"github.com/ferrylog/ferrylog/core"
)

// A message is a run of frames. Each has the length of its body and an id, as little-endian uint32,
// a kind in one byte, and the body, which is CBOR. wasm/src/frames.ts is the other side.
const frameHeaderBytes = 9

type frameKind uint8

// What JavaScript sends.
const (
	kindCall    frameKind = iota // the name of a method, then its arguments
	kindCancel                   // ends the call's context
	kindMore                     // an item of the call has been taken
	kindAnswer                   // the id is that of a question
	kindRefusal                  // the hook that a question was put to threw this error
)

// What Go sends. The id is that of a call, whose last frame is a result or a failure.
const (
	kindResult frameKind = iota
	kindFailure
	kindItem
	kindQuestion
)

type frame struct {
	id   uint32
	kind frameKind
	body []byte
}

// nextFrame cuts the first frame off a message.
func nextFrame(message []byte) (first frame, rest []byte, err error) {
	if len(message) >= frameHeaderBytes {
		size, rest := binary.LittleEndian.Uint32(message), message[frameHeaderBytes:]
		if uint64(size) <= uint64(len(rest)) {
			return frame{binary.LittleEndian.Uint32(message[4:]), frameKind(message[8]), rest[:size]}, rest[size:], nil
		}
	}
	return frame{}, nil, core.Errorf(core.ErrMalformed, "a message ends inside a frame")
}

// putFrameHeader fills in the room that was left at the start of a frame of the given size.
func putFrameHeader(start []byte, size int, id uint32, kind frameKind) {
	binary.LittleEndian.PutUint32(start, uint32(size-frameHeaderBytes))
	binary.LittleEndian.PutUint32(start[4:], id)
	start[8] = byte(kind)
}

// Cursors and expectations cross as text. Field names match in any case, so core's option structs
// can be decoded as they are.
var (
	decoding, _ = cbor.DecOptions{MaxArrayElements: 1 << 24, TextUnmarshaler: cbor.TextUnmarshalerTextString}.DecMode()
	encoding, _ = cbor.EncOptions{NilContainers: cbor.NilContainerAsEmpty, TextMarshaler: cbor.TextMarshalerTextString}.UserBufferEncMode()
)

func decode(body []byte, value any) error {
	err := decoding.Unmarshal(body, value)
	if err == nil {
		return nil
	}
	if known := core.AsError(err); known.Code != core.ErrUnavailable {
		return known
	}
	return core.Errorf(core.ErrInvalid, "%w", err)
}
