// Package conf declares cairn's settings, and reads them from a file, the
// environment, the command line and CONFIG SET.
package conf

import (
	"io/fs"
	"time"
)

// Config is a validated set of settings. Once published it is never changed.
type Config struct {
	Bind           []string // A leading "-" marks an address that may be unavailable.
	Port           int      // 0 turns TCP off.
	UnixSocket     string
	UnixSocketPerm fs.FileMode
	TCPKeepAlive   time.Duration
	Timeout        time.Duration // For idle clients. 0 is never.
	MaxClients     int

	ProtoMaxBulkLen        int64
	ClientQueryBufferLimit int64

	Dir             string
	Databases       int
	MaxMemory       int64
	ReplBacklogSize int64
	RelaxedSync     bool // Whether appendfsync is everysec or no.
}

// Default returns the settings of a server started with none.
func Default() *Config {
	return &Config{
		Bind: []string{"127.0.0.1", "-::1"}, Port: 6379, TCPKeepAlive: 300 * time.Second, MaxClients: 10000,
		ProtoMaxBulkLen: 512 << 20, ClientQueryBufferLimit: 1 << 30,
		Dir: ".", Databases: 16, MaxMemory: 1 << 30, ReplBacklogSize: 1 << 30,
	}
}
