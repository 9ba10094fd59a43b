package conf

import (
	"slices"
	"strings"
)

// These are the settings that Valkey 9.1 has and Redis lacks, with Valkey's defaults.
// No pattern of CONFIG GET matches them, so that a client sees Redis's list.

var refusedValkeySettings = onlyByName(
	refused("cluster-announce-client-ipv4", "", text, "other addresses for clients than for nodes", useAnnounceHostname),
	refused("cluster-announce-client-ipv6", "", text, "other addresses for clients than for nodes", useAnnounceHostname),
	refused("cluster-announce-client-port", "0", port, "other ports for clients than for nodes", "use cluster-announce-port"),
	refused("cluster-announce-client-tls-port", "0", port, "other ports for clients than for nodes", "use cluster-announce-tls-port"),
	refused("cluster-databases", "1", integer(1, maxInt), "several databases in a cluster", "remove the line, and keep all keys in database 0"),
	refused("import-mode", "no", yesNo, "suspending expiry", "remove the line, and move the data in with replicaof"),
	refused("rdma-port", "0", port, "RDMA", "remove the line, and connect by TCP"),
	refused("tls-auto-reload-interval", "0", natural, "reloading certificates by the clock",
		"remove the line, and send CONFIG SET tls-cert-file after each renewal"),
)

const useAnnounceHostname = "use cluster-announce-hostname with cluster-preferred-endpoint-type hostname"

var ignoredValkeySettings = onlyByName(
	ignored("active-defrag-cycle-us", "500", natural),
	ignored("availability-zone", "", text),
	ignored("cluster-blacklist-ttl", "60", longNatural),
	ignored("cluster-config-save-behavior", "sync", oneOf("sync", "best-effort")),
	ignored("cluster-manual-failover-timeout", "5000", integer(1, maxInt)),
	ignored("cluster-message-gossip-perc", "10", integer(1, 100)),
	ignored("cluster-slot-migration-log-max-len", "1000", longNatural),
	ignored("commandlog-large-reply-max-len", "128", longNatural),
	ignored("commandlog-large-request-max-len", "128", longNatural),
	ignored("commandlog-reply-larger-than", "1048576", sizeOrNever),
	ignored("commandlog-request-larger-than", "1048576", sizeOrNever),
	ignored("debug-context", "", text),
	ignored("dual-channel-replication-enabled", "no", yesNo),
	ignored("enable-debug-assert", "no", yesNo),
	ignored("events-per-io-thread", "2", natural),
	ignored("extended-redis-compatibility", "no", yesNo),
	ignored("hash-seed", "", text).secret(),
	ignored("io-threads-always-active", "no", yesNo),
	ignored("log-timestamp-format", "legacy", oneOf("legacy", "iso8601", "milliseconds")),
	ignored("min-io-threads-avoid-copy-reply", "7", natural),
	ignored("min-string-size-avoid-copy-reply", "16384", natural),
	ignored("min-string-size-avoid-copy-reply-threaded", "65536", natural),
	ignored("mptcp", "no", yesNo),
	ignored("rdb-version-check", "strict", oneOf("strict", "relaxed")),
	ignored("rdma-bind", "", addresses),
	ignored("rdma-completion-vector", "-1", integer(-1, maxInt)),
	ignored("rdma-rx-size", "1048576", anySize),
	ignored("repl-mptcp", "no", yesNo),
	ignored("slot-migration-max-failover-repl-bytes", "0", sizeOrNever),
)

var sizeOrNever = normalized(oneWord, func(s string) (string, error) {
	if s == "-1" {
		return s, nil
	}
	n, err := anySize.parse(s)
	return formatInt(n), err
})

func onlyByName(rows ...*setting) []*setting {
	for _, s := range rows {
		s.onlyByName()
	}
	return rows
}

// orInValkey also accepts words that only Valkey has. Its errors are still Redis's, which do not list them.
func orInValkey(form syntax[string], words ...string) syntax[string] {
	return normalized(form.shape, func(s string) (string, error) {
		given := strings.Fields(strings.ToLower(s))
		rest := slices.DeleteFunc(slices.Clone(given), func(word string) bool { return slices.Contains(words, word) })
		switch {
		case len(rest) == len(given):
			return form.parse(s)
		case len(rest) == 0:
			return strings.Join(given, " "), nil
		}
		_, err := form.parse(strings.Join(rest, " "))
		return strings.Join(given, " "), err
	})
}
