// Package routing decides, in a cluster, whether this node serves a request, and where else it belongs.
//
// A request is routed twice. Its admission turns most away. Then, with its keys
// locked, it is routed again if the view has changed or its slot is moving: only
// there can no key leave, and no slot be found empty, before it has committed.
package routing

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/codec"
	"cairn/conf"
	"cairn/replication/cluster"
	"cairn/server/command"
	"cairn/storage"
)

// Router routes by a node's view of the cluster.
type Router struct {
	Node     *cluster.Node
	Config   *conf.Live
	Stopping context.Context

	takeover sync.RWMutex // Held by SetOwner.
}

// Client is what routing knows of one client.
type Client struct {
	// Secure chooses the port that redirections name.
	Secure   bool
	ReadOnly atomic.Bool
	// Only the goroutine that runs the client's commands uses the rest.
	Asking bool
	tenure *cluster.Tenure // That of the replies which have yet to be sent.
}

// Route is the routing of one request.
type Route struct {
	router *Router
	tx     *storage.Tx
	client *Client

	keyed bool
	slot  int
	// settled is the view that the request was admitted by, unless that depended on its keys.
	settled *cluster.View
	// woken is set for a blocked command that is tried again. It was admitted long ago.
	woken  bool
	script scriptSlot
}

// Begin starts the routing of a client's request, which tx will run.
func (r *Router) Begin(tx *storage.Tx, client *Client, woken bool) Route {
	return Route{router: r, tx: tx, client: client, woken: woken}
}

// Admit turns away a request whose keys are not served here. It must hold no lock.
func (r *Route) Admit(request *command.Request) error {
	view, err := r.enterTenure(request)
	if err != nil || len(request.Keys) == 0 {
		return err
	}
	slot, shared := sharedSlot(request.Keys)
	r.keyed, r.slot = true, slot
	if !shared {
		return redirection{placementErrors[placedInTwoSlots]}
	}
	route := view.Route(slot)
	if isMoving(route) {
		if route.ImportingFrom != nil && !r.client.Asking {
			r.router.awaitTakeover()
		}
		return r.tx.Run(storage.Read, 0, request.Keys, func() error { return r.route(request) })
	}
	r.settled = view
	if route.Mine && view.Up {
		return nil
	}
	return r.router.redirect(r.client, r.place(request, slot, view), view, slot)
}

// Confirm comes first in the request's transaction.
func (r *Route) Confirm(request *command.Request) error {
	if r.woken || r.IsOutdated() {
		return r.route(request)
	}
	return nil
}

// IsOutdated reports whether the view by which the request's keys were admitted may no longer hold.
func (r *Route) IsOutdated() bool { return r.keyed && r.settled != r.router.Node.View() }

// route needs a transaction that holds the request's keys, which share a slot.
func (r *Route) route(request *command.Request) error {
	view, slot := r.router.Node.View(), codec.Slot(request.Keys[0])
	return r.router.redirect(r.client, r.place(request, slot, view), view, slot)
}

func isMoving(route *cluster.Route) bool {
	return route.MigratingTo != nil || route.ImportingFrom != nil
}

func sharedSlot(keys [][]byte) (slot int, shared bool) {
	slot = codec.Slot(keys[0])
	return slot, !slices.ContainsFunc(keys[1:], func(key []byte) bool { return codec.Slot(key) != slot })
}

// SetOwner gives a slot to a primary, as CLUSTER SETSLOT NODE does.
func (r *Router) SetOwner(slot int, owner string) error {
	r.takeover.Lock()
	defer r.takeover.Unlock()
	return r.Node.SetOwner(slot, owner)
}

// awaitTakeover waits while the node may own a slot without knowing. The source
// knows first, and the two would send a client back and forth until it gave up.
func (r *Router) awaitTakeover() {
	r.takeover.RLock()
	defer r.takeover.RUnlock()
}

// redirection is the error of a request that was sent to the wrong place.
type redirection struct{ error }

func (r redirection) Unwrap() error { return r.error }

// IsRedirection reports whether err tells the client to try elsewhere, or later.
func IsRedirection(err error) bool {
	_, is := errors.AsType[redirection](err)
	return is
}

// redirect returns what tells the client of a placement, which is nil for placedHere.
func (r *Router) redirect(client *Client, placed placement, view *cluster.View, slot int) error {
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
	return redirection{command.Errorf("%s %d %s:%d", code, slot, to.Endpoint(r.Config.Load().Cluster.PreferredEndpoint), to.ClientPort(client.Secure))}
}
