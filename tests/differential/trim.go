package differential

import (
	"slices"
	"strconv"
	"strings"

	"cairn/tests/harness"
)

const (
	// nodeEntries is the default of stream-node-max-entries.
	nodeEntries  = 100
	lastStreamID = "18446744073709551615-18446744073709551615"
)

// streamTrim is the options of an XADD or an XTRIM.
type streamTrim struct {
	strategy, threshold, references string
	approximate                     bool
	limit                           int
	// id is XADD's first argument after the options.
	id string
}

func parseTrim(args []string) streamTrim {
	t := streamTrim{references: "KEEPREF"}
	word := func(i int) string { return strings.Join(args[min(i, len(args)):min(i+1, len(args))], "") }
	for i := 2; ; i++ {
		switch option := strings.ToUpper(word(i)); option {
		case "MAXLEN", "MINID":
			if t.approximate = word(i+1) == "~"; t.approximate || word(i+1) == "=" {
				i++
			}
			i++
			t.strategy, t.threshold = option, word(i)
		case "LIMIT":
			i++
			t.limit, _ = strconv.Atoi(word(i))
		case "KEEPREF", "DELREF", "ACKED":
			t.references = option
		case "IDMP":
			i += 2
		case "IDMPAUTO":
			i++
		case "NOMKSTREAM":
		default:
			t.id = word(i)
			return t
		}
	}
}

// TrimsByNodes picks out the trims whose extent depends on where Redis's nodes, and cairn's blocks, end.
func TrimsByNodes(args []string) bool {
	if !isOneOf(args, "xadd", "xtrim") {
		return false
	}
	t := parseTrim(args)
	return t.approximate && t.references == "KEEPREF" || t.limit > 0 || t.strategy == "MAXLEN" && t.references == "ACKED"
}

func compareStreamTrim(p *Pair, args []string, got, want harness.Reply) {
	if !TrimsByNodes(args) {
		p.requireEqual(args, got, want)
		return
	}
	p.requireEqual(args, shapeOf(got), shapeOf(want))
	if lead := p.finishTrim(args, int(got.Int())); got.Int()-want.Int() != int64(lead) {
		p.fail(args, "cairn counted %s entries and Redis %s, but it took %d more", got, want, lead)
	}
}

func entryIDs(client *harness.Client, key, from string) (ids []string) {
	for _, entry := range client.Must("XRANGE", key, from, "+").Items {
		ids = append(ids, entry.Items[0].Text)
	}
	return ids
}

// without returns those of ids that others lacks.
func without(ids, others []string) []string {
	held := map[string]bool{}
	for _, id := range others {
		held[id] = true
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return held[id] })
}

// finishTrim follows a trim by nodes, in which cairn took so many entries, or -1 if that is not known.
// Both servers must have taken the same entries as far as both went, and cairn must have stopped
// where it may. It leaves them equal, and returns how many more cairn took than Redis.
func (p *Pair) finishTrim(args []string, taken int) (lead int) {
	key, t := args[1], parseTrim(args)
	ours, theirs := entryIDs(p.Cairn, key, "-"), entryIDs(p.Redis, key, "-")
	lead, p.EventsDiffer = len(theirs)-len(ours), true

	var excess int // How many of cairn's first entries the trim still aims at.
	if t.strategy == "MINID" {
		excess = len(ours) - len(p.Compare("XRANGE", key, t.threshold, "+").Items)
	} else if length, _ := strconv.Atoi(t.threshold); len(ours) >= min(length, len(theirs)) {
		excess = max(0, len(ours)-length)
	} else {
		p.fail(args, "cairn left only %d entries, and Redis %d", len(ours), len(theirs))
	}
	// trimFirst names an exact trim of the first n of ids.
	trimFirst := func(ids []string, n int) []string {
		return []string{"XTRIM", key, "MINID", append(slices.Clone(ids), lastStreamID)[n], t.references}
	}

	behind, longer, shorter := p.Redis, theirs, ours
	if lead < 0 {
		behind, longer, shorter = p.Cairn, ours, theirs
	}
	if extra := without(longer, shorter); len(extra) > 0 {
		behind.Must(trimFirst(longer, slices.Index(longer, extra[len(extra)-1])+1)...)
	}
	p.Compare("XRANGE", key, "-", "+")
	if lead != 0 { // That ended a watch on one server only.
		p.Both("UNWATCH")
	}

	p.Compare(trimFirst(ours, excess)...)
	left := len(without(ours[:excess], entryIDs(p.Redis, key, "-")))
	partOfBlock := t.approximate && t.references == "KEEPREF" && left < nodeEntries
	limited := t.limit > 0 && (taken < 0 || taken+nodeEntries > t.limit)
	if left > 0 && !partOfBlock && !limited || t.limit > 0 && taken > t.limit {
		p.fail(args, "cairn took %d entries, and left %d that it could have taken", taken, left)
	}
	return lead
}
