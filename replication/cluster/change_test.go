package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func nodeID(i int) string { return fmt.Sprintf("%040x", i) }

// testMap makes changes that must succeed.
type testMap struct {
	*Map
	t testing.TB
}

func (m *testMap) try(c change) (err error) {
	c.Nonce = rand.Uint64()
	m.Map, err = m.after(c)
	return err
}

func (m *testMap) must(c change) {
	m.t.Helper()
	if err := m.try(c); err != nil {
		m.t.Fatalf("%s: %v", c.Kind, err)
	}
}

func (m *testMap) shard(node int) *Shard { return m.ShardOf(m.Members[nodeID(node)]) }

func (m *testMap) fenced(primary int, c change) change {
	return newView(m.Map, nodeID(primary), false, true).fenced(c)
}

// newTestMap has the primaries first. Each has a hundred slots, and its replicas are in sync.
func newTestMap(t testing.TB, primaries, nodes int) *testMap {
	profile := Profile{MayMove: true, MigrationBarrier: 1}
	m := &testMap{loneMap(nodeID(0), profile, 0), t}
	for i := range nodes {
		if i > 0 {
			m.must(change{Kind: join, Node: nodeID(i), Joiner: loneMap(nodeID(i), profile, 0)})
		}
		if i < primaries {
			m.must(change{Kind: addSlots, Node: nodeID(i), Slots: SlotSet{{100 * i, 100*i + 99}}})
		} else {
			m.must(change{Kind: replicate, Node: nodeID(i), Other: nodeID(i % primaries)})
			m.must(m.fenced(i%primaries, change{Kind: addInSync, Other: nodeID(i)}))
		}
	}
	return m
}

