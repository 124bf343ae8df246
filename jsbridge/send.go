package jsbridge

import (
	"bytes"
	"encoding/binary"
)

// keptFrameBytes bounds the buffer that is kept for the next frame.
const keptFrameBytes = 1 << 20

// These begin a CBOR array of a few items, and a byte string whose length follows in 32 bits.
const (
	shortArray     = 0x80
	longString     = 0x5a
	longStringHead = 5
)

func (s *session) send(id uint32, kind frameKind, value any) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.out.Reset()
	s.out.Write(make([]byte, frameHeaderBytes))
	// The items of long reads and exports go to the host from where they lie, which saves a copy.
	var bulk [][]byte
	switch value := value.(type) {
	case *eventPage:
		bulk = value[:]
		s.out.WriteByte(shortArray | byte(len(bulk)))
	case []byte:
		bulk = [][]byte{value}
	default:
		if err := encoding.MarshalToBuffer(value, &s.out); err != nil {
			panic(err) // only a type that CBOR cannot hold
		}
	}
	following := 0
	for _, data := range bulk {
		following += longStringHead + len(data)
	}
	putFrameHeader(s.out.Bytes(), s.out.Len()+following, id, kind)
	s.host.send(s.out.Bytes(), following)
	for _, data := range bulk {
		s.out.Reset()
		following -= longStringHead + len(data)
		s.host.send(binary.BigEndian.AppendUint32(append(s.out.AvailableBuffer(), longString), uint32(len(data))), following+len(data))
		if len(data) > 0 {
			s.host.send(data, following)
		}
	}
	if s.out.Cap() > keptFrameBytes {
		s.out = bytes.Buffer{}
	}
}
