package conf

import (
	"io/fs"
	"log/slog"
	"math"
	"slices"
	"time"
)

var effectiveSettings = slices.Concat(generalSettings, snapshotSettings, accessSettings, replicationSettings, clusterSettings, bloomSettings)

var generalSettings = []*setting{
	effective("bind", "127.0.0.1 -::1", addresses, func(c *Config) *[]string { return &c.Bind },
		"Addresses to listen on. `*` and `::*` are all of them. One with a leading `-` may be unavailable."),
	effective("port", "6379", port, func(c *Config) *int { return &c.Port },
		"TCP port. 0 turns TCP off."),
	effective("unixsocket", "", text, func(c *Config) *string { return &c.UnixSocket },
		"Path of a Unix socket to listen on.").immutable(),
	effective("unixsocketperm", "0", permissions, func(c *Config) *fs.FileMode { return &c.UnixSocketPerm },
		"The socket's mode, in octal. 0 leaves it to the umask.").immutable(),
	effective("unixsocketgroup", "", text, func(c *Config) *string { return &c.UnixSocketGroup },
		"Name of the socket's group. Empty leaves it as it is made.").immutable().onlyByName(),
	effective("protected-mode", "yes", yesNo, func(c *Config) *bool { return &c.ProtectedMode },
		"While the `default` user has no password, refuses clients that come neither from loopback nor through the Unix socket."),
	effective("tcp-keepalive", "300", seconds, func(c *Config) *time.Duration { return &c.TCPKeepAlive },
		"Seconds of silence before a new connection's peer is probed. 0 is never."),
	effective("timeout", "0", seconds, func(c *Config) *time.Duration { return &c.Timeout },
		"Seconds after which an idle client is closed. 0 is never."),
	effective("maxclients", "10000", count(1, min(math.MaxUint32, math.MaxInt)), func(c *Config) *int { return &c.MaxClients },
		"Most connections at once. It is lowered to fit the [limit of open files](operating.md#open-files)."),
	effective("proto-max-bulk-len", "512mb", size(1<<20, maxLong), func(c *Config) *int64 { return &c.ProtoMaxBulkLen },
		"Largest argument of a request."),
	effective("client-query-buffer-limit", "1gb", size(1<<20, maxLong), func(c *Config) *int64 { return &c.ClientQueryBufferLimit },
		"Largest request."),
	outputLimits,
	maxMemoryClients,
	effective("notify-keyspace-events", "", eventClasses, func(c *Config) *EventClasses { return &c.NotifiedEvents },
		"Letters that choose the [keyspace notifications](messaging.md#keyspace-notifications). Empty turns them off."),
	effective("tracking-table-max-keys", "1000000", longNatural, func(c *Config) *int64 { return &c.MaxTrackedKeys },
		"Most keys remembered for client-side caching. 0 leaves only the bound of a sixteenth of `maxmemory`."),
	effective("stream-node-max-entries", "100", longNatural, func(c *Config) *int64 { return &c.StreamNodeMaxEntries },
		"Entries that trimming a stream with `~` removes at a time, up to 500. 0 is 100."),
	effective("hll-sparse-max-bytes", "3000", anySize, func(c *Config) *int64 { return &c.HLLSparseMaxBytes },
		"Size beyond which a HyperLogLog takes its dense encoding."),

	effective("dir", ".", directory, func(c *Config) *string { return &c.Dir },
		"Directory that holds the `cairn-data` folder. It is created if missing.").protected("moving the data while it runs"),
	effective("databases", "16", count(1, 1<<14), func(c *Config) *int { return &c.Databases },
		"Number of databases, up to 16384.").immutable(),
	memoryBudget,
	effective("repl-backlog-size", "1gb", size(1, maxLong), func(c *Config) *int64 { return &c.ReplBacklogSize },
		"Log kept on disk from before the last checkpoint."),
	appendFsync,
	effective("storage-format", "auto", storageFormat, func(c *Config) *int { return &c.StorageFormat },
		"`auto` [raises the storage format](upgrading.md) once all nodes are ready, `1` holds it back, and `2` raises it at once."),
	effective("scrub-interval", "604800", seconds, func(c *Config) *time.Duration { return &c.ScrubInterval },
		"Seconds from one [check of all stored data](damage.md#finding-damage) to the next. 0 is only on request, and also stops a periodic check that is running."),

	effective("busy-reply-threshold", "5000", longNatural, func(c *Config) *int64 { return &c.BusyReplyMillis },
		"Milliseconds after which a running script makes other commands fail with `BUSY`, and can be killed. 0 is never.").also("lua-time-limit"),

	effective("daemonize", "no", yesNo, func(c *Config) *bool { return &c.Daemonize },
		"Runs in the background. The command returns once the server is ready, or fails with the cause.").immutable(),
	effective("pidfile", "", text, func(c *Config) *string { return &c.PIDFile },
		"File that holds the process id while the server runs. Failing to write it is only a warning.").immutable(),
	effective("logfile", "", text, func(c *Config) *string { return &c.LogFile },
		"File to append messages to, which may be rotated at any time. Empty is the standard output.").immutable(),
	effective("loglevel", "notice", logLevel, func(c *Config) *slog.Level { return &c.LogLevel },
		"`debug`, `verbose`, `notice`, `warning` or `nothing`."),
	effective("log-format", "legacy", oneOf("legacy", "logfmt", "json"), func(c *Config) *string { return &c.LogFormat },
		"`json` writes each message as a JSON object. `legacy` and `logfmt` both write `name=value` pairs.").immutable().onlyByName(),
	effective("syslog-enabled", "no", yesNo, func(c *Config) *bool { return &c.Syslog.Enabled },
		"Sends each message to the machine's syslog as well.").immutable(),
	effective("syslog-ident", "redis", text, func(c *Config) *string { return &c.Syslog.Ident },
		"The program's name in syslog.").immutable(),
	effective("syslog-facility", "local0", oneOf("user", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7"),
		func(c *Config) *string { return &c.Syslog.Facility }, "`user`, or `local0` to `local7`.").immutable(),
	effective("supervised", "no", oneOf("upstart", "systemd", "auto", "no"), func(c *Config) *string { return &c.Supervised },
		"`systemd`, or `auto` where `NOTIFY_SOCKET` is set, tells systemd when the server is ready. `upstart` is not supported.").immutable(),

	effective("metrics-port", "0", port, func(c *Config) *int { return &c.MetricsPort },
		"HTTP port for [`/metrics` and `/healthz`](operating.md#metrics), on the `bind` addresses. 0 is off."),
	effective("slowlog-log-slower-than", "10000", integer(-1, maxLong), func(c *Config) *int64 { return &c.SlowLogMicroseconds },
		"Microseconds from which a command enters the slow log. -1 is never.").inValkey("commandlog-execution-slower-than"),
	effective("slowlog-max-len", "128", longNatural, func(c *Config) *int64 { return &c.SlowLogEntries },
		"Most entries in the slow log.").inValkey("commandlog-slow-execution-max-len"),
	effective("slowlog-entry-max-argc", "32", count(2, maxInt), func(c *Config) *int { return &c.SlowLogArgs },
		"Most arguments in one entry."),
	effective("slowlog-entry-max-string-len", "128", integer(1, maxLong), func(c *Config) *int64 { return &c.SlowLogArgBytes },
		"Bytes kept of each argument."),
	effective("latency-monitor-threshold", "0", longNatural, func(c *Config) *int64 { return &c.LatencyMilliseconds },
		"Milliseconds from which LATENCY records an event. 0 is never."),
	effective("latency-tracking", "yes", yesNo, func(c *Config) *bool { return &c.LatencyTracking },
		"Keeps a histogram of each command's duration."),
	effective("latency-tracking-info-percentiles", "50 99 99.9", percentiles, func(c *Config) *string { return &c.LatencyPercentiles },
		"Percentiles that `INFO latencystats` gives."),
}

// appendFsync has three values for a field of two, so it remembers which was given.
var appendFsync = &setting{
	name: "appendfsync", initial: "always",
	doc: "`always` syncs the log before each reply. `everysec`, and `no` likewise, sync it once a second.",
	get: func(c *Config) string {
		switch {
		case !c.RelaxedSync:
			return "always"
		case c.kept["appendfsync"] == "no":
			return "no"
		}
		return "everysec"
	},
	set: func(c *Config, text string) error {
		policy, err := oneOf("everysec", "always", "no").parse(text)
		c.RelaxedSync, c.kept["appendfsync"] = policy != "always", policy
		return err
	},
}

var evictionPolicy = refused("maxmemory-policy", "noeviction", oneOf("volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl", "volatile-lrm",
	"allkeys-lru", "allkeys-lfu", "allkeys-random", "allkeys-lrm", "noeviction"),
	"eviction", "remove the line if the data fits on the disk, since maxmemory then bounds only the cache")

var refusedSettings = append([]*setting{
	evictionPolicy,
	refused("tls-ciphers", "", text, "choosing ciphers", "remove the line to get Go's default ciphers"),
	refused("tls-ciphersuites", "", text, "choosing ciphers", "remove the line to get Go's default ciphers"),
	refused("tls-key-file-pass", "", text, "encrypted keys", "decrypt the key with openssl pkey, and remove the line").secret(),
	refused("replica-read-only", "yes", yesNo, "writable replicas", "remove the line, and send all writes to the primary").also("slave-read-only"),
	refused("gopher-enabled", "no", yesNo, "Gopher", "remove the line").onlyByName(),
	refused("lua-enable-deprecated-api", "no", yesNo, "getfenv, setfenv and newproxy in scripts", "remove the line if no script calls them").
		inValkey("lua-enable-insecure-api").onlyByName(),
}, refusedValkeySettings...)

// obsoleteDirectives are those that Redis itself passes over.
var obsoleteDirectives = []string{"list-max-ziplist-entries", "list-max-ziplist-value", "lua-replicate-commands", "io-threads-do-reads"}
