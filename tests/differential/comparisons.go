package differential

import (
	"slices"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// comparer fails the test if cairn's reply, got, is wrong beside Redis's, want.
// It may send more commands, and must leave both servers with the same data.
type comparer func(p *Pair, args []string, got, want harness.Reply)

// queuer lets a command that has a comparer stand in the middle of a transaction, where nothing
// more can be asked of the servers. It gives steps that need no more, or nil if there are none.
type queuer func(args []string) []step

// ComparisonOf lists the commands whose replies may rightly differ. For any other it returns nil,
// which stands for the exact comparison. A comparer is called only if neither reply is an error.
func ComparisonOf(args []string) (comparer, queuer) {
	switch workload.CommandName(args) {
	case "keys", "hkeys", "hvals", "smembers", "sinter", "sunion", "sdiff", "function|list":
		return unordered(1), alone
	case "hgetall":
		return unordered(2), alone

	case "scan":
		return wholeScan(1, func([]string) int { return 1 }), nil
	case "sscan":
		return wholeScan(2, func([]string) int { return 1 }), nil
	case "hscan":
		return wholeScan(2, hscanWidth), nil
	case "zscan":
		return compareSortedSetScan, nil

	case "randomkey":
		return compareRandomKey, nil
	case "hrandfield":
		return atRandom("HMGET"), nil
	case "srandmember":
		return atRandom("SMISMEMBER"), nil
	case "zrandmember":
		return atRandom("ZMSCORE"), nil
	case "spop":
		return comparePop, nil

	case "ttl":
		return closeInTime(1000), alone
	case "pttl":
		return closeInTime(1), alone
	case "httl":
		return eachCloseInTime(1000), alone
	case "hpttl":
		return eachCloseInTime(1), alone
	case "expire", "pexpire", "expireat", "pexpireat", "set", "setex", "psetex", "getex", "increx":
		return settingDeadline, queueWithDeadline
	case "restore", "restore-asking":
		return settingDeadline, nil
	case "msetex":
		return settingDeadlines, nil
	case "hexpire", "hpexpire", "hexpireat", "hpexpireat", "hgetex", "hsetex":
		return settingFieldDeadlines, nil

	case "bitfield":
		return compareBitField, exactUnless(MayGrowUnnoticed)

	case "zadd", "zincrby":
		return compareScoring, exactUnless(hasNegativeZero)
	case "zrange", "zrangebylex", "zrevrangebylex", "zlexcount":
		return compareRange, exactUnless(mayLackOrder)
	case "zrangestore":
		return compareRangeStore, nil
	case "geosearch", "geosearchstore", "georadius", "georadius_ro", "georadiusbymember", "georadiusbymember_ro":
		return compareGeoSearch, nil
	case "geodist":
		return compareDistance, alone

	case "xadd":
		return compareStreamAdd, queueStreamAdd
	case "xtrim":
		return compareStreamTrim, exactUnless(TrimsByNodes)
	case "xinfo|stream":
		return withTimes(isRecentTime), alone
	case "xinfo|consumers":
		return withTimes(isConsumersAge), alone
	case "xpending", "xreadgroup":
		return withTimes(isDeliverysAge), alone

	case "select":
		return compareSelect, alone
	case "sort", "sort_ro":
		return compareSorted, nil
	case "dump":
		return compareDumps, nil
	case "multi":
		return compareTransaction, nil
	case "script|load":
		return compareLoadedScript, nil
	case "function|load":
		return compareLoadedLibrary, nil
	case "function|dump":
		return compareLibraryDumps, nil
	case "acl|setuser":
		return compareUser, nil
	case "acl|genpass":
		return comparePasswords, nil
	}
	return nil, nil
}

// unordered compares replies whose elements come, in groups of width, in no fixed order.
func unordered(width int) comparer {
	return func(p *Pair, args []string, got, want harness.Reply) {
		p.requireEqual(args, got.Sorted(width), want.Sorted(width))
	}
}

// wholeScan follows both servers' cursors, which stand at cursorAt, to their
// ends, and compares all that they gave. Elements come in groups of width(args).
func wholeScan(cursorAt int, width func(args []string) int) comparer {
	return func(p *Pair, args []string, _, _ harness.Reply) {
		collect := func(client *harness.Client) harness.Reply {
			all, seen, next := harness.Reply{Kind: '*'}, map[string]bool{}, slices.Clone(args)
			for next[cursorAt] = "0"; ; {
				reply := client.Must(next...)
				for group := range slices.Chunk(reply.Items[1].Items, width(args)) {
					if !seen[group[0].Text] {
						seen[group[0].Text], all.Items = true, append(all.Items, group...)
					}
				}
				if next[cursorAt] = reply.Items[0].Text; next[cursorAt] == "0" {
					return all.Sorted(width(args))
				}
			}
		}
		p.requireEqual(args, collect(p.Cairn), collect(p.Redis))
	}
}

// HasComparer reports whether the command's replies may rightly differ between the servers.
func HasComparer(args []string) bool {
	compare, _ := ComparisonOf(args)
	return compare != nil
}
