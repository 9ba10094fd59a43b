package hash

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"cairn/storage"
	"cairn/storage/tree"
	"cairn/types"
	"cairn/types/bulk"
	"cairn/types/collection"
	"cairn/types/event"
	"cairn/types/rebuild"
)

// Type is the number that is stored with a hash.
const Type storage.Type = 5

// Kind declares hashes.
var Kind = types.Kind{
	Type:       Type,
	Name:       "hash",
	Encoding:   encoding,
	Class:      'h',
	Events:     map[string]event.Kind{eventFieldsExpired: event.PartExpiry},
	Sweep:      sweep,
	HasExpired: func(key storage.Key) bool { return Hash{key}.Len() == 0 },
	Check:      check,
	Rebuild:    rebuild.Trees(fillFromRemnant, check),
	RDB:        types.RDB{ValueType: valueTypeOf, ValkeyType: valkeyTypeOf, Write: writeRDB, Reads: slices.Collect(maps.Keys(packings)), Read: readRDB},
}

func check(key storage.Key) error {
	h := Hash{key}
	if err := errors.Join(collection.CheckTable(key), h.deadlines().Check(true), h.schedule().Check(true)); err != nil {
		return err
	}
	if h.deadlines().Len() != h.schedule().Len() {
		return fmt.Errorf("the hash has %d deadlines, and %d in its schedule", h.deadlines().Len(), h.schedule().Len())
	}
	var room scheduleKeyRoom
	for entry := range h.deadlines().Ascend(0) {
		switch {
		case len(entry.Value()) != deadlineBytes || decodeDeadline(entry.Value()) <= 0:
			return fmt.Errorf("field %.100q has no valid deadline", entry.Key)
		case !h.table().Has(entry.Key):
			return fmt.Errorf("field %.100q has a deadline but no value", entry.Key)
		case !h.schedule().Has(appendScheduleKey(room[:0], decodeDeadline(entry.Value()), entry.Key)):
			return fmt.Errorf("field %.100q is not scheduled under its deadline", entry.Key)
		}
	}
	return nil
}

func encoding(key storage.Key, _ []byte, settings types.Settings) string {
	h, longest := Hash{key}, settings("hash-max-listpack-value")
	isShort := func(e tree.Entry) bool { return int64(max(len(e.Key), len(e.Value()))) <= longest }
	switch {
	case !collection.IsSmall(h.table(), settings("hash-max-listpack-entries"), isShort):
		return "hashtable"
	case h.HasDeadlines():
		return "listpackex"
	}
	return "listpack"
}

// fillFromRemnant takes each deadline from whichever of its two trees still has it.
func fillFromRemnant(draft storage.Key, from *storage.Remnant, _ bool) (note string) {
	const valueFact, deadlineFact = 0, 1
	fields := rebuild.NewFacts(draft.Tx(), 2)
	for field, value := range from.Entries(fieldsTree) {
		fields.Add(field, valueFact, value)
	}
	for field, deadline := range from.Entries(deadlinesTree) {
		fields.Add(field, deadlineFact, deadline)
	}
	for key := range from.Entries(scheduleTree) {
		fields.Add(key[deadlineBytes:], deadlineFact, key[:deadlineBytes])
	}
	l, deadlines := newLoader(new(bulk.Loader), draft), 0
	for field, facts := range fields.All {
		var deadline int64
		if facts[deadlineFact] != nil {
			deadline = decodeDeadline(facts[deadlineFact])
			deadlines++
		}
		if facts[valueFact] != nil {
			l.add(field, facts[valueFact], deadline)
		}
	}
	if l.finish() != nil {
		draft.Delete()
	}
	if deadlines < from.Len(deadlinesTree) {
		return "; some fields have lost their deadlines"
	}
	return ""
}
