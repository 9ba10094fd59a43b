// Package event says what the events that writes raise mean to those who hear of them:
// subscribers, watchers, blocked clients and the statistics.
package event

// Kind is a set of facts about an event. An ordinary write has none of them.
type Kind uint16

const (
	// Generic events can happen to a key of any type, and are announced in the class g.
	Generic Kind = 1 << iota
	// Creation comes before the first event of a new key.
	Creation
	// KeyExpiry and PartExpiry are the passing of a deadline, which is no client's doing.
	KeyExpiry
	PartExpiry
	// Unannounced events have no keyspace notification.
	Unannounced
	// Unwatched events do not fail an EXEC.
	Unwatched
	// WakesNobody spares blocked clients another try.
	WakesNobody
	// Uncounted events are not changes for the setting save.
	Uncounted
	// OverwritesFirst and OverwritesLast say on which side of the event Redis announces that
	// it replaced a value. INCR and its kin have neither, though they replace what is stored.
	OverwritesFirst
	OverwritesLast
)

// Is reports whether the kind has any of the facts.
func (k Kind) Is(facts Kind) bool { return k&facts != 0 }

// OfAllTypes has the events that belong to no one type, by their names. Each type's Kind has its own.
var OfAllTypes = map[string]Kind{
	"new":         Creation | Uncounted,
	"expired":     KeyExpiry,
	"del":         Generic,
	"persist":     Generic,
	"rename_from": Generic,
	"move_from":   Generic,
	"move_to":     Generic,
	"expire":      Generic | OverwritesFirst,
	"restore":     Generic | OverwritesLast,
	"copy_to":     Generic | OverwritesLast,
	"rename_to":   Generic | OverwritesLast,
}
