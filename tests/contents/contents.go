// Package contents reads all that a database holds through ordinary commands, so that two servers can be compared.
package contents

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// Read returns, by key, a text that shows the type, the deadline and all of the value.
func Read(client *harness.Client) map[string]string {
	keys := client.Must("KEYS", "*").Texts()
	var commands [][]string
	for _, key := range keys {
		commands = append(commands, []string{"TYPE", key}, []string{"PEXPIRETIME", key})
	}
	facts, values := harness.DoAll(client, commands), map[string]string{}
	for i, key := range keys {
		kind, deadline := facts[2*i].Text, facts[2*i+1].Int()
		var value strings.Builder
		fmt.Fprintf(&value, "%s, deadline %d", kind, deadline)
		replies := harness.DoAll(client, Reads(kind, key))
		if kind == "hash" { // The order of its fields can depend on when expired ones were deleted.
			replies[0] = replies[0].Sorted(2)
		}
		for _, reply := range replies {
			for _, text := range reply.Texts() {
				value.WriteString(", " + strconv.Itoa(len(text)) + ":")
				value.WriteString(text)
			}
		}
		values[key] = value.String()
	}
	return values
}

// Difference describes the first key that differs between two results of Read, or returns "" if they are equal.
func Difference(got, want map[string]string) string {
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))) {
		if g, w := got[key], want[key]; g != w {
			from := NearFirstDifference(g, w)
			return fmt.Sprintf("key %q differs, from byte %d on:\nrecovered (%d bytes) %.400q\nmodel (%d bytes) %.400q", key, from, len(g), g[from:], len(w), w[from:])
		}
	}
	return ""
}

// Reads returns the commands that show all of a value, given what TYPE calls it.
func Reads(kind, key string) [][]string {
	switch kind {
	case "string":
		return [][]string{{"GET", key}}
	case "list":
		return [][]string{{"LRANGE", key, "0", "-1"}}
	case "hash":
		grammarFields := strings.Fields("m0 m1 m2 m3 m4 m5 m6 m7 m8 m9 n0 n1 n2 n3")
		return [][]string{{"HGETALL", key}, {"HLEN", key}, workload.WithFields("HPEXPIRETIME", key, grammarFields)}
	case "set":
		return [][]string{{"SMEMBERS", key}, {"SCARD", key}}
	case "zset":
		return [][]string{{"ZRANGE", key, "0", "-1", "WITHSCORES"}}
	case "stream":
		return [][]string{{"XINFO", "STREAM", key, "FULL", "COUNT", "0"}}
	case "MBbloom--": // One piece holds all of a filter of the grammar's sizes.
		return [][]string{{"BF.SCANDUMP", key, "0"}, {"BF.SCANDUMP", key, "1"}}
	}
	panic("no commands are listed that read a value of type " + kind)
}

// NearFirstDifference returns an offset a little before the first byte in which a and b differ, for a message to quote from.
func NearFirstDifference(a, b string) int {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	return max(0, same-150)
}
