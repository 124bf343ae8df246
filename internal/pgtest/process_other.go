//go:build unix && !linux

package pgtest

import "syscall"

func quitWithParent(*syscall.SysProcAttr) {}
