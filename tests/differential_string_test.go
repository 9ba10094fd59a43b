package tests

import (
	"slices"
	"strconv"
	"strings"

	"cairn/tests/harness"
	"cairn/types"
)

func init() {
	valueReaders["string"] = func(key string) [][]string { return [][]string{{"GET", key}} }
	for _, name := range []string{"set", "setex", "psetex", "getex", "increx"} {
		comparers[name], queuers[name] = settingDeadline, queueWithDeadline
	}
	comparers["msetex"] = func(p *pair, args []string, got, want harness.Reply) {
		p.requireEqual(args, got, want)
		count, _ := strconv.Atoi(args[1])
		for i := range count {
			p.settleDeadline(args[2+2*i])
		}
	}
	unfitCommands["set"] = getsWithBadDigest
}

// getsWithBadDigest picks out the SETs to which Redis 8.8 sends two replies: the
// old value, and then an error.
func getsWithBadDigest(args []string) bool {
	words := strings.Split(strings.ToUpper(strings.Join(args, " ")), " ")
	for i, word := range words[1:] {
		if (words[i] == "IFDEQ" || words[i] == "IFDNE") && len(word) != types.DigestBytes {
			return slices.Contains(words, "GET")
		}
	}
	return false
}
