package compare

import (
	"fmt"
	"slices"
	"strings"

	"cairn/codec"
	"cairn/remote"
)

// slotRole is what a node says that it has to do with a slot.
type slotRole byte

const (
	noRole slotRole = iota
	owns
	imports
)

// holder is a primary, and its role in each slot.
type holder struct {
	server remote.Server
	roles  []slotRole
}

// ownRoles reads a node's own line of CLUSTER NODES, which ends with entries such as 5, 7-9 and [12-<-id].
func ownRoles(nodes string) []slotRole {
	const flagsField, firstSlotField = 2, 8
	roles := make([]slotRole, codec.Slots)
	for line := range strings.Lines(nodes) {
		fields := strings.Fields(line)
		if len(fields) <= firstSlotField || !strings.Contains(fields[flagsField], "myself") {
			continue
		}
		for _, entry := range fields[firstSlotField:] {
			var first, last int
			role := owns
			if strings.Contains(entry, "-<-") {
				entry, role = entry[1:], imports
			}
			if parsed, _ := fmt.Sscanf(entry, "%d-%d", &first, &last); parsed == 0 { // A single slot is no error.
				continue
			}
			for slot := max(first, 0); slot <= max(first, last) && slot < codec.Slots; slot++ {
				roles[slot] = role
			}
		}
	}
	return roles
}

// stayed reports whether a slot had an owner, and the same holders in the same roles at both times.
func stayed(slot int, before, after []holder) bool {
	hadOwner, unmatched := false, 0
	for _, old := range before {
		hadOwner = hadOwner || old.roles[slot] == owns
		if old.roles[slot] != noRole {
			unmatched++
		}
	}
	for _, now := range after {
		if now.roles[slot] == noRole {
			continue
		}
		isUnchanged := func(old holder) bool {
			return old.server.Address == now.server.Address && old.roles[slot] == now.roles[slot]
		}
		if !slices.ContainsFunc(before, isUnchanged) {
			return false
		}
		unmatched--
	}
	return hadOwner && unmatched == 0
}
