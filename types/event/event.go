// Package event says what the events that writes raise mean to those who hear of them:
// subscribers, watchers, blocked clients and the statistics.
package event

import "cairn/storage"

const (
	// StreamBookkeeping is the event of writes to a stream for which Redis has no notification, such as XACK.
	StreamBookkeeping = "xbookkeeping"
	// StreamVisit is the event of a group's read that delivers nothing new.
	StreamVisit = "xvisit"
)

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

// KindOf goes by the event's name, which is all that the log tells a replica.
func KindOf(e storage.Event) Kind {
	switch e.Name {
	case "new":
		return Creation | Uncounted
	case "expired":
		return KeyExpiry
	case "hexpired":
		return PartExpiry
	case "del", "persist", "rename_from", "move_from", "move_to":
		return Generic
	case "expire":
		return Generic | OverwritesFirst
	case "restore", "copy_to", "rename_to":
		return Generic | OverwritesLast
	case "set", "sortstore", "sinterstore", "sunionstore", "sdiffstore", "zinterstore", "zunionstore", "zdiffstore", "zrangestore",
		"georadiusstore", "geosearchstore":
		return OverwritesFirst
	case "pfcount":
		return Unannounced
	case "xsetid", "xgroup-create", "xgroup-setid", "xgroup-destroy", "xgroup-createconsumer", "xgroup-delconsumer":
		return Unwatched
	case StreamBookkeeping:
		return Unannounced | Unwatched | WakesNobody
	case StreamVisit:
		return Unannounced | Unwatched | WakesNobody | Uncounted
	}
	return 0
}
