//go:build js && wasm

// Command wasm is the WebAssembly half of the npm package. Build it with "npm run build".
package main

import (
	"runtime"

	"github.com/ferrylog/ferrylog/jsbridge"
)

// build is set by build.js, which gives the JavaScript the same value.
var build = "unknown"

func main() {
	// A collection takes 5 to 12 ms here however small the heap is. Memory that is never touched
	// costs nothing to mark, and spaces the collections out.
	ballast := make([]byte, 8<<20)
	jsbridge.Serve(build)
	runtime.KeepAlive(ballast)
}
