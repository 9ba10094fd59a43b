// Package conf declares cairn's settings, and reads them from a file, the
// environment, the command line and CONFIG SET.
package conf

import (
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"time"
)

// Config is a validated set of settings. Once published it is never changed.
type Config struct {
	// File is the absolute path of the file that the settings came from, or "".
	File string

	Bind            []string // A leading "-" marks an address that may be unavailable.
	Port            int      // 0 turns TCP off.
	UnixSocket      string
	UnixSocketPerm  fs.FileMode
	UnixSocketGroup string
	ProtectedMode   bool
	TCPKeepAlive    time.Duration
	Timeout         time.Duration // For idle clients. 0 is never.
	MaxClients      int

	ProtoMaxBulkLen        int64
	ClientQueryBufferLimit int64
	MaxMemoryClients       string // See ClientMemoryBytes.
	OutputLimits           BufferLimits
	NotifiedEvents         EventClasses
	MaxTrackedKeys         int64
	StreamNodeMaxEntries   int64
	HLLSparseMaxBytes      int64
	Bloom                  Bloom

	Dir       string
	Databases int
	MaxMemory int64
	// UnmetMemory is a maxmemory that is less than cairn needs, or 0. The server is then out of memory, as a Redis would be.
	UnmetMemory     int64
	ReplBacklogSize int64
	StorageFormat   int // 0 is auto.
	ScrubInterval   time.Duration
	RelaxedSync     bool // Whether appendfsync is everysec or no.
	Snapshots       Snapshots
	Replication     Replication

	RequirePass            string
	Users                  []UserLine
	Renames                []Rename
	ACLFile                string
	ACLPubSubDefault       string // "allchannels" or "resetchannels".
	ACLLogMaxLen           int64
	EnableProtectedConfigs Gate
	EnableDebugCommand     Gate
	TLS                    TLS

	Cluster Cluster

	BusyReplyMillis int64 // 0 is never.

	Daemonize bool
	PIDFile   string
	LogFile   string // "" is the standard output.
	LogLevel  slog.Level
	LogFormat string // "json", or else text.
	Syslog    Syslog

	Supervised          string
	MetricsPort         int   // 0 is off.
	SlowLogMicroseconds int64 // Negative is never.
	SlowLogEntries      int64
	SlowLogArgs         int
	SlowLogArgBytes     int64
	LatencyMilliseconds int64 // 0 is never.
	LatencyTracking     bool
	LatencyPercentiles  string // Numbers, with spaces between them.

	// kept holds the values that were given to settings without a field, to read back.
	kept map[string]string
}

// Syslog is the settings of syslog-enabled.
type Syslog struct {
	Enabled  bool
	Ident    string
	Facility string // "user", or "local" and a digit.
}

// Default returns the settings of a server started with none.
func Default() *Config {
	c := &Config{kept: map[string]string{}}
	for _, s := range effectiveSettings {
		if err := s.set(c, s.initial); err != nil {
			panic("the default of " + s.name + ": " + err.Error())
		}
	}
	return c
}

// Path resolves a file name of a setting. As in Redis, a relative one lies under Dir.
func (c *Config) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.Dir, name)
}

// Ignored lists the settings that were given and have no effect.
func (c *Config) Ignored() []string {
	var names []string
	for _, s := range ignoredSettings {
		if _, given := c.kept[s.name]; given {
			names = append(names, s.name)
		}
	}
	return names
}

func (c *Config) clone() *Config {
	next := *c
	next.kept = map[string]string{}
	maps.Copy(next.kept, c.kept)
	return &next
}
