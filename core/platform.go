//go:build !js

package core

const (
	lastStepBytes = 16 << 20
	// copyNames keeps a stream id that a caller holds on to from pinning the page that it was in.
	copyNames = true
)
