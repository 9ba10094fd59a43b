package cluster

import (
	"context"
	"math"
	"net"
	"strconv"
	"strings"
)

// Slots is the number of hash slots.
const Slots = 16384

// Address is where a node is reached.
type Address struct {
	IP                     string // "" until a lone node has met another.
	Port, TLSPort, BusPort int
	Hostname, Name         string
}

// isValid keeps out what would break a line of CLUSTER NODES.
func (a *Address) isValid() bool {
	words := a.IP + a.Hostname + a.Name
	return len(words) <= 3*255 && !strings.ContainsFunc(words, func(r rune) bool { return r <= ' ' || r == ',' }) &&
		min(a.Port, a.TLSPort, a.BusPort) >= 0 && max(a.Port, a.TLSPort, a.BusPort) <= math.MaxUint16
}

func (a *Address) bus() string { return net.JoinHostPort(a.IP, strconv.Itoa(a.BusPort)) }

// Endpoint is the host that clients are told, for a value of cluster-preferred-endpoint-type.
func (a *Address) Endpoint(preferred string) string {
	switch {
	case preferred == "ip":
		return a.IP
	case preferred != "hostname":
		return ""
	case a.Hostname == "":
		return "?"
	}
	return a.Hostname
}

// ClientPort is the port for a client that does or does not use TLS.
func (a *Address) ClientPort(tls bool) int {
	if tls && a.TLSPort != 0 || a.Port == 0 {
		return a.TLSPort
	}
	return a.Port
}

// Route says how this node treats a slot.
type Route struct {
	Owner         *Member // The primary that serves the slot. Nil if it is unassigned.
	Mine          bool    // This node is Owner.
	Replicated    bool    // This node is a replica of Owner.
	MigratingTo   *Member // Set only on the owner and its replicas.
	ImportingFrom *Member // Set only on the importing primary and its replicas.
}

// View is the cluster as this node sees it at one moment. It never changes.
type View struct {
	*Map
	Self *Member
	// Up is false while keys must be refused with CLUSTERDOWN: slots lack a
	// working primary and full coverage is required, or the map may be stale.
	Up bool
	// Stale means that the map may be out of date, as after a restart. No key
	// may be served then, whatever cluster-allow-reads-when-down says.
	Stale bool
	// Promoting means that the view is stale only until this node has taken over as a primary.
	Promoting bool
	// Tenure is set while this node serves as a primary. No reply that it gives as one may be sent unless that Holds.
	Tenure *Tenure

	duty     duty
	expelled bool
	routes   []Route
	routeOf  [Slots]uint16
}

// Route costs two loads.
func (v *View) Route(slot int) *Route { return &v.routes[v.routeOf[slot]] }

// IsPrimary reports whether this node leads its shard, which may have no slots.
func (v *View) IsPrimary() bool { return v.PrimaryOf(v.Self) == v.Self }

// Shard is this node's.
func (v *View) Shard() *Shard { return v.ShardOf(v.Self) }

func newView(m *Map, self string, stale, needsCoverage bool) *View {
	v := &View{Map: m, Self: m.Members[self], Stale: stale, routes: []Route{{}}}
	served := 0
	for _, shard := range m.Shards {
		if m.IsServed(shard) {
			served += shard.Slots.Count()
		}
		owner, ours := m.Members[shard.Primary], shard.ID == v.Self.Shard
		for slot := range shard.Slots.All() {
			v.routeOf[slot] = uint16(len(v.routes))
		}
		v.routes = append(v.routes, Route{Owner: owner, Mine: owner == v.Self, Replicated: ours && owner != v.Self})
	}
	mark := func(slot int) *Route {
		v.routes = append(v.routes, *v.Route(slot))
		v.routeOf[slot] = uint16(len(v.routes) - 1)
		return v.Route(slot)
	}
	own := v.Shard()
	for slot, target := range own.Migrating {
		mark(slot).MigratingTo = m.Members[m.Shards[target].Primary]
	}
	for slot, source := range own.Importing {
		mark(slot).ImportingFrom = m.Members[m.Shards[source].Primary]
	}
	v.Up = !stale && (!needsCoverage || served == Slots)
	return v
}

// Data is what the control plane asks of the node's keys. The server's clusterData implements it.
type Data interface {
	// HasKeys reports whether the node holds any key.
	HasKeys() bool
	// SlotEmpty reports whether the slot holds no key. It first waits for every
	// command that was routed by an earlier View, and returns only once what it
	// saw is durable, on the in-sync replicas too. The current View marks the
	// slot as migrating, so an empty slot stays empty.
	SlotEmpty(ctx context.Context, slot int) (bool, error)
	// ViewChanged is called after each new View is published, one call at a time. It must not block.
	ViewChanged(previous, current *View)
	// HoldWrites makes writes wait until resume is called, and returns once a replica has the whole log.
	HoldWrites(ctx context.Context, replica string) (resume func(), err error)
	// Deliver hands messages from another node to the subscribers here.
	Deliver([]Message)
}
