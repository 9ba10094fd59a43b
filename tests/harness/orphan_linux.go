package harness

import "syscall"

// dieWithParent keeps a test that times out from leaving its servers behind.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
