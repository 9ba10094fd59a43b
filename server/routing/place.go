package routing

import (
	"bytes"
	"slices"

	"cairn/codec"
	"cairn/replication/cluster"
	"cairn/server/command"
	"cairn/server/migrate"
)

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

var placementErrors = [...]command.Error{
	placedInTwoSlots:        "CROSSSLOT Keys in request don't hash to the same slot",
	placedOnTwoNodes:        "TRYAGAIN Multiple keys request during rehashing of slot",
	placedNowhere:           "CLUSTERDOWN Hash slot not served",
	placedInDownCluster:     "CLUSTERDOWN The cluster is down",
	placedInReadOnlyCluster: "CLUSTERDOWN The cluster is down and only accepts read commands",
}

const writes = command.Writes | command.DeclaresWrites

// place needs the keys' locks if their slot is moving.
func (r *Route) place(request *command.Request, slot int, view *cluster.View) placement {
	route := view.Route(slot)
	if route.Owner == nil {
		return placedNowhere
	}
	if placed := r.placeWhileDown(request, view); placed != placedHere {
		return placed
	}
	keys := request.Keys
	channels := !request.Does(command.NamesKeys) // Shard channels are always where their slot is.
	imports := route.ImportingFrom != nil && view.IsPrimary()
	// A replica's messages reach nobody else, since they travel in the primary's log.
	serves := route.Mine || route.Replicated && !request.Does(writes|command.PublishesToShard) && (r.client.ReadOnly.Load() || channels)
	switch {
	case request.Spec.MovesKeys && (imports || route.Mine):
		return placedHere
	case serves && route.MigratingTo != nil && !channels:
		return r.placeWhileMigrating(keys)
	case imports && (r.woken || r.client.Asking || request.Spec.Has(command.Asking)):
		several := slices.ContainsFunc(keys, func(key []byte) bool { return !bytes.Equal(key, keys[0]) })
		if several && !channels && slices.ContainsFunc(keys, func(key []byte) bool { return !r.tx.Peek(key) }) {
			return placedOnTwoNodes
		}
		return placedHere
	case serves:
		return placedHere
	}
	return placedAtOwner
}

func (r *Route) placeWhileDown(request *command.Request, view *cluster.View) placement {
	settings := &r.router.Config.Load().Cluster
	allowed := settings.AllowPubSubShardWhenDown
	if request.Does(command.NamesKeys) {
		allowed = settings.AllowReadsWhenDown
	}
	switch {
	case view.Up:
	case view.Stale || !allowed:
		return placedInDownCluster
	case request.Does(writes):
		return placedInReadOnlyCluster
	}
	return placedHere
}

// placeWhileMigrating keeps a key of which the importer may have an old copy
// here, even if it does not exist.
func (r *Route) placeWhileMigrating(keys [][]byte) placement {
	here := 0
	for _, key := range keys {
		if r.tx.Peek(key) || r.tx.ExistsIn(migrate.DepartureDB, key) {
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

// RedirectWaiter returns the error that ends a client's wait for a key, or nil if the key is still served here.
func (r *Router) RedirectWaiter(client *Client, spec *command.Spec, key []byte) error {
	view, slot, placed := r.Node.View(), codec.Slot(key), placedAtOwner
	switch route := view.Route(slot); {
	case !view.Up:
		placed = placedInDownCluster
	case route.Mine, route.ImportingFrom != nil && view.IsPrimary(),
		route.Replicated && !spec.Has(command.Write) && client.ReadOnly.Load():
		placed = placedHere
	case route.Owner == nil:
		placed = placedNowhere
	}
	return r.redirect(client, placed, view, slot)
}

// CarriesChannel reports whether a shard channel's messages reach this node.
func (r *Router) CarriesChannel(name []byte) bool {
	route := r.Node.View().Route(codec.Slot(name))
	return route.Mine || route.Replicated || route.ImportingFrom != nil
}
