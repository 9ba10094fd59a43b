package routing

import (
	"bytes"
	"slices"

	"cairn/server/command"
	"cairn/server/script"
)

// scriptSlot is the slot that the running script keeps to, once it has one.
type scriptSlot struct {
	declared    [][]byte
	free, bound bool
	slot        int
}

var scriptPlacementErrors = [...]string{
	placedAtOwner:           "Script attempted to access a non local key in a cluster node",
	placedAtImporter:        "Script attempted to access a non local key in a cluster node",
	placedNowhere:           "Script attempted to access a slot not served",
	placedInDownCluster:     "Script attempted to execute a command while the cluster is down",
	placedInReadOnlyCluster: "Script attempted to execute a write command while the cluster is down and readonly",
}

// BeginScript comes before a script runs, with the keys that it declares.
func (r *Route) BeginScript(flags script.Flags, declared [][]byte) error {
	if flags.NoCluster() {
		return command.Error("ERR Can not run script on cluster, 'no-cluster' flag is set.")
	}
	r.script = scriptSlot{declared: declared, free: flags.AllowsCrossSlotKeys(), bound: r.keyed, slot: r.slot}
	return nil
}

// AdmitInScript refuses a script's command whose keys are not served here.
func (r *Route) AdmitInScript(request *command.Request) error {
	keys, name := request.Keys, request.Spec.FullName
	if len(keys) == 0 {
		return nil
	}
	slot, shared := sharedSlot(keys)
	if !shared {
		return command.Errorf("ERR Command '%s' in script attempted to access keys that don't hash to the same slot", name)
	}
	for _, key := range keys {
		r.tx.Hold(key) // Before the view is read, or the key could leave in between.
	}
	view := r.router.Node.View()
	if route := view.Route(slot); !route.Mine || !view.Up || isMoving(route) {
		placed := r.place(request, slot, view)
		if placed == placedHere && route.ImportingFrom != nil && request.Does(command.NamesKeys) && slices.ContainsFunc(keys, r.mayBeOnSource) {
			placed = placedOnTwoNodes
		}
		switch placed {
		case placedHere:
		case placedOnTwoNodes:
			return command.Errorf("ERR Unable to execute command '%s' in script because undeclared keys were accessed during rehashing of the slot", name)
		default:
			return command.Errorf("ERR %s", scriptPlacementErrors[placed])
		}
	}
	own := &r.script
	if own.bound && !own.free && own.slot != slot {
		return command.Error("ERR Script attempted to access keys that do not hash to the same slot")
	}
	own.bound, own.slot = true, slot
	return nil
}

// mayBeOnSource is for a script in a slot that is being imported. The source has vouched only for the keys that it declares.
func (r *Route) mayBeOnSource(key []byte) bool {
	return !slices.ContainsFunc(r.script.declared, func(other []byte) bool { return bytes.Equal(other, key) }) && !r.tx.Peek(key)
}
