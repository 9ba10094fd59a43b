package list

import (
	"errors"
	"maps"
	"slices"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
	"cairn/types/event"
	"cairn/types/rebuild"
)

// Type is the number that is stored with a list.
const Type storage.Type = 2

// Kind declares lists.
var Kind = types.Kind{
	Type:     Type,
	Name:     "list",
	Encoding: encoding,
	Class:    'l',
	Events:   map[string]event.Kind{"sortstore": event.OverwritesFirst},
	Check:    check,
	Rebuild:  rebuild.Trees(fillFromRemnant, check),
	RDB:      types.RDB{ValueType: types.FixedValueType(rdb.TypeList), Write: writeRDB, Reads: slices.Collect(maps.Keys(packings)), Read: readRDB},
}

func check(key storage.Key) error {
	if err := key.Tree(0).Check(false); err != nil {
		return err
	}
	if key.Tree(0).Len() == 0 {
		return errors.New("the list is empty")
	}
	return nil
}

func fillFromRemnant(draft storage.Key, from *storage.Remnant, adopted bool) (note string) {
	draft.Create(Type)
	rebuild.CopyTree(draft, from, 0)
	if adopted {
		return "; some may be out of order"
	}
	return ""
}
