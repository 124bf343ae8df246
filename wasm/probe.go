//go:build js && wasm && probe

package main

import (
	"runtime"
	"syscall/js"
	"time"
	_ "unsafe" // for go:linkname
)

// This file is only in the build that the browser's leak test makes. It answers each message on the
// BroadcastChannel "probe" with what the program holds. Link it with -checklinkname=0.

//go:linkname unreleasedFuncs syscall/js.funcs
var unreleasedFuncs map[uint32]func(js.Value, []js.Value) any

//go:linkname goInstance syscall/js.jsGo
var goInstance js.Value

func init() {
	channel := js.Global().Get("BroadcastChannel").New("probe")
	channel.Set("onmessage", js.FuncOf(func(js.Value, []js.Value) any {
		go func() { channel.Call("postMessage", holdings()) }()
		return nil
	}))
}

func holdings() map[string]any {
	for range 3 {
		runtime.GC()
		time.Sleep(10 * time.Millisecond) // finalizers give the JavaScript values back
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return map[string]any{
		"goroutines": runtime.NumGoroutine(),
		"funcs":      len(unreleasedFuncs),
		"values":     goInstance.Get("_values").Length() - goInstance.Get("_idPool").Length(),
		"timers":     goInstance.Get("_scheduledTimeouts").Get("size"),
		"heap":       memory.HeapAlloc,
		"memory":     goInstance.Get("mem").Get("byteLength"),
	}
}