func TestAChangeThatWasOvertakenIsVoid(t *testing.T) {
	add, give := change{Kind: addInSync, Other: nodeID(2)}, change{Kind: giveSlots, Other: nodeID(1), Slots: oneSlot(5)}
	for name, test := range map[string]struct {
		late, first change
	}{
		"adding, by a removal":         {add, change{Kind: removeInSync, Other: nodeID(2)}},
		"adding, by a loss of data":    {add, change{Kind: restart, Node: nodeID(2), LostData: true}},
		"adding, by a restart":         {add, change{Kind: restart, Node: nodeID(0)}},
		"removing, by a promotion":     {change{Kind: removeInSync, Other: nodeID(2)}, change{Kind: promote, Node: nodeID(2)}},
		"giving a slot, by STABLE":     {give, change{Kind: markStable, Node: nodeID(0), Slots: oneSlot(5)}},
		"giving a slot, by a failover": {give, change{Kind: failOver, Node: nodeID(2)}},
	} {
		m := newTestMap(t, 2, 4)
		m.must(change{Kind: markMigrating, Node: nodeID(0), Other: nodeID(1), Slots: oneSlot(5)})
		late, first := m.fenced(0, test.late), m.fenced(0, test.first)
		if _, err := m.after(late); err != nil {
			t.Errorf("%s: by itself it gives %v", name, err)
		}
		if test.first.Node != "" {
			first.Node = test.first.Node
		}
		m.must(first)
		if err := m.try(late); !errors.Is(err, errOutdated) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyAReplicaInSyncIsPromoted(t *testing.T) {
	m := newTestMap(t, 1, 3)
	m.must(m.fenced(0, change{Kind: removeInSync, Other: nodeID(1)}))
	for _, how := range []kind{promote, failOver} {
		if err := m.try(change{Kind: how, Node: nodeID(1), Epoch: m.shard(0).Epoch}); !errors.Is(err, errNotInSync) {
			t.Errorf("%s gives %v", how, err)
		}
	}
	m.must(change{Kind: takeOver, Node: nodeID(1), Epoch: m.shard(0).Epoch})
	if shard := m.shard(0); shard.Primary != nodeID(1) || len(shard.InSync) > 0 {
		t.Errorf("after a takeover the shard is %+v", shard)
	}
}

func TestAPrimaryThatLostItsDataServesOnlyIfItsReplicasDidToo(t *testing.T) {
	m := newTestMap(t, 1, 3)
	for node := range 3 {
		m.must(change{Kind: restart, Node: nodeID(node), LostData: true})
		if served := m.IsServed(m.shard(0)); served != (node == 2) {
			t.Errorf("after %d losses the shard is served: %v", node+1, served)
		}
	}
}

func TestAReplicaThatLostItsCopyCannotClaimItLate(t *testing.T) {
	m := newTestMap(t, 1, 2)
	late := m.fenced(1, change{Kind: copied})
	m.must(change{Kind: restart, Node: nodeID(1), LostData: true})
	if err := m.try(late); !errors.Is(err, errOutdated) {
		t.Errorf("got %v", err)
	}
}

func TestAChangeThatIsSentTwiceIsMadeOnce(t *testing.T) {
	m, c := newTestMap(t, 1, 1), change{Kind: addSlots, Nonce: 7, Node: nodeID(0), Slots: oneSlot(500)}
	once, _ := m.after(c)
	if twice, err := once.after(c); err != nil || twice != once {
		t.Errorf("the second time gives %v", err)
	}
}

func TestTheLeaderPromotesTheMostAdvancedReplicaThatMay(t *testing.T) {
	m, signs := newTestMap(t, 1, 6), map[string]sign{}
	for i := range 6 {
		signs[nodeID(i)] = sign{reported: true, position: uint64(i)}
	}
	if c, found := new(planner).next(m.Map, signs, time.Second, time.Now()); found {
		t.Fatalf("a healthy cluster gets %+v", c)
	}
	m.must(m.fenced(0, change{Kind: removeInSync, Other: nodeID(5)}))
	m.must(change{Kind: describe, Node: nodeID(4), Profile: &Profile{NoFailover: true}})
	signs[nodeID(0)], signs[nodeID(3)] = sign{silence: 2 * time.Second}, sign{reported: true, silence: 900 * time.Millisecond, position: 3}
	if c, _ := new(planner).next(m.Map, signs, time.Second, time.Now()); c.Kind != failOver || c.Node != nodeID(2) {
		t.Errorf("got %+v", c)
	}
}

func TestVotersAreOddSpreadAndSteady(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 100 {
		nodes := 1 + rng.IntN(14)
		primaries := 1 + rng.IntN(nodes)
		m := newTestMap(t, primaries, nodes)
		leader := m.Members[nodeID(rng.IntN(nodes))].Seat
		voters, shards := chooseVoters(m.Map, []string{leader}, leader), map[string]bool{}
		for _, seat := range voters {
			shards[m.Members[holderOf(seat)].Shard] = true
		}
		if len(voters)%2 == 0 || len(voters) < min(nodes, maxVoters)-1 || len(shards) != min(primaries, len(voters)) || !slices.Contains(voters, leader) {
			t.Fatalf("%d nodes in %d shards get %d voters in %d", nodes, primaries, len(voters), len(shards))
		}
		if again := chooseVoters(m.Map, voters, leader); !slices.Equal(slices.Sorted(slices.Values(again)), slices.Sorted(slices.Values(voters))) {
			t.Fatalf("the voters %v are replaced by %v", voters, again)
		}
	}
}

func TestSlotSetsAgreeWithTheirMembers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	random := func() SlotSet {
		in, flips := false, 1+rng.IntN(3000)
		return SlotsWhere(func(int) bool { in = in != (rng.IntN(flips) == 0); return in })
	}
	for range 30 {
		a, b := random(), random()
		both, either, only := a.within(b), a.union(b), a.minus(b)
		if !slices.Equal(both, SlotsWhere(func(slot int) bool { return a.has(slot) && b.has(slot) })) || !either.isValid() ||
			either.Count() != a.Count()+b.Count()-both.Count() || only.Count() != len(slices.Collect(a.All()))-both.Count() {
			t.Fatalf("%v and %v", a, b)
		}
	}
}

// Random changes must never reach the last line of defence, which is validate, and never alter a published map.
func TestRandomChangesKeepTheMapSound(t *testing.T) {
	rng, kinds := rand.New(rand.NewPCG(1, 0)), slices.Sorted(maps.Keys(rules))
	for range 30 {
		m := newTestMap(t, 3, 7)
		for range 100 {
			members := m.SortedMembers()
			node, first := members[rng.IntN(len(members))], 100*rng.IntN(4)
			c := newView(m.Map, node.ID, false, true).fenced(change{
				Kind: kinds[rng.IntN(len(kinds))], Other: members[rng.IntN(len(members))].ID, Slots: SlotSet{{first, first + 99*rng.IntN(2)}},
				LostData: rng.IntN(2) == 0, Joiner: loneMap(node.ID, Profile{}, 0),
			})
			published := m.Map
			before, _ := json.Marshal(published)
			if err := m.try(c); err != nil && strings.Contains(err.Error(), "not possible") && len(members) > 1 {
				t.Fatalf("%+v on %s: %v", c, before, err)
			}
			if after, _ := json.Marshal(published); string(after) != string(before) {
				t.Fatalf("%s has altered the map before it", c.Kind)
			}
		}
	}
}

func FuzzMapAndChange(f *testing.F) {
	m := newTestMap(f, 2, 3)
	m.must(change{Kind: markMigrating, Node: nodeID(0), Other: nodeID(1), Slots: oneSlot(5)})
	mapText, _ := json.Marshal(m.Map)
	for how := range rules {
		text, _ := json.Marshal(m.fenced(0, change{Kind: how, Other: nodeID(1), Slots: oneSlot(5), Joiner: loneMap(nodeID(0), Profile{}, 0)}))
		f.Add(mapText, text)
	}
	f.Fuzz(func(t *testing.T, mapText, changeText []byte) {
		var m *Map
		var c change
		if json.Unmarshal(mapText, &m) != nil || m == nil || json.Unmarshal(changeText, &c) != nil {
			return
		}
		next, _ := m.after(c)
		for id, member := range next.Members {
			newView(next, id, false, true)
			chooseVoters(next, nil, member.Seat)
		}
		new(planner).next(next, nil, -1, time.Now())
		if text, err := json.Marshal(next); err != nil || json.Unmarshal(text, new(Map)) != nil {
			t.Fatalf("the map does not read back: %s", text)
		}
	})
}
