package conf

import (
	"net"
	"strings"
	"time"
)

// Replication is the settings of primaries and replicas.
type Replication struct {
	Primary        string // "host port", or "".
	User, Password string
	TLS            bool

	ClientCertFile, ClientKeyFile string

	Ack         string // "sync" or "async".
	AckTimeout  time.Duration
	LinkTimeout time.Duration
	MinReplicas int
	MaxLag      time.Duration

	Priority       int
	ServeStaleData bool
	Announced      bool
	AnnounceIP     string
	AnnouncePort   int

	// These concern only replicas that are Redis or Valkey.
	PingPeriod     time.Duration
	BacklogSeconds int64
	Unlinks        bool
	UnlinksExpired bool
}

// PrimaryAddress is host:port, or "".
func (r Replication) PrimaryAddress() string {
	host, port, found := strings.Cut(r.Primary, " ")
	if !found {
		return ""
	}
	return net.JoinHostPort(host, port)
}

// WithPrimary returns a copy whose replicaof is host:port, or none for "".
func (c *Config) WithPrimary(address string) *Config {
	next := c.clone()
	host, port, _ := net.SplitHostPort(address) // Both are empty for "".
	next.Replication.Primary = strings.TrimSpace(host + " " + port)
	return next
}

// MayGoAlone reports whether min-replicas-to-write was set to 0, and not just left there.
func (c *Config) MayGoAlone() bool { return c.Replication.MinReplicas == 0 && minReplicas.isStated(c) }

// statedKey marks, among the kept values, a setting that has been set since its default was.
func (s *setting) statedKey() string { return s.name + " stated" }

func (s *setting) isStated(c *Config) bool { return c.kept[s.statedKey()] == "yes" }

// notingStatement is for a setting whose default means more when it is spelt out.
func (s *setting) notingStatement() *setting {
	set := s.set
	s.set = func(c *Config, text string) error {
		_, hasDefault := c.kept[s.statedKey()]
		c.kept[s.statedKey()] = yesNo.format(hasDefault)
		return set(c, text)
	}
	return s
}

var minReplicas = effective("min-replicas-to-write", "0", count(0, maxInt), func(c *Config) *int { return &c.Replication.MinReplicas },
	"Replicas that must be online for a write. Stating 0 also lets a primary go on alone [under Sentinel](replication.md#sentinel).").
	also("min-slaves-to-write").notingStatement()

var replicationSettings = []*setting{
	effective("replicaof", "", primary, func(c *Config) *string { return &c.Replication.Primary },
		"Host and port of the primary to [follow](replication.md). The command REPLICAOF changes it.").also("slaveof").immutable(),
	effective("masteruser", "", text, func(c *Config) *string { return &c.Replication.User },
		"User as whom a replica logs in to its primary. Empty is `default`.").inValkey("primaryuser").secret(),
	effective("masterauth", "", text, func(c *Config) *string { return &c.Replication.Password },
		"That user's password.").inValkey("primaryauth").secret(),
	effective("tls-replication", "no", yesNo, func(c *Config) *bool { return &c.Replication.TLS },
		"Makes a replica connect with TLS."),
	effective("tls-client-cert-file", "", text, func(c *Config) *string { return &c.Replication.ClientCertFile },
		"Certificate that the server shows to other servers. Empty is `tls-cert-file`."),
	effective("tls-client-key-file", "", text, func(c *Config) *string { return &c.Replication.ClientKeyFile },
		"That certificate's private key."),
	effective("replica-ack", "sync", oneOf("sync", "async"), func(c *Config) *string { return &c.Replication.Ack },
		"`async` keeps a replica out of the in-sync set, and makes a primary wait for no replica."),
	effective("replica-ack-timeout", "2000", scaled(integer(250, maxInt), time.Millisecond), func(c *Config) *time.Duration { return &c.Replication.AckTimeout },
		"Milliseconds of silence after which a replica leaves the in-sync set."),
	effective("repl-timeout", "60", scaled(integer(1, maxInt), time.Second), func(c *Config) *time.Duration { return &c.Replication.LinkTimeout },
		"Seconds of silence after which either side closes a link."),
	minReplicas,
	effective("min-replicas-max-lag", "10", seconds, func(c *Config) *time.Duration { return &c.Replication.MaxLag },
		"Seconds of silence after which a replica no longer counts for that. 0 turns the count off.").also("min-slaves-max-lag"),
	effective("replica-priority", "100", count(0, maxInt), func(c *Config) *int { return &c.Replication.Priority },
		"Sentinel promotes the replica with the lowest, and never one with 0.").also("slave-priority"),
	effective("replica-serve-stale-data", "yes", yesNo, func(c *Config) *bool { return &c.Replication.ServeStaleData },
		"Lets a replica answer while its link is down.").also("slave-serve-stale-data"),
	effective("replica-announced", "yes", yesNo, func(c *Config) *bool { return &c.Replication.Announced },
		"Lets Sentinel list the replica to clients."),
	effective("replica-announce-ip", "", text, func(c *Config) *string { return &c.Replication.AnnounceIP },
		"Address under which the primary lists the replica. Empty is the one that it sees.").also("slave-announce-ip"),
	effective("replica-announce-port", "0", port, func(c *Config) *int { return &c.Replication.AnnouncePort },
		"Port under which it does. 0 is `port`, or `tls-port` with `tls-replication`.").also("slave-announce-port"),
	effective("repl-ping-replica-period", "10", scaled(integer(1, maxInt), time.Second), func(c *Config) *time.Duration { return &c.Replication.PingPeriod },
		"Seconds between two pings to [a Redis that is a replica](feeding-redis.md).").also("repl-ping-slave-period"),
	effective("repl-backlog-ttl", "3600", longNatural, func(c *Config) *int64 { return &c.Replication.BacklogSeconds },
		"Seconds for which commands are kept for such a replica after the last has left. 0 is for ever."),
	effective("lazyfree-lazy-server-del", "no", yesNo, func(c *Config) *bool { return &c.Replication.Unlinks },
		"Sends such a replica UNLINK in place of DEL, for a key that a command such as SPOP deletes along the way."),
	effective("lazyfree-lazy-expire", "no", yesNo, func(c *Config) *bool { return &c.Replication.UnlinksExpired },
		"Does so for a key that expires."),
}
