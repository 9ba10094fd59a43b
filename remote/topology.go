package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"cairn/codec"
)

// Topology is where the keys are, as one server saw it at one moment.
type Topology struct {
	IsCluster bool
	// Shards are in the order of their first slots. A lone server is one shard with every slot.
	// Primaries without a slot come last. They may hold keys of a slot that is on its way to them.
	Shards []Shard
}

// Shard is a primary and its slots.
type Shard struct {
	// ID is the primary's id in its cluster, or "" for a lone server.
	ID      string
	Primary Server
	// Replicas are known only in a cluster, and only for a shard with slots.
	Replicas []Server
	Slots    []SlotRange
}

// SlotRange includes both ends.
type SlotRange struct{ First, Last int }

// Owners gives, for each slot, its shard's index in Shards, or -1 if nobody serves it.
func (t Topology) Owners() []int {
	owners := slices.Repeat([]int{-1}, codec.Slots)
	for i, shard := range t.Shards {
		for _, slots := range shard.Slots {
			for slot := slots.First; slot <= slots.Last; slot++ {
				owners[slot] = i
			}
		}
	}
	return owners
}

// Discover asks a server for its topology. In a cluster any node will do, and the user needs CLUSTER SLOTS and
// CLUSTER NODES. Outside one the server itself is the shard's Primary, even if it is a replica. Errors name the server.
func Discover(ctx context.Context, server Server) (Topology, error) {
	client := server.Client()
	hangUp := func() { _ = client.Close() } // Nothing is left to send.
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	topology, err := discover(ctx, server, client)
	if err != nil {
		return Topology{}, fmt.Errorf("%s: %w", server, err)
	}
	return topology, nil
}

func discover(ctx context.Context, server Server, client *redis.Client) (Topology, error) {
	lone := Topology{Shards: []Shard{{Primary: server, Slots: []SlotRange{{0, codec.Slots - 1}}}}}
	// Every user may send HELLO, but old servers and some proxies lack it.
	hello := redis.NewMapStringInterfaceCmd(ctx, "HELLO", "2")
	err := client.Process(ctx, hello)
	if err != nil && !IsRefusal(err) {
		return Topology{}, err
	}
	switch hello.Val()["mode"] {
	case "standalone":
		return lone, nil
	case "sentinel":
		return Topology{}, errors.New("this is a sentinel: give the address of the primary that it watches")
	}
	ranges, err := client.ClusterSlots(ctx).Result() //nolint:staticcheck // Redis 6.2 has no CLUSTER SHARDS.
	if redis.HasErrorPrefix(err, "This instance has cluster support disabled") || redis.HasErrorPrefix(err, "unknown command") {
		return lone, nil
	} else if err != nil {
		return Topology{}, fmt.Errorf("CLUSTER SLOTS: %w", err)
	}
	nodes, err := client.ClusterNodes(ctx).Result()
	if err != nil {
		return Topology{}, fmt.Errorf("CLUSTER NODES: %w", err)
	}
	cluster := Topology{IsCluster: true}
	if err := cluster.addOwners(server, ranges); err != nil {
		return Topology{}, err
	}
	cluster.addPrimariesWithoutSlots(server, nodes)
	return cluster, nil
}

func (t *Topology) indexOf(id string) int {
	return slices.IndexFunc(t.Shards, func(shard Shard) bool { return shard.ID == id })
}

// addOwners takes the reply to CLUSTER SLOTS, which has the addresses that clients are meant to use.
func (t *Topology) addOwners(asked Server, ranges []redis.ClusterSlot) error {
	slices.SortFunc(ranges, func(a, b redis.ClusterSlot) int { return a.Start - b.Start })
	for _, slots := range ranges {
		if len(slots.Nodes) == 0 || slots.Start < 0 || slots.End >= codec.Slots {
			return fmt.Errorf("CLUSTER SLOTS: the entry for slots %d to %d is malformed", slots.Start, slots.End)
		}
		primary := slots.Nodes[0]
		i := t.indexOf(primary.ID)
		if i < 0 {
			shard := Shard{ID: primary.ID, Primary: asked.At(primary.Addr)}
			for _, replica := range slots.Nodes[1:] {
				shard.Replicas = append(shard.Replicas, asked.At(replica.Addr))
			}
			i, t.Shards = len(t.Shards), append(t.Shards, shard)
		}
		t.Shards[i].Slots = append(t.Shards[i].Slots, SlotRange{slots.Start, slots.End})
	}
	return nil
}

// addPrimariesWithoutSlots takes the reply to CLUSTER NODES, whose lines begin "id host:port@bus flags".
// It leaves out nodes that have failed, such as a primary that was replaced.
func (t *Topology) addPrimariesWithoutSlots(asked Server, nodes string) {
	for line := range strings.Lines(nodes) {
		fields := strings.Fields(line)
		if len(fields) < 3 || t.indexOf(fields[0]) >= 0 {
			continue
		}
		if flags := strings.TrimPrefix(fields[2], "myself,"); flags == "master" || flags == "master,nofailover" {
			address, _, _ := strings.Cut(fields[1], "@")
			t.Shards = append(t.Shards, Shard{ID: fields[0], Primary: asked.At(address)})
		}
	}
}

// IsRefusal tells an error that a server gave from one in reaching it.
func IsRefusal(err error) bool {
	_, is := errors.AsType[redis.Error](err)
	return is
}
