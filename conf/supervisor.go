package conf

import "os"

// NotifySocket is where systemd wants to hear from the server, or "" if it is not to be told.
func (c *Config) NotifySocket() string {
	if c.Supervised == "systemd" || c.Supervised == "auto" {
		return os.Getenv("NOTIFY_SOCKET")
	}
	return ""
}

// Supervisor is "systemd" or "no".
func (c *Config) Supervisor() string {
	if c.NotifySocket() != "" {
		return "systemd"
	}
	return "no"
}
