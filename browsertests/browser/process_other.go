//go:build !unix

package browser

import "os/exec"

// ownProcessGroup does nothing here: Chromium's child processes exit once they lose their parent.
func ownProcessGroup(*exec.Cmd) {}
