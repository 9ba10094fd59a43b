package server

// accessControl is the server's users.
type accessControl struct{}

// clientAccess is who a client is.
type clientAccess struct{}

// resetAccess makes the client the default user, when it is new and on RESET.
func (c *client) resetAccess() {}

func (c *client) mustAuthenticate() bool { return false }

// userName names the client's user. Any goroutine may call it.
func (c *client) userName() string { return "default" }

// authorize checks a command, its keys and its channels against the client's user.
func (c *call) authorize(*command, [][]byte, enclosure) error { return nil }
