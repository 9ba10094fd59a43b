package obstacle

import (
	"cmp"
	"slices"
)

const (
	keptExamples = 3
	// maxGroups bounds the memory for a file that invents causes.
	maxGroups   = 200
	otherCauses = "other causes"
)

// Group is the obstacles with one cause.
type Group struct {
	Cause    string
	Remedy   Remedy
	Subject  Subject
	Count    int64
	Examples []string
}

// Tally counts obstacles by their cause. The zero value is empty.
type Tally struct{ groups map[string]*Group }

// Add counts an obstacle, and reports whether it is the first with its cause.
func (t *Tally) Add(o Obstacle) (first bool) {
	if t.groups == nil {
		t.groups = map[string]*Group{}
	}
	if t.groups[o.Cause] == nil && len(t.groups) >= maxGroups {
		o.Cause = otherCauses
	}
	group := t.groups[o.Cause]
	if first = group == nil; first {
		group = &Group{Cause: o.Cause, Remedy: o.Remedy, Subject: o.Subject}
		t.groups[o.Cause] = group
	}
	group.Count++
	if len(group.Examples) < keptExamples {
		group.Examples = append(group.Examples, o.String())
	}
	return first
}

// Groups returns the largest first.
func (t *Tally) Groups() (groups []Group) {
	for _, group := range t.groups {
		groups = append(groups, *group)
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause)) })
	return groups
}
