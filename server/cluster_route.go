package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/codec"
	"cairn/replication/cluster"
	"cairn/storage"
)

// A request is routed twice. Its admission turns most away. Then, with its keys
// locked, it is routed again if the view has changed or its slot is moving: only
// there can no key leave, and no slot be found empty, before it has committed.

// clientRouting is what a client has said about where it wants to be served.
type clientRouting struct {
	readOnly atomic.Bool
	asking   bool            // Only the client's own goroutine uses it, and tenure.
	tenure   *cluster.Tenure // That of the replies which have yet to be sent.
	leaving  sync.Mutex      // Held while shard channels are taken from it.
}

// routing is what the admission of the running request found.
type routing struct {
	keyed bool
	slot  int
	// settled is the view that it was admitted by, unless that depended on its keys.
	settled *cluster.View
	script  scriptRouting
}

// keyedRequest is a command or a transaction whose keys share a slot.
type keyedRequest struct {
	slot int
	keys [][]byte
	// channels is set if the keys are shard channels, which are always where their slot is.
	channels, publishes       bool
	writes, migrates          bool
	asking, acceptsStaleReads bool
}

// placement is where a request belongs.
type placement uint8

const (
	placedHere placement = iota
	placedAtOwner
	placedAtImporter
	placedInTwoSlots
	placedOnTwoNodes
	placedNowhere
	placedInDownCluster
	placedInReadOnlyCluster
)

var placementErrors = [...]replyError{
	placedInTwoSlots:        "CROSSSLOT Keys in request don't hash to the same slot",
	placedOnTwoNodes:        "TRYAGAIN Multiple keys request during rehashing of slot",
	placedNowhere:           "CLUSTERDOWN Hash slot not served",
	placedInDownCluster:     "CLUSTERDOWN The cluster is down",
	placedInReadOnlyCluster: "CLUSTERDOWN The cluster is down and only accepts read commands",
}

// redirection is the error of a request that was sent to the wrong place.
type redirection struct{ error }

func (r redirection) Unwrap() error { return r.error }

func isRedirection(err error) bool {
	_, is := errors.AsType[redirection](err)
	return is
}

// redirect returns what tells the client of a placement, which is nil for placedHere.
func (c *client) redirect(placed placement, view *cluster.View, slot int) error {
	code, to := "MOVED", view.Route(slot).Owner
	switch placed {
	case placedHere:
		return nil
	case placedAtOwner:
	case placedAtImporter:
		code, to = "ASK", view.Route(slot).MigratingTo
	default:
		return redirection{placementErrors[placed]}
	}
	_, secure := c.conn.(*tls.Conn)
	return redirection{errorf("%s %d %s:%d", code, slot, to.Endpoint(c.server.config.Load().Cluster.PreferredEndpoint), to.ClientPort(secure))}
}

// admitInCluster turns away a request whose keys are not served here.
func (c *call) admitInCluster(command *command, args [][]byte) error {
	if c.server.cluster == nil {
		return nil
	}
	view, err := c.enterTenure(command)
	if err != nil {
		return err
	}
	c.keys = c.appendRoutedKeys(c.keys[:0], command, args)
	if c.routing = (routing{keyed: len(c.keys) > 0}); !c.routing.keyed {
		return nil
	}
	slot, shared := sharedSlot(c.keys)
	if !shared {
		return c.client.redirect(placedInTwoSlots, view, slot)
	}
	c.routing.slot = slot
	if route := view.Route(slot); isMoving(route) {
		if route.ImportingFrom != nil && !c.client.routing.asking {
			c.server.migrations.awaitTakeover()
		}
		return c.tx.Run(storage.Read, 0, c.keys, func() error { return c.route(command, args) })
	} else if c.routing.settled = view; route.Mine && view.Up {
		return nil
	}
	return c.client.redirect(c.place(c.describeRequest(command, args, slot, c.keys), view), view, slot)
}

// confirmRoute comes first in a request's transaction.
func (c *call) confirmRoute() error {
	if node := c.server.cluster; node == nil || c.serving == nil && (!c.routing.keyed || c.routing.settled == node.View()) {
		return nil
	}
	return c.route(c.command, c.args)
}

// route needs a transaction that holds the request's keys, which share a slot.
func (c *call) route(command *command, args [][]byte) error {
	var room [8][]byte
	keys := c.appendRoutedKeys(room[:0], command, args)
	view, slot := c.server.cluster.View(), codec.Slot(keys[0])
	return c.client.redirect(c.place(c.describeRequest(command, args, slot, keys), view), view, slot)
}

func isMoving(route *cluster.Route) bool {
	return route.MigratingTo != nil || route.ImportingFrom != nil
}

