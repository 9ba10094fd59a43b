package cluster

import (
	"cmp"
	"net"
	"slices"
	"time"
)

// peer returns where a member is called. Its own latest word counts for more than
// the map, which cannot change before the voters have found each other.
func (n *Node) peer(id string) peer {
	n.mu.Lock()
	defer n.mu.Unlock()
	to := peer{ID: id, Cluster: n.current.Cluster, Bus: n.hints[id]}
	member := n.current.Members[id]
	if member == nil { // A voter's log may know of more.
		m, _ := n.group.Load().machine.get()
		member = m.Members[id]
	}
	if member != nil && to.Bus == "" {
		to.Bus = member.bus()
	}
	return to
}

func (n *Node) noteAddress(id, bus string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	// A caller that is not in the map may have joined while this node was away.
	if _, _, err := net.SplitHostPort(bus); err == nil && (n.current.Members[id] != nil || len(n.hints) < 2*maxMembers) {
		n.hints[id] = bus
	}
}

// learnIP takes another node's word for this one's IP. The first of each run
// counts, so that a node with several does not waver; but loopback gives way to any other.
func (n *Node) learnIP(text string) {
	ip, bound := net.ParseIP(text), n.options.BoundIPs
	if ip == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	known := net.ParseIP(n.seenIP)
	if known != nil && (ip.IsLoopback() || !known.IsLoopback()) {
		return
	}
	if known = net.ParseIP(n.current.Members[n.id].IP); ip.IsLoopback() && known != nil && !known.IsLoopback() && bound == nil {
		return
	}
	if bound != nil && !slices.ContainsFunc(bound, ip.Equal) {
		ip = bound[0]
	}
	n.seenIP = ip.String()
}

// profile is what this node wants the map to say about it.
func (n *Node) profile() Profile {
	n.mu.Lock()
	defer n.mu.Unlock()
	profile := n.settings.Load().Profile
	profile.IP = cmp.Or(profile.IP, n.seenIP, n.current.Members[n.id].IP)
	return profile
}

// Link is a node that this one has called lately, or been called by.
type Link struct {
	Node     string
	Outgoing bool
	Since    time.Time
	Queued   int // Bytes of published messages that wait to be sent.
}

type linkKey struct {
	node     string
	outgoing bool
}

type linkTimes struct{ first, last time.Time }

func (n *Node) noteLink(id string, outgoing bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.current.Members[id] == nil {
		return
	}
	now, times := time.Now(), n.links[linkKey{id, outgoing}]
	if now.Sub(times.last) > n.timing().node {
		times.first = now
	}
	n.links[linkKey{id, outgoing}] = linkTimes{times.first, now}
}

// Status is what the node knows beside the map.
type Status struct {
	Leader string // "" while none is known.
	Voters []string
	// Answered is when the leader last answered.
	Answered time.Time
	// Positions are how far each node's log reached, when it last told the leader.
	Positions       map[string]uint64
	Links           []Link
	Sent, Received  int64 // Calls on the bus.
	DroppedMessages int64
}

// Status may be called at any time.
func (n *Node) Status() Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := Status{Leader: n.leader, Voters: n.voters, Answered: n.answered, Positions: n.positions, Sent: n.bus.sent.Load(), Received: n.bus.received.Load()}
	if s.DroppedMessages = n.mail.dropped.Load(); n.cutOff {
		s.Leader = ""
	}
	for _, member := range n.current.SortedMembers() {
		for _, outgoing := range []bool{true, false} {
			if times := n.links[linkKey{member.ID, outgoing}]; time.Since(times.last) < n.timing().node {
				link := Link{Node: member.ID, Outgoing: outgoing, Since: times.first}
				if outgoing {
					link.Queued = n.mail.queued(member.ID)
				}
				s.Links = append(s.Links, link)
			}
		}
	}
	return s
}
