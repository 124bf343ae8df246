//go:build !js

package core

const (
	lastStepBytes = 16 << 20
	// copyNames keeps a stream id that a caller holds on to from pinning the page that it was in.
	// No event then points into a page that is not its own, so long reads can reuse that memory.
	copyNames = true
)
