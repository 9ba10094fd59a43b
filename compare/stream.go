package compare

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cairn/compare/wire"
)

// streamFacts are the fields of XINFO STREAM that are data. The others are about the layout in memory, or about
// tokens against duplicates, which each server forgets by its own clock.
var streamFacts = []string{"length", "last-generated-id", "max-deleted-entry-id", "entries-added", "idmp-duration", "idmp-maxsize"}

// lastID is the highest that an entry can have. No range can begin after it.
const lastID = "18446744073709551615-18446744073709551615"

func (l *lane) compareStream() error {
	if err := l.compareEntries(); err != nil {
		return err
	}
	a, b, err := l.askBoth(wire.Shape{JoinAt: 2}, "XINFO", "STREAM", l.name)
	if err == nil {
		err = compareFacts("", a, b, streamFacts...)
	}
	if err != nil || a.Field("groups").Number+b.Field("groups").Number == 0 {
		return err
	}
	return l.compareGroups()
}

// compareFacts passes over a fact that one side does not know, as an older version may not.
func compareFacts(owner string, a, b wire.Reply, names ...string) error {
	for _, name := range names {
		factA, factB := a.Field(name), b.Field(name)
		if factA.Kind != wire.Null && factB.Kind != wire.Null && !factA.Same(factB) {
			return differsIn(name+owner, factA, factB)
		}
	}
	return nil
}

func (l *lane) compareEntries() error {
	command := func(start, count string) []string { return []string{"XRANGE", l.name, start, "+", "COUNT", count} }
	return l.compareByID(command, func(id string) string { return "entry " + id }, func(what string, a, b wire.Reply) error {
		if !a.Item(1).Same(b.Item(1)) {
			return differsIn(what, a.Item(1), b.Item(1))
		}
		return nil
	})
}

// comparePending leaves out when entries were delivered, which Redis does not replicate exactly.
func (l *lane) comparePending(group string, unreplicated *error) error {
	const consumerAt, deliveriesAt = 1, 3
	command := func(start, count string) []string { return []string{"XPENDING", l.name, group, start, "+", count} }
	name := func(id string) string { return fmt.Sprintf("pending entry %s of group %s", id, showName(group)) }
	return l.compareByID(command, name, func(what string, a, b wire.Reply) error {
		if !a.Item(consumerAt).Same(b.Item(consumerAt)) {
			return differsIn("consumer of "+what, a.Item(consumerAt), b.Item(consumerAt))
		}
		if *unreplicated == nil && !a.Item(deliveriesAt).Same(b.Item(deliveriesAt)) {
			*unreplicated = differsIn("deliveries of "+what, a.Item(deliveriesAt), b.Item(deliveriesAt))
		}
		return nil
	})
}

// compareByID pages through both sides with a command whose rows each begin with an entry's ID.
func (l *lane) compareByID(command func(start, count string) []string, name func(id string) string, compareRows func(what string, a, b wire.Reply) error) error {
	for start, count := "-", firstPage; ; {
		a, b, err := l.askBoth(wire.Shape{JoinAt: 2}, command(start, strconv.Itoa(count))...)
		if err != nil {
			return err
		}
		id := ""
		for i := range max(len(a.Items), len(b.Items)) {
			id = a.Item(i).Item(0).Text
			if idB := b.Item(i).Item(0).Text; isBefore(id, idB) {
				return onlyIn(sideA, name(id))
			} else if id != idB {
				return onlyIn(sideB, name(idB))
			}
			if err := compareRows(name(id), a.Items[i], b.Items[i]); err != nil {
				return err
			}
		}
		if len(a.Items) < count || id == lastID {
			return nil
		}
		start, count = "("+id, l.nextPage(count, a)
	}
}

// isBefore orders the IDs of entries. "" stands for the end.
func isBefore(a, b string) bool {
	if a == b || a == "" || b == "" {
		return a != b && b == ""
	}
	millisA, sequenceA, _ := strings.Cut(a, "-")
	millisB, sequenceB, _ := strings.Cut(b, "-")
	return cmp.Or(len(millisA)-len(millisB), cmp.Compare(millisA, millisB), len(sequenceA)-len(sequenceB), cmp.Compare(sequenceA, sequenceB)) < 0
}

func (l *lane) compareGroups() error {
	a, b, err := l.askBoth(wire.Shape{WholeEvery: 1}, "XINFO", "GROUPS", l.name)
	if err != nil {
		return err
	}
	if side, name, isLone := findLoneName(a, b); isLone {
		return onlyIn(side, "group "+showName(name))
	}
	// The first difference that even Redis's own replicas can have. It is told last, so that it hides no other.
	var unreplicated error
	for i, groupA := range a.Items {
		group := groupA.Field("name").Text
		owner := " of group " + showName(group)
		if err := compareFacts(owner, groupA, b.Items[i], "last-delivered-id"); err != nil {
			return err
		}
		if err := l.comparePending(group, &unreplicated); err != nil {
			return err
		}
		unreplicated = cmp.Or(unreplicated, compareFacts(owner, groupA, b.Items[i], "entries-read"))
		if unreplicated == nil && !l.worker.IgnoreUnreplicated {
			unreplicated = l.compareConsumers(group)
		}
	}
	if l.worker.IgnoreUnreplicated {
		return nil
	}
	if found, isDifference := errors.AsType[difference](unreplicated); isDifference && found != errChanged {
		return found + " (Redis does not always replicate this)"
	}
	return unreplicated
}

// compareConsumers comes after comparePending, so a consumer that only one side has is idle.
func (l *lane) compareConsumers(group string) error {
	const nameItems = 2 // A consumer's row begins with "name" and its name.
	a, b, err := l.askBoth(wire.Shape{WholeEvery: 1, Width: nameItems}, "XINFO", "CONSUMERS", l.name, group)
	if err != nil {
		return err
	}
	if side, name, isLone := findLoneName(a, b); isLone {
		return onlyIn(side, fmt.Sprintf("idle consumer %s of group %s", showName(name), showName(group)))
	}
	return nil
}

// findLoneName sorts two lists of groups or consumers by name, and returns the first name that only one of them has.
func findLoneName(a, b wire.Reply) (side sideID, name string, isLone bool) {
	nameOf := func(row wire.Reply) string { return row.Field("name").Text }
	byName := func(x, y wire.Reply) int { return cmp.Compare(nameOf(x), nameOf(y)) }
	slices.SortFunc(a.Items, byName)
	slices.SortFunc(b.Items, byName)
	for i := range max(len(a.Items), len(b.Items)) {
		switch {
		case i == len(b.Items) || i < len(a.Items) && byName(a.Items[i], b.Items[i]) < 0:
			return sideA, nameOf(a.Items[i]), true
		case i == len(a.Items) || byName(a.Items[i], b.Items[i]) > 0:
			return sideB, nameOf(b.Items[i]), true
		}
	}
	return 0, "", false
}
