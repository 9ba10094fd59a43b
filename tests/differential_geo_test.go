package tests

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"cairn/tests/harness"
)

func init() {
	for _, name := range []string{"geosearch", "geosearchstore", "georadius", "georadius_ro", "georadiusbymember", "georadiusbymember_ro"} {
		comparers[name] = compareGeoSearch
	}
	comparers["geodist"] = func(p *pair, args []string, got, want harness.Reply) {
		p.requireEqual(args, forgiveRounding(got, want), want)
	}
}

// forgiveRounding returns want for a distance that differs from it by one in the fourth decimal.
func forgiveRounding(got, want harness.Reply) harness.Reply {
	g, gotErr := strconv.ParseFloat(got.Text, 64)
	w, wantErr := strconv.ParseFloat(want.Text, 64)
	if gotErr == nil && wantErr == nil && got.Kind == want.Kind && len(got.Text) == len(want.Text) && w > 1000 && math.Abs(g-w) < 0.00015 {
		return want
	}
	return got
}

// compareGeoSearch is exact, but for two things. Members at the same distance may
// change places, since Redis's partial sort is unstable and the last bit of a sine
// differs between C and Go. For the latter reason, distances need only be close.
func compareGeoSearch(p *pair, args []string, got, want harness.Reply) {
	if want.Kind == ':' {
		p.requireEqual(args, got, want)
		p.compareGeoStore(args)
		return
	}
	for i, match := range got.Items {
		if len(match.Items) > 1 && i < len(want.Items) && len(want.Items[i].Items) > 1 {
			match.Items[1] = forgiveRounding(match.Items[1], want.Items[i].Items[1])
		}
	}
	sorted := hasOption(args, "ASC") || hasOption(args, "DESC") || hasOption(args, "COUNT") && !hasOption(args, "ANY")
	if !sorted || got.String() == want.String() {
		p.requireEqual(args, got, want)
		return
	}
	p.requireEqual(args, shapeOf(got), shapeOf(want))
	got, want = p.both(append(slices.Clone(args), "WITHDIST")...)
	for i := range want.Items {
		distance := want.Items[i].Items[1]
		p.requireEqual(args, forgiveRounding(got.Items[i].Items[1], distance), distance)
	}
}

func (p *pair) compareGeoStore(args []string) {
	destinations := slices.Concat(valuesAfter(args, "STORE"), valuesAfter(args, "STOREDIST"))
	if strings.EqualFold(args[0], "geosearchstore") {
		destinations = args[1:2]
	}
	for _, key := range destinations {
		query := []string{"ZRANGE", key, "0", "-1", "WITHSCORES"}
		got, want := p.both(query...)
		if got.String() == want.String() {
			continue
		}
		p.requireEqual(args, shapeOf(got), shapeOf(want))
		switch gotTexts, wantTexts := got.Texts(), want.Texts(); {
		case hasOption(args, "STOREDIST"):
			for i := 1; i < len(wantTexts); i += 2 {
				g, _ := strconv.ParseFloat(gotTexts[i], 64)
				if w, _ := strconv.ParseFloat(wantTexts[i], 64); math.Abs(g-w) > w*1e-11 {
					p.fail(args, "cairn stored the distance %v, and Redis %v", g, w)
				}
			}
		case !hasOption(args, "COUNT") || hasOption(args, "ANY"):
			p.requireEqual(args, got, want)
		}
		p.both("DEL", key)
	}
}
