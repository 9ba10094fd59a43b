package conf

import (
	"errors"
	"strings"
)

// Cluster is the settings of cluster mode.
type Cluster struct {
	Enabled           bool
	ConfigFile        string
	Port              int // Of the bus. 0 is the clients' port plus 10000.
	TLS               bool
	NodeTimeoutMillis int64

	RequireFullCoverage      bool
	AllowReadsWhenDown       bool
	AllowPubSubShardWhenDown bool
	AllowReplicaMigration    bool
	MigrationBarrier         int
	ReplicaNoFailover        bool

	AnnounceIP, AnnounceHostname, AnnounceName     string
	AnnouncePort, AnnounceTLSPort, AnnounceBusPort int
	PreferredEndpoint                              string // "ip", "hostname" or "unknown-endpoint".
}

var clusterSettings = []*setting{
	effective("cluster-enabled", "no", yesNo, func(c *Config) *bool { return &c.Cluster.Enabled },
		"Runs as a node of a [cluster](cluster.md). A data directory keeps the mode that it was made in.").immutable(),
	effective("cluster-config-file", "nodes.conf", text, func(c *Config) *string { return &c.Cluster.ConfigFile },
		"File that holds the node's identity and its copy of the cluster's map. It is not text.").immutable(),
	effective("cluster-port", "0", port, func(c *Config) *int { return &c.Cluster.Port },
		"TCP port of the bus between nodes. 0 is the clients' port plus 10000.").immutable(),
	effective("tls-cluster", "no", yesNo, func(c *Config) *bool { return &c.Cluster.TLS },
		"Uses TLS on the bus and for MIGRATE."),
	effective("cluster-node-timeout", "15000", longNatural, func(c *Config) *int64 { return &c.Cluster.NodeTimeoutMillis },
		"Milliseconds of silence after which a node counts as failed. Less than 500 acts as 500, and more than a day as a day."),
	effective("cluster-require-full-coverage", "yes", yesNo, func(c *Config) *bool { return &c.Cluster.RequireFullCoverage },
		"Refuses all keys while any slot has no working primary."),
	effective("cluster-allow-reads-when-down", "no", yesNo, func(c *Config) *bool { return &c.Cluster.AllowReadsWhenDown },
		"Serves reads of the node's own slots while the cluster is down."),
	effective("cluster-allow-pubsubshard-when-down", "yes", yesNo, func(c *Config) *bool { return &c.Cluster.AllowPubSubShardWhenDown },
		"Serves the shard channels of the node's own slots while the cluster is down."),
	effective("cluster-allow-replica-migration", "yes", yesNo, func(c *Config) *bool { return &c.Cluster.AllowReplicaMigration },
		"Lets this node move to a primary that has no working replica, or that took its shard's last slot."),
	effective("cluster-migration-barrier", "1", count(0, maxInt), func(c *Config) *int { return &c.Cluster.MigrationBarrier },
		"In-sync replicas that must stay behind for this one to move."),
	effective("cluster-replica-no-failover", "no", yesNo, func(c *Config) *bool { return &c.Cluster.ReplicaNoFailover },
		"Keeps this replica from being promoted, except by CLUSTER FAILOVER.").also("cluster-slave-no-failover"),
	effective("cluster-announce-ip", "", announcedWord, func(c *Config) *string { return &c.Cluster.AnnounceIP },
		"Address at which clients and nodes reach this node. Empty is the one that other nodes see."),
	effective("cluster-announce-port", "0", port, func(c *Config) *int { return &c.Cluster.AnnouncePort },
		"Port at which clients and replicas reach this node. 0 is `port`."),
	effective("cluster-announce-tls-port", "0", port, func(c *Config) *int { return &c.Cluster.AnnounceTLSPort },
		"The same for TLS. 0 is `tls-port`."),
	effective("cluster-announce-bus-port", "0", port, func(c *Config) *int { return &c.Cluster.AnnounceBusPort },
		"Port at which nodes reach this node's bus. 0 is the one that it listens on."),
	effective("cluster-announce-hostname", "", hostname, func(c *Config) *string { return &c.Cluster.AnnounceHostname },
		"Host name that clients are told."),
	effective("cluster-announce-human-nodename", "", announcedWord, func(c *Config) *string { return &c.Cluster.AnnounceName },
		"Name of this node in the other nodes' logs."),
	effective("cluster-preferred-endpoint-type", "ip", oneOf("ip", "hostname", "unknown-endpoint"), func(c *Config) *string { return &c.Cluster.PreferredEndpoint },
		"What redirections and CLUSTER SLOTS name: `ip`, `hostname` or `unknown-endpoint`."),
}

const maxHostnameBytes = 255

// announcedWord goes into lines of CLUSTER NODES, which have no quoting.
var announcedWord = normalized(verbatim, func(s string) (string, error) {
	if len(s) > maxHostnameBytes || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r == ',' || r == '=' || r == 0x7f }) {
		return "", errors.New("argument must be at most 255 bytes, without spaces, commas, '=' or control characters")
	}
	return s, nil
})

var hostname = normalized(verbatim, func(s string) (string, error) {
	if len(s) > maxHostnameBytes {
		return "", replyText("Hostnames must be less than 256 characters")
	}
	if strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-.") != "" {
		return "", replyText("Hostnames may only contain alphanumeric characters, hyphens or dots")
	}
	return s, nil
})