func (c *call) appendRoutedKeys(keys [][]byte, command *command, args [][]byte) [][]byte {
	switch {
	case command.name == "exec":
		t := &c.client.transaction
		for _, q := range t.queued {
			keys = c.appendRoutedKeys(keys, q.command, t.args[q.from:q.to])
		}
		return keys
	case command.name == "sunsubscribe":
		return keys
	case command.group == "geo":
		for _, use := range command.keysAfterRepeats(args) {
			keys = append(keys, use.name)
		}
	}
	return command.appendKeys(keys, args)
}

func sharedSlot(keys [][]byte) (slot int, shared bool) {
	slot = codec.Slot(keys[0])
	return slot, !slices.ContainsFunc(keys[1:], func(key []byte) bool { return codec.Slot(key) != slot })
}

func (c *call) describeRequest(command *command, args [][]byte, slot int, keys [][]byte) keyedRequest {
	// A blocked client was admitted, and its own goroutine has moved on.
	blocked := c.serving != nil
	r := keyedRequest{
		slot: slot, keys: keys, channels: true, migrates: command.name == "migrate",
		asking: blocked || c.client.routing.asking || command.flags&asking != 0, acceptsStaleReads: c.client.routing.readOnly.Load(),
	}
	if command.name != "exec" {
		r.include(c.server, command, args)
		return r
	}
	t := &c.client.transaction
	for _, q := range t.queued {
		r.include(c.server, q.command, t.args[q.from:q.to])
	}
	return r
}

func (r *keyedRequest) include(s *Server, command *command, args [][]byte) {
	r.channels = r.channels && (len(command.keys) == 0 || command.keys[0].flags&keyNotKey != 0)
	r.publishes = r.publishes || command.name == "spublish"
	r.writes = r.writes || command.flags&write != 0 || s.scriptDeclaresWrites(command, args)
}

// place needs the keys' locks if their slot is moving.
func (c *call) place(r keyedRequest, view *cluster.View) placement {
	route := view.Route(r.slot)
	if route.Owner == nil {
		return placedNowhere
	}
	if placed := c.placeWhileDown(r, view); placed != placedHere {
		return placed
	}
	imports := route.ImportingFrom != nil && view.IsPrimary()
	// A replica's messages reach nobody else, since they travel in the primary's log.
	serves := route.Mine || route.Replicated && !r.writes && !r.publishes && (r.acceptsStaleReads || r.channels)
	switch {
	case r.migrates && (imports || route.Mine):
		return placedHere
	case serves && route.MigratingTo != nil && !r.channels:
		return c.placeWhileMigrating(r.keys)
	case imports && r.asking:
		several := slices.ContainsFunc(r.keys, func(key []byte) bool { return !bytes.Equal(key, r.keys[0]) })
		if several && !r.channels && slices.ContainsFunc(r.keys, func(key []byte) bool { return !c.tx.Peek(key) }) {
			return placedOnTwoNodes
		}
		return placedHere
	case serves:
		return placedHere
	}
	return placedAtOwner
}

func (c *call) placeWhileDown(r keyedRequest, view *cluster.View) placement {
	switch settings := &c.server.config.Load().Cluster; {
	case view.Up:
	case view.Stale, r.channels && !settings.AllowPubSubShardWhenDown, !r.channels && !settings.AllowReadsWhenDown:
		return placedInDownCluster
	case r.writes:
		return placedInReadOnlyCluster
	}
	return placedHere
}

// placeWhileMigrating keeps a key of which the importer may have an old copy
// here, even if it does not exist.
func (c *call) placeWhileMigrating(keys [][]byte) placement {
	here := 0
	for _, key := range keys {
		if c.tx.Peek(key) || c.isDeparting(key) {
			here++
		}
	}
	switch here {
	case len(keys):
		return placedHere
	case 0:
		return placedAtImporter
	}
	return placedOnTwoNodes
}

// afterRequestRouting follows every request. Command is nil for an unknown one.
func (c *call) afterRequestRouting(command *command) {
	if c.server.cluster == nil {
		return
	}
	client := c.client
	if client.routing.asking && !client.transaction.open && (command == nil || command.name != "asking") {
		client.routing.asking = false
	}
	// The view may have changed after the request was routed, but before it could be found waiting.
	if c.routing.keyed && (client.waiter.Load() != nil || client.isSubscriber()) && c.routing.settled != c.server.cluster.View() {
		client.followView()
	}
}

func (c *client) releaseRouting() {
	c.routing.asking = false
	c.routing.readOnly.Store(false)
	c.parts.discard()
}

// refuseInCluster is for the commands that need more than one database.
func (c *call) refuseInCluster(name string) error {
	if c.server.cluster == nil {
		return nil
	}
	return errorf("ERR %s is not allowed in cluster mode", name)
}

// checkSortPattern refuses a BY or GET whose keys may lie outside the sorted key's slot.
func (c *call) checkSortPattern(option string, pattern []byte) error {
	if c.server.cluster == nil {
		return nil
	}
	if slot, shared := codec.GlobSlot(pattern); shared && slot == codec.Slot(c.args[1]) {
		return nil
	}
	return errorf("ERR %s option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots.", option)
}
