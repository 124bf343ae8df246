//go:build js && wasm

// Command wasm is the WebAssembly half of the npm package. Build it with "npm run build".
package main

import (
	"io"
	"log"
	"runtime"

	"github.com/ferrylog/ferrylog/jsbridge"
)

// build is set by build.js, which gives the JavaScript the same value.
var build = "unknown"

// A collection takes 5 to 12 ms here however small the heap is. Memory that is never touched costs
// nothing to mark, and spaces the collections out.
var ballast []byte

func main() {
	ballast = make([]byte, 8<<20)
	runtime.KeepAlive(ballast)
	// go-indexeddb would print to the console of every page that has a store open when it is destroyed.
	log.SetOutput(io.Discard)
	jsbridge.Serve(build)
}
