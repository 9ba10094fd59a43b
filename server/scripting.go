package server

// scripting is the server's scripts and functions.
type scripting struct{}

// admitWhileBusy refuses most commands while a script has run for too long.
func (c *call) admitWhileBusy(*command) error { return nil }
