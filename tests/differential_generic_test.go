package tests

import "cairn/tests/harness"

func init() {
	comparers["keys"] = unordered(1)
	comparers["scan"] = wholeScan(1, func([]string) int { return 1 })
	comparers["select"] = func(p *pair, args []string, got, want harness.Reply) {
		p.requireEqual(args, got, want)
		p.db = args[1]
	}
	valueReaders["string"] = func(key string) [][]string { return [][]string{{"GET", key}} }
}
