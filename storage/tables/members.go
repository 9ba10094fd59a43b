package tables

import (
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/lookup"
)

// HasLosses reports whether some records may be in doubt.
func (t *Tables) HasLosses() bool { return len(t.losses.Load()) > 0 }

// ScanMembers gives the records of one loose leaf, as layers. It leaves out those that are in doubt.
// Only tables without losses can be read backward.
func (t *Tables) ScanMembers(budget lookup.Budget, into lookup.Layers) error {
	keys, _ := into.Keys()
	if len(t.losses.Load().Within(keys)) == 0 {
		return t.explain(t.points.Scan(budget, into))
	}
	w, err := t.Iterate(keys)
	if err != nil {
		return err
	}
	return w.asLayer(into)
}

// ScanMembers is Tables.ScanMembers at the walk's moment.
func (w *Walk) ScanMembers(into lookup.Layers) error {
	keys, _ := into.Keys()
	narrow, err := w.Narrow(keys)
	if err != nil {
		return err
	}
	return narrow.asLayer(into)
}

func (w *Walk) asLayer(into lookup.Layers) error {
	defer into.EndLayer()
	_, err := w.VisitUnder(nil, func(key, value []byte) bool { return into.AddRecord(key, value, true) })
	return err
}

// ExplainMissing returns the error for a loose leaf that has other members than it should.
func (t *Tables) ExplainMissing(keys format.Span) error {
	for _, l := range t.losses.Load() {
		if l.Overlaps(keys) {
			return t.refusal(l, nil)
		}
	}
	shelf, _ := format.SplitMemberKey(keys.Start)
	return fault.Corruptf("the members on shelf %d of collection %d do not match the branch above them", shelf.Number, shelf.ID)
}
