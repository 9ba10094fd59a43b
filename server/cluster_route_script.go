package server

import (
	"bytes"
	"slices"

	"cairn/server/script"
)

// scriptRouting is the slot that the running script keeps to, once it has one.
type scriptRouting struct {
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

// scriptDeclaresWrites reports whether a command runs a script that has flags, but not no-writes.
func (s *Server) scriptDeclaresWrites(command *command, args [][]byte) bool {
	flags, found := s.scriptFlags(command, args)
	return found && flags.Declared() && !flags.NoWrites()
}

// admitScriptInCluster comes before a script runs.
func (c *call) admitScriptInCluster(flags script.Flags) error {
	if c.server.cluster == nil {
		return nil
	}
	if flags.NoCluster() {
		return replyError("ERR Can not run script on cluster, 'no-cluster' flag is set.")
	}
	c.routing.script = scriptRouting{free: flags.AllowsCrossSlotKeys(), bound: c.routing.keyed, slot: c.routing.slot}
	return nil
}

// routeScriptCall refuses a script's command whose keys are not served here.
func (c *call) routeScriptCall(command *command, args [][]byte) error {
	if c.server.cluster == nil {
		return nil
	}
	var room [8][]byte
	keys := c.appendRoutedKeys(room[:0], command, args)
	if len(keys) == 0 {
		return nil
	}
	slot, shared := sharedSlot(keys)
	if !shared {
		return errorf("ERR Command '%s' in script attempted to access keys that don't hash to the same slot", command.fullName)
	}
	for _, key := range keys {
		c.tx.Hold(key) // Before the view is read, or the key could leave in between.
	}
	view := c.server.cluster.View()
	if route := view.Route(slot); !route.Mine || !view.Up || isMoving(route) {
		request := c.describeRequest(command, args, slot, keys)
		placed := c.place(request, view)
		if placed == placedHere && route.ImportingFrom != nil && !request.channels && slices.ContainsFunc(keys, c.mayBeOnSource) {
			placed = placedOnTwoNodes
		}
		switch placed {
		case placedHere:
		case placedOnTwoNodes:
			return errorf("ERR Unable to execute command '%s' in script because undeclared keys were accessed during rehashing of the slot", command.fullName)
		default:
			return errorf("ERR %s", scriptPlacementErrors[placed])
		}
	}
	own := &c.routing.script
	if own.bound && !own.free && own.slot != slot {
		return replyError("ERR Script attempted to access keys that do not hash to the same slot")
	}
	own.bound, own.slot = true, slot
	return nil
}

// mayBeOnSource is for a script in a slot that is being imported. The source has vouched only for the keys that it declares.
func (c *call) mayBeOnSource(key []byte) bool {
	declared := c.appendRoutedKeys(nil, c.command, c.args)
	return !slices.ContainsFunc(declared, func(other []byte) bool { return bytes.Equal(other, key) }) && !c.tx.Peek(key)
}
