package cluster

import (
	"fmt"
	"slices"
)

// Refusal is a final no, worded as an error reply without its code.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

func errUnknownNode(id string) error { return refusef("Unknown node %s", id) }

const (
	errOutdated Refusal = "The shard changed meanwhile, please try again"
)

// change is one entry of Raft's log. Its kind says which of the other fields count.
type change struct {
	Kind  kind
	Nonce uint64
	// Node is the member that the change is about, and Other a second one.
	Node  string
	Other string `json:",omitempty"`
	// Epoch and Revision are those of the shard, as the proposer saw it.
	Epoch, Revision uint64   `json:",omitempty"`
	Slots           SlotSet  `json:",omitempty"`
	Profile         *Profile `json:",omitempty"`
	Joiner          *Map     `json:",omitempty"`
	ConfigEpoch     uint64   `json:",omitempty"`
	HasKeys         bool     `json:",omitempty"`
	LostData        bool     `json:",omitempty"`
}

// kind is stored in the log, so its values must not change.
type kind string

const (
	join           kind = "join"
	forget         kind = "forget"
	restart        kind = "restart"
	describe       kind = "describe"
	fail           kind = "fail"
	revive         kind = "revive"
	replicate      kind = "replicate"
	copied         kind = "copied"
	addInSync      kind = "add-in-sync"
	removeInSync   kind = "remove-in-sync"
	promote        kind = "promote"
	failOver       kind = "fail-over"
	takeOver       kind = "take-over"
	setConfigEpoch kind = "set-config-epoch"
	bumpEpoch      kind = "bump-epoch"
	addSlots       kind = "add-slots"
	dropSlots      kind = "drop-slots"
	vacateSlots    kind = "vacate-slots"
	markMigrating  kind = "migrating"
	markImporting  kind = "importing"
	markStable     kind = "stable"
	giveSlots      kind = "give-slots"
)

// edit is a change under way, on a copy of the map.
type edit struct {
	*Map
	change
	node, other *Member
	shard       *Shard // Node's.
}

// rule is what a kind needs, and does.
type rule struct {
	// fenced changes are made only by the shard's primary, and only if the shard is as it saw it.
	fenced, needsOther bool
	apply              func(*edit) error
}

var rules = map[kind]rule{
	join:           {apply: (*edit).join},
	forget:         {apply: (*edit).forget},
	restart:        {apply: (*edit).restart},
	describe:       {apply: (*edit).describe},
	fail:           {apply: func(e *edit) error { e.node.Failed = true; return nil }},
	revive:         {apply: func(e *edit) error { e.node.Failed = false; return nil }},
	replicate:      {needsOther: true, apply: (*edit).replicate},
	copied:         {apply: (*edit).copied},
	addInSync:      {fenced: true, needsOther: true, apply: (*edit).addInSync},
	removeInSync:   {fenced: true, apply: func(e *edit) error { e.shard.removeInSync(e.Other); return nil }},
	promote:        {apply: (*edit).promote},
	failOver:       {apply: (*edit).failOver},
	takeOver:       {apply: (*edit).takeOver},
	setConfigEpoch: {apply: (*edit).setConfigEpoch},
	bumpEpoch:      {apply: func(e *edit) error { e.bumpConfigEpoch(e.shard); return nil }},
	addSlots:       {apply: (*edit).addSlots},
	dropSlots:      {apply: (*edit).dropSlots},
	vacateSlots:    {fenced: true, apply: (*edit).vacateSlots},
	markMigrating:  {needsOther: true, apply: (*edit).markMigrating},
	markImporting:  {needsOther: true, apply: (*edit).markImporting},
	markStable:     {apply: (*edit).markStable},
	giveSlots:      {fenced: true, needsOther: true, apply: (*edit).giveSlots},
}

// remembered is the length of Map.Recent and Map.Forgotten.
const remembered = 64

func remember[T any](list []T, item T) []T {
	return slices.Concat(list[max(0, len(list)-remembered+1):], []T{item})
}

// after returns the map that a change leads to. It depends on nothing else, so all voters agree.
func (m *Map) after(c change) (*Map, error) {
	if slices.Contains(m.Recent, c.Nonce) {
		return m, nil
	}
	e := &edit{Map: m.clone(), change: c}
	if e.node, e.other = e.Members[c.Node], e.Members[c.Other]; e.node != nil {
		e.shard = e.ShardOf(e.node)
	}
	rule, known := rules[c.Kind]
	switch {
	case !known || !c.Slots.isValid():
		return m, refusef("The cluster's leader does not understand the change %.40q", c.Kind)
	case c.Kind == forget && e.node == nil && slices.Contains(m.Forgotten, c.Node):
		return m, nil
	case c.Kind != join && e.node == nil:
		return m, errUnknownNode(c.Node)
	case rule.needsOther && e.other == nil:
		return m, errUnknownNode(c.Other)
	case rule.fenced && (e.shard.Primary != c.Node || e.shard.Epoch != c.Epoch || e.shard.Revision != c.Revision):
		return m, errOutdated
	}
	if rule.fenced {
		e.shard.Revision++
	}
	e.Version++
	if err := rule.apply(e); err != nil {
		return m, err
	}
	e.readmitPrimaries()
	if err := e.validate(); err != nil {
		return m, refusef("The change is not possible: %v", err)
	}
	e.Recent = remember(e.Recent, c.Nonce)
	return e.Map, nil
}

// bumpConfigEpoch makes the shard's the only highest.
func (m *Map) bumpConfigEpoch(shard *Shard) {
	if shard.ConfigEpoch == 0 || shard.ConfigEpoch != m.CurrentEpoch {
		m.CurrentEpoch++
		shard.ConfigEpoch = m.CurrentEpoch
	}
}

func (e *edit) setConfigEpoch() error {
	switch {
	case len(e.Members) > 1:
		return Refusal("The user can assign a config epoch only when the node does not know any other node.")
	case e.shard.ConfigEpoch != 0:
		return Refusal("Node config epoch is already non-zero")
	}
	e.shard.ConfigEpoch, e.CurrentEpoch = e.ConfigEpoch, max(e.CurrentEpoch, e.ConfigEpoch)
	return nil
}
