package set

import (
	"fmt"
	"maps"
	"slices"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/storage/tree"
	"cairn/types"
	"cairn/types/bulk"
	"cairn/types/collection"
	"cairn/types/event"
	"cairn/types/number"
	"cairn/types/rebuild"
)

// Type is the number that is stored with a set.
const Type storage.Type = 3

// Kind declares sets.
var Kind = types.Kind{
	Type:     Type,
	Name:     "set",
	Encoding: encoding,
	Class:    's',
	Events: map[string]event.Kind{
		"sinterstore": event.OverwritesFirst,
		"sunionstore": event.OverwritesFirst,
		"sdiffstore":  event.OverwritesFirst,
	},
	Check:   check,
	Rebuild: rebuild.Trees(fillFromRemnant, check),
	RDB:     types.RDB{ValueType: types.FixedValueType(rdb.TypeSet), Write: writeRDB, Reads: slices.Collect(maps.Keys(packings)), Read: readRDB},
}

func check(key storage.Key) error {
	if err := collection.CheckTable(key); err != nil {
		return err
	}
	for entry := range key.Table(0).Ascend(0) {
		if len(entry.Value()) > 0 {
			return fmt.Errorf("the member %.60q has a value", entry.Key)
		}
	}
	return nil
}

func encoding(key storage.Key, _ []byte, settings types.Settings) string {
	members := Set{key}.Table()
	switch {
	case collection.IsSmall(members, settings("set-max-intset-entries"), func(e tree.Entry) bool { return number.SpellsInteger(e.Key) }):
		return "intset"
	case collection.HasFewShortKeys(members, settings("set-max-listpack-entries"), settings("set-max-listpack-value")):
		return "listpack"
	}
	return "hashtable"
}

func fillFromRemnant(draft storage.Key, from *storage.Remnant, _ bool) (note string) {
	members := rebuild.NewFacts(draft.Tx(), 1) // It drops a member that two leaves have.
	for member := range from.Entries(0) {
		members.Add(member, 0, nil)
	}
	var loader bulk.Loader
	loader.Begin(draft)
	for member := range members.All {
		loader.Add(0, member, nil)
	}
	if loader.Finish(Type, Set{draft}.Table()) != nil {
		draft.Delete()
	}
	return ""
}
