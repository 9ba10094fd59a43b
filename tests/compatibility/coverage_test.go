package compatibility

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// testedElsewhere gives, for a test in one of the suites, the commands that it covers because they cannot be
// compared at random: their replies are about the server itself. A * stands for any part of a name.
var testedElsewhere = map[string]string{
	"TestACLLog":  "acl|log",
	"TestACLFile": "acl|list acl|users acl|load acl|save",
	"TestBackupCommandHoldsABaseForOneConnection": "cairn.backup|*",
	"TestShardsKeepTheirOwnCopiesOfAKey":          "cairn.move|*",
	"TestBloomReplies":                            "bf.*",
	"TestHandshake":                               "hello reset quit client|id client|getname",
	"TestShutdownCommand":                         "shutdown",
	"TestTime":                                    "time",
	"TestClusterCommandsAnswerAsRedis": `cluster|info cluster|nodes cluster|slots cluster|shards cluster|myid cluster|myshardid
		cluster|replicas cluster|slaves cluster|count-failure-reports cluster|addslots cluster|addslotsrange cluster|delslots
		cluster|delslotsrange cluster|flushslots cluster|setslot cluster|set-config-epoch cluster|bumpepoch cluster|meet
		cluster|replicate cluster|forget cluster|reset cluster|saveconfig`,
	"TestMessagesReachEveryNodeOnce":              "cluster|links",
	"TestHandingOverLosesNoReplyAndCopiesNothing": "cluster|failover",
	"TestRecoveryFromALostQuorum":                 "cairn.recover",
	"TestCommandListings":                         "command command|count command|list command|info",
	"TestKeysAreFoundAsByRedis":                   "command|getkeys command|getkeysandflags",
	"TestHintsOfRedisCLI":                         "command|docs",
	"TestHelpNamesEverySubcommand":                "*|help",
	"TestACLHelp":                                 "acl|help",
	"TestConfigHelp":                              "config|help",
	"TestConfigMatchesRedis":                      "config|get",
	"TestConfigSetIsAtomic":                       "config|set",
	"TestDamageIsShownAndTheRestStaysUsable":      "cairn.damage|*",
	"TestHLLSelfTest":                             "pfselftest",
	"TestInfoSections":                            "info",
	"TestMigrateAnswersAsRedis":                   "migrate",
	"TestMigrateStreamsLongValues":                "cairn.part",
	"TestAStagedKeyCommitsOnce":                   "cairn.stage cairn.commit",
	"TestClientListDescribesConnections":          "client|info client|list",
	"TestClientKill":                              "client|kill",
	"TestPause":                                   "client|pause",
	"TestTranscripts":                             "client|reply wait",
	"TestMonitor":                                 "monitor",
	"TestSlowLog":                                 "slowlog|len",
	"TestLatency":                                 "latency|doctor latency|histogram debug",
	"TestRestartedStepsCountOnce":                 "config|resetstat",
	"TestRewriteSurvivesARestart":                 "config|rewrite",
	"TestSizesAndEncodings":                       "memory|usage object|encoding",
	"TestReportsAndRefusals": `memory|stats memory|doctor memory|purge memory|malloc-stats lolwut role
		module|list module|load module|loadex module|unload object|idletime`,
	"TestSubscribingInRESP3":                      "subscribe psubscribe ssubscribe unsubscribe punsubscribe sunsubscribe pubsub|help",
	"TestAReplicaEndsEqualToItsPrimary":           "replicaof",
	"TestReplicaOfIsRewrittenAndObeyedAtTheStart": "slaveof",
	"TestAReplicaLogsInOverTLS":                   "cairn.follow",
	"TestFailoverChangesPlacesWithoutAFullSync":   "failover",
	"TestSaveCommands":                            "save bgsave lastsave bgrewriteaof",
	"TestRedisCLIFetchesSnapshots":                "sync psync replconf",
	"TestWaitAOFSyncsTheLog":                      "waitaof",
	"TestTrackingModes":                           "client|tracking client|caching client|getredir client|trackinginfo",
}

// TestEveryCommandIsCovered holds the grammars to the command table.
func TestEveryCommandIsCovered(t *testing.T) {
	var covered []string
	for _, rule := range workload.NewGenerator(t, nil, "").Rules {
		covered = append(covered, workload.CommandName(rule.Words))
	}
	source := sourceOfAllSuites(t)
	for test, patterns := range testedElsewhere {
		if !strings.Contains(source, "\nfunc "+test+"(") {
			t.Errorf("no suite has %s, which testedElsewhere names", test)
		}
		covered = append(covered, strings.Fields(patterns)...)
	}
	for _, name := range workload.CommandNames {
		matches := func(pattern string) bool { return harness.OrFail(path.Match(pattern, name))(t) }
		if !slices.ContainsFunc(covered, matches) {
			t.Errorf("%s has no rule in testdata/grammar, and no test in testedElsewhere", name)
		}
	}
}

func sourceOfAllSuites(t *testing.T) string {
	var source strings.Builder
	for _, file := range harness.OrFail(filepath.Glob("../*/*_test.go"))(t) {
		source.WriteString(harness.FileText(t, file))
	}
	return source.String()
}
