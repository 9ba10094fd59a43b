package replication

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Sentinel may promote any member of the in-sync set. So a primary drops a silent one only while most of
// its Sentinels vouch for it: they reach it, hold no election, and name none of its replicas as the
// primary. A failover needs most of them too. It learns all that from the hellos that they publish.

const (
	// helloPatience covers two of the hellos that each Sentinel sends every two seconds.
	helloPatience = 5 * time.Second
	// burstTime is within which the hellos come that a healed network had held back.
	burstTime = 250 * time.Millisecond
	// electionTime is how long it may take from a vote until the hellos name the promoted replica.
	electionTime = 10 * time.Second
	// forgottenAfter is the silence after which a Sentinel is taken to have been removed.
	forgottenAfter = 10 * time.Minute

	// These bound what a client can make the node remember.
	maxSentinels, maxHelloBytes = 64, 1024
)

// knownSentinel is what outlasts a restart.
type knownSentinel struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	// Epoch rises with each election. Here it is the last whose electionTime has passed.
	Epoch uint64 `json:"epoch"`
}

// sentinelHello is one message of the channel.
type sentinelHello struct {
	knownSentinel
	primary string
}

// parseSentinelHello reads: ip,port,id,epoch,the primary's name,its ip,its port,its epoch.
func parseSentinelHello(text string) (h sentinelHello, ok bool) {
	if len(text) > maxHelloBytes {
		return h, false
	}
	fields := strings.Split(text, ",")
	if len(fields) != 8 {
		return h, false
	}
	epoch, err := strconv.ParseUint(fields[3], 10, 64)
	return sentinelHello{knownSentinel{fields[2], net.JoinHostPort(fields[0], fields[1]), epoch}, net.JoinHostPort(fields[5], fields[6])}, err == nil
}

type sentinel struct {
	knownSentinel
	last sentinelHello
	// heard is when that came, and heardBefore when one came that was not of the same burst.
	heard, heardBefore time.Duration
	electionEnd        time.Duration
}

// sentinels are those that a node has heard. Its lock comes after the node's and the memory's.
type sentinels struct {
	mu  sync.Mutex
	all []*sentinel
}

func (s *sentinels) recall(known []knownSentinel) {
	for _, k := range known {
		s.all = append(s.all, &sentinel{knownSentinel: k, last: sentinelHello{knownSentinel: k}})
	}
}

func (s *sentinels) known() (known []knownSentinel) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, one := range s.all {
		known = append(known, one.knownSentinel)
	}
	return known
}

// hear takes a hello from a new id at a known address, or the reverse, for the same Sentinel.
func (s *sentinels) hear(h sentinelHello, now time.Duration, mayForget bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isSender := func(one *sentinel) bool { return one.ID == h.ID || one.Address == h.Address }
	i := slices.IndexFunc(s.all, isSender)
	if i < 0 && len(s.all) == maxSentinels {
		return
	} else if i < 0 {
		i, s.all = len(s.all), append(s.all, &sentinel{})
	}
	sender := s.all[i]
	if h.Epoch != sender.last.Epoch {
		sender.electionEnd = now + electionTime
	} else if now >= sender.electionEnd {
		sender.Epoch = h.Epoch
	}
	if now-sender.heard >= burstTime {
		sender.heardBefore = sender.heard
	}
	sender.ID, sender.Address, sender.last, sender.heard = h.ID, h.Address, h, now
	s.all = slices.DeleteFunc(s.all, func(one *sentinel) bool {
		return one != sender && (isSender(one) || mayForget && now-one.heard > forgottenAfter)
	})
}

// vouch reports whether most Sentinels have spoken for the primary since one time, and again since a later one.
func (s *sentinels) vouch(since, again, now time.Duration, isReplica func(address string) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := 0
	for _, one := range s.all {
		if now < one.electionEnd {
			return false
		}
		if one.heardBefore > since && one.heard > again && now-one.heard < helloPatience && !isReplica(one.last.primary) {
			count++
		}
	}
	return count > len(s.all)/2
}

// NoteSentinel records for good that a Sentinel watches the node.
func (n *Node) NoteSentinel() {
	if n != nil && !n.memory.watched.Load() && !n.inCluster() {
		n.memory.update(n.log, func(m *remembered) { m.Watched = true })
		n.review()
	}
}

// HearSentinel takes what a client publishes on Sentinel's channel, and reports whether that is a hello.
func (n *Node) HearSentinel(message []byte) bool {
	h, ok := parseSentinelHello(string(message[:min(len(message), maxHelloBytes+1)]))
	if !ok || n == nil || n.inCluster() {
		return false
	}
	before := n.sentinels.known()
	n.sentinels.hear(h, n.now(), !n.refusing.Load()) // While it refuses writes, the silent ones may be those that matter.
	if !slices.Equal(before, n.sentinels.known()) {
		n.memory.update(n.log, func(m *remembered) { m.Sentinels = n.sentinels.known() })
	}
	return true
}

// sentinelsLetGo reports whether the primary may drop a member that is silent. It needs n.mu.
func (n *Node) sentinelsLetGo(t *term, m *member, settings *Settings, now time.Duration) bool {
	silentSince := now - m.silence(now)
	return n.sentinels.vouch(silentSince+settings.AckTimeout/4, silentSince+settings.AckTimeout, now, func(address string) bool {
		for _, other := range t.members {
			if strings.EqualFold(other.address, address) {
				return true
			}
		}
		return false
	})
}

// rememberAddresses saves those of the connected replicas, and keeps those of the in-sync set.
func (n *Node) rememberAddresses() {
	if n.inCluster() {
		return
	}
	connected := map[string]string{}
	n.mu.Lock()
	for id, f := range n.feeds {
		connected[id] = f.address()
	}
	n.mu.Unlock()
	n.memory.update(n.log, func(m *remembered) {
		maps.DeleteFunc(m.Addresses, func(id, _ string) bool { return !slices.Contains(m.InSync, id) })
		if m.Addresses == nil {
			m.Addresses = map[string]string{}
		}
		maps.Copy(m.Addresses, connected)
	})
}
