package zset

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/storage/tree"
	"cairn/types"
	"cairn/types/bulk"
	"cairn/types/collection"
	"cairn/types/event"
	"cairn/types/rebuild"
)

// Type is the number that is stored with a sorted set.
const Type storage.Type = 4

// Kind declares sorted sets, in which positions on the earth are kept too.
var Kind = types.Kind{
	Type:     Type,
	Name:     "zset",
	Encoding: encoding,
	Class:    'z',
	Events: map[string]event.Kind{
		"zinterstore":    event.OverwritesFirst,
		"zunionstore":    event.OverwritesFirst,
		"zdiffstore":     event.OverwritesFirst,
		"zrangestore":    event.OverwritesFirst,
		"georadiusstore": event.OverwritesFirst,
		"geosearchstore": event.OverwritesFirst,
	},
	Check:   check,
	Rebuild: rebuild.Trees(fillFromRemnant, check),
	RDB:     types.RDB{ValueType: types.FixedValueType(rdb.TypeSortedSet), Write: writeRDB, Reads: slices.Collect(maps.Keys(packings)), Read: readRDB},
}

func check(key storage.Key) error {
	z := SortedSet{key}
	if err := errors.Join(z.Members().Check(true), z.index().Check(true)); err != nil {
		return err
	}
	if z.Len() == 0 || z.Len() != z.index().Len() {
		return fmt.Errorf("the sorted set has %d members, and %d in its index", z.Len(), z.index().Len())
	}
	var room indexKeyRoom
	for entry := range z.Members().Ascend(0) {
		if len(entry.Value()) != scoreBytes || math.IsNaN(ScoreOf(entry)) {
			return fmt.Errorf("member %.100q has no valid score", entry.Key)
		}
		if mark, found := z.index().Get(room.key(ScoreOf(entry), entry.Key)); !found || !bytes.Equal(mark, indexValue(ScoreOf(entry))) {
			return fmt.Errorf("member %.100q is not indexed under its score", entry.Key)
		}
	}
	return nil
}

func encoding(key storage.Key, _ []byte, settings types.Settings) string {
	if collection.HasFewShortKeys(SortedSet{key}.Members(), settings("zset-max-listpack-entries"), settings("zset-max-listpack-value")) {
		return "listpack"
	}
	return "skiplist"
}

// fillFromRemnant takes each member from whichever of the two trees still has it.
func fillFromRemnant(draft storage.Key, from *storage.Remnant, _ bool) (note string) {
	const scoreFact = 0
	scores := rebuild.NewFacts(draft.Tx(), 1)
	for member, score := range from.Entries(membersTree) {
		scores.Add(member, scoreFact, score)
	}
	for key, value := range from.Entries(indexTree) {
		score := encodeScore(indexedScore(tree.NewEntry(key, value)))
		scores.Add(key[scoreBytes:], scoreFact, score[:])
	}
	l := newLoader(new(bulk.Loader), draft)
	for member, facts := range scores.All {
		l.add(member, decodeScore(facts[scoreFact]))
	}
	if l.finish() != nil {
		draft.Delete()
	}
	return ""
}
