// Package obstacle describes what a Redis has and cairn cannot take over. Those who read Redis's data
// tell a Listener of each. A Tally counts them, and a List writes them down.
package obstacle

import (
	"fmt"
	"strconv"

	"cairn/codec"
)

// shownBytes is how much of a name appears in a message.
const shownBytes = 200

// Subject is what an obstacle keeps from moving.
type Subject string

// The subjects. Only a Key has a database.
const (
	Key     Subject = "key"
	Library Subject = "library"
	Module  Subject = "module"
	Index   Subject = "index"
)

// Remedy is how a move gets past an obstacle, in words for the user.
type Remedy string

const (
	// NoneNeeded is for what never stops a move.
	NoneNeeded Remedy = "it is always left out, with a warning"
	// LeaveOut is for what an import and a follower can do without.
	LeaveOut Remedy = "remove it in Redis, or set leave-out-unsupported yes"
	// LeaveOutOfFile is for a value that later commands would build again in part.
	LeaveOutOfFile Remedy = "remove it in Redis; only the import of an RDB file can leave it out"
	// MoreDatabases and OneDatabase are for a key in a database that cairn would not have.
	MoreDatabases Remedy = "raise the setting databases"
	OneDatabase   Remedy = "move it to database 0 in Redis, or run cairn without cluster-enabled"
)

// Obstacle is one thing that does not move.
type Obstacle struct {
	// Cause is the same for all of a sort, such as "the type array". It is printable.
	Cause   string
	Remedy  Remedy
	Subject Subject
	DB      int
	Name    []byte
	// Detail, if set, is this one's own error.
	Detail string
	// MayRepeat is set if it comes from a command, since many may concern one key.
	MayRepeat bool
}

// Listener hears of an obstacle, whose Name is valid only during the call. It
// returns nil to have the work go on without that, and otherwise stops it.
type Listener func(Obstacle) error

// Refusal is the error with which an obstacle stops a move. Its caller names the key.
func (o Obstacle) Refusal() error {
	if o.Subject != Key {
		return fmt.Errorf("cairn does not support %s: %s; %s", o.Cause, o, o.Remedy)
	}
	return fmt.Errorf("cairn does not support %s; %s", o.Cause, o.Remedy)
}

// String names the subject briefly, on one line of ASCII.
func (o Obstacle) String() string {
	text := codec.AppendRepr(nil, o.Name[:min(len(o.Name), shownBytes)])
	if len(o.Name) > shownBytes {
		text = append(text, "..."...)
	}
	if o.Subject == Key {
		text = strconv.AppendInt(append(text, " in database "...), int64(o.DB), 10)
	}
	if o.Detail != "" {
		text = fmt.Appendf(text, " (%s)", Printable(o.Detail))
	}
	return string(text)
}

// Printable makes a text from Redis fit to be part of a Cause.
func Printable(text string) string {
	quoted := codec.AppendRepr(nil, []byte(text[:min(len(text), shownBytes)]))
	return string(quoted[1 : len(quoted)-1])
}
