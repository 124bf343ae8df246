package jsbridge

import (
	"syscall/js"
	"unsafe"

	"github.com/ferrylog/ferrylog/idbstore"
)

// These are in wasm/src/worker.ts. They cost less than syscall/js, and leave no JavaScript value
// for Go's collector to find.

//go:wasmimport ferrylog send
func sendPiece(start unsafe.Pointer, size, following uint32)

//go:wasmimport ferrylog flush
func flushFrames()

//go:wasmimport ferrylog take
func takeMessage(into unsafe.Pointer)

// Serve answers the worker's messages, and does not return. JavaScript of another build is refused.
func Serve(build string) {
	s := newSession(host{
		build: build,
		send: func(piece []byte, following int) {
			sendPiece(unsafe.Pointer(unsafe.SliceData(piece)), uint32(len(piece)), uint32(following))
		},
		flush:           func() { flushFrames() },
		openDatabase:    idbstore.Open,
		destroyDatabase: idbstore.Destroy,
		post:            post,
	})
	js.Global().Set("ferrylogReceive", js.FuncOf(func(_ js.Value, args []js.Value) any {
		message := make([]byte, args[0].Int())
		takeMessage(unsafe.Pointer(unsafe.SliceData(message)))
		// Go runs until it is idle before it takes the next message, so they stay in order.
		spawn(func() {
			if err := s.receive(message); err != nil {
				panic(err) // no reply could be matched to its call; the exit rejects them all
			}
		})
		return nil
	}))
	select {}
}
