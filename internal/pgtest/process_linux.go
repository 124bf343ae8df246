package pgtest

import "syscall"

// quitWithParent leaves no server behind when a test panics or times out.
func quitWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGQUIT }
