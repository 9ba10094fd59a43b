package differential

import (
	"slices"
	"strings"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// valuesAfter returns the arguments that follow each use of an option.
func valuesAfter(args []string, option string) (values []string) {
	for i, arg := range args[:len(args)-1] {
		if strings.EqualFold(arg, option) {
			values = append(values, args[i+1])
		}
	}
	return values
}

// compareSorted is exact, except where Redis's order comes from a hash table or
// from its unstable partial sort: an unsorted set, and equal weights under ALPHA.
func compareSorted(p *Pair, args []string, got, want harness.Reply) {
	by, stores := valuesAfter(args, "BY"), valuesAfter(args, "STORE")
	kind, limited := p.Redis.Must("TYPE", args[1]).Text, workload.HasOption(args, "LIMIT")
	fixed := len(by) == 0 || !workload.HasOption(args, "ALPHA") || kind == "list" && !limited && !slices.Contains(stores, args[1])
	if slices.ContainsFunc(by, func(pattern string) bool { return !strings.Contains(pattern, "*") }) {
		fixed = kind != "set" || want.Kind == ':'
	}
	switch {
	case want.Kind == ':':
		p.requireEqual(args, got, want)
		for _, key := range stores {
			if !fixed {
				p.Both("DEL", key)
			}
			p.Compare("LRANGE", key, "0", "-1")
		}
	case fixed:
		p.requireEqual(args, got, want)
	case !limited:
		p.requireEqual(args, got.Sorted(1), want.Sorted(1))
	case len(got.Items) != len(want.Items):
		p.fail(args, "cairn gave %d elements, and Redis %d", len(got.Items), len(want.Items))
	}
}
