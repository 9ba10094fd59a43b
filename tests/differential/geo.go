package differential

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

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
func compareGeoSearch(p *Pair, args []string, got, want harness.Reply) {
	if want.Kind == ':' {
		p.requireEqual(args, got, want)
		p.compareGeoStore(args)
		return
	}
	p.requireEqual(args, shapeOf(got), shapeOf(want))
	if got.String() == want.String() {
		return
	}
	// With ANY both must have found the same members. Otherwise one that Redis cut off may tie with its last.
	candidates := want.Items
	if cutsAtDistance(args) {
		candidates = p.Redis.Must(append(slices.Clone(args), allMatches...)...).Items
	}
	sorted, distances := cutsAtDistance(args) || workload.HasOption(args, "ASC") || workload.HasOption(args, "DESC"), p.geoDistances(args)
	candidates = slices.Clone(candidates)
	for i, match := range got.Items {
		member, expected := match.Texts()[0], want.Items[i].Texts()[0]
		at := slices.IndexFunc(candidates, func(candidate harness.Reply) bool { return candidate.Texts()[0] == member })
		if at < 0 || member != expected && (!sorted || !tie(distances[member], distances[expected])) {
			p.fail(args, "match %d is %q at %s in cairn, and %q at %s in Redis", i, member, distances[member], expected, distances[expected])
		}
		if len(match.Items) > 1 {
			match.Items[1] = forgiveRounding(match.Items[1], candidates[at].Items[1])
		}
		p.requireEqual(args, match, candidates[at])
		candidates = slices.Delete(candidates, at, at+1)
	}
}

// allMatches overrides an earlier COUNT.
var allMatches = []string{"COUNT", "1000000"}

func cutsAtDistance(args []string) bool {
	return workload.HasOption(args, "COUNT") && !workload.HasOption(args, "ANY")
}

func tie(a, b harness.Reply) bool { return b.Text != "" && forgiveRounding(a, b).Text == b.Text }

// geoDistances asks Redis for the distance of every member in a search's area.
func (p *Pair) geoDistances(search []string) map[string]harness.Reply {
	distances := map[string]harness.Reply{}
	for _, match := range p.Redis.Must(slices.Concat(search, allMatches, []string{"WITHDIST"})...).Items {
		distances[match.Items[0].Text] = match.Items[1]
	}
	return distances
}

// splitGeoStore returns the search within a command that stores its result, and where it does.
func splitGeoStore(args []string) (search []string, destination string) {
	if isOneOf(args, "geosearchstore") {
		isStoreDist := func(arg string) bool { return strings.EqualFold(arg, "STOREDIST") }
		return slices.DeleteFunc(append([]string{"GEOSEARCH"}, args[2:]...), isStoreDist), args[1]
	}
	for i := 0; i < len(args); i++ {
		if strings.EqualFold(args[i], "STORE") || strings.EqualFold(args[i], "STOREDIST") {
			i++
			destination = args[i]
		} else {
			search = append(search, args[i])
		}
	}
	return search, destination
}

func scoresOf(reply harness.Reply) map[string]float64 {
	scores := map[string]float64{}
	for scored := range slices.Chunk(reply.Texts(), 2) {
		scores[scored[0]], _ = strconv.ParseFloat(scored[1], 64)
	}
	return scores
}

func (p *Pair) compareGeoStore(args []string) {
	search, destination := splitGeoStore(args)
	got, want := p.Both("ZRANGE", destination, "0", "-1", "WITHSCORES")
	if got.String() == want.String() {
		return
	}
	p.requireEqual(args, shapeOf(got), shapeOf(want))
	ours, theirs, slack := scoresOf(got), scoresOf(want), 0.0
	if workload.HasOption(args, "STOREDIST") {
		slack = 1e-11
	}
	var disputed []string // Only one server stored them.
	for member, g := range ours {
		if w, found := theirs[member]; !found {
			disputed = append(disputed, member)
		} else if math.Abs(g-w) > math.Abs(w)*slack {
			p.fail(args, "cairn stored %v for %q, and Redis %v", g, member, w)
		}
		delete(theirs, member)
	}
	disputed = slices.AppendSeq(disputed, maps.Keys(theirs))
	if len(disputed) > 0 && !cutsAtDistance(args) {
		p.requireEqual(args, got, want)
	}
	if len(disputed) > 0 && search[1] != destination { // Or else the source is gone.
		distances := p.geoDistances(search)
		if slices.ContainsFunc(disputed, func(member string) bool { return !tie(distances[member], distances[disputed[0]]) }) {
			p.fail(args, "only one server stored each of %q, which are not all at one distance", disputed)
		}
	}
	p.Both("DEL", destination)
}

func compareDistance(p *Pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, forgiveRounding(got, want), want)
}
