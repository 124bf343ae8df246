package core

const (
	// WebAssembly memory never shrinks, so an import's steps stay small.
	lastStepBytes = 2 << 20
	// Events go straight on to JavaScript here, and copying costs much more.
	copyNames = false
)
