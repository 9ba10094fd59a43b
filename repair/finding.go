package repair

import (
	"fmt"

	"cairn/storage"
)

// Kind is the way in which the new store may differ from what the damaged one held.
type Kind int

const (
	// Notice is about no key in particular.
	Notice Kind = iota
	// Lost is a key that is left out, though it may have existed.
	Lost
	// Partial is a key that lacks elements or bytes.
	Partial
	// Stale is a key that may have been changed or deleted since the state that is saved.
	Stale
	// Range is names among which keys may be missing that nothing names.
	Range
	findingKinds
)

// Finding is one line of a repair's report. Its bytes are valid only during the call that receives it.
type Finding struct {
	Kind Kind
	DB   int
	Key  []byte
	Text string
	// Range is set for that kind. Its ends belong to it.
	Range   storage.Lost
	inSlots bool
}

// String quotes names, so that any name takes one line.
func (f Finding) String() string {
	switch f.Kind {
	case Notice:
		return "note: " + f.Text
	case Range:
		from, until := fmt.Sprintf("%q", f.Range.Name), "the end"
		if f.Range.Until != nil {
			until = fmt.Sprintf("%q", f.Range.Until)
		}
		if f.inSlots {
			from, until = fmt.Sprintf("%s in slot %d", from, f.Range.Slot), fmt.Sprintf("%s in slot %d", until, f.Range.UntilSlot)
		}
		return fmt.Sprintf("range: db %d from %s to %s: keys may be missing", f.DB, from, until)
	}
	line := fmt.Sprintf("%s: db %d key %q", [...]string{Lost: "lost", Partial: "partial", Stale: "stale"}[f.Kind], f.DB, f.Key)
	if f.Text != "" {
		line += ": " + f.Text
	}
	return line
}
