// Package movewire has the bytes that `cairn move` and the command CAIRN.MOVE exchange.
//
// The tool sends each node of the target a numbered series of batches. A batch is the arguments
// of one request: entries, each a Header and then the arguments that it counts.
package movewire

import (
	"encoding/binary"
	"errors"

	"cairn/codec"
)

// Shard numbers a shard of the source. The number outlasts the shard's failovers.
type Shard uint32

// Lone stands for a source that is not a cluster. No other shard can have a copy of its keys.
const Lone Shard = 0

// Kind says what an entry asks for.
type Kind uint8

const (
	// Run replays the arguments as a command on the shard's keys.
	Run Kind = iota
	// Reach ends a transaction. It records the header's offset and database as the shard's place.
	Reach
	// Begin records its one argument as the shard's history, and is otherwise like Reach.
	Begin
	// Forget removes the place of a shard that has no keys left.
	Forget
	// Confirm records that every node has all of the source's writes.
	Confirm
	kinds
)

// Flags adjust a Run.
type Flags uint8

const (
	// MayLeaveOut passes over what cairn cannot hold. The batch's reply lists that in JSON.
	MayLeaveOut Flags = 1 << iota
	// HasPatterns says that the command also reads the keys that match those of its arguments that have a "*".
	HasPatterns
)

// Header begins an entry.
type Header struct {
	Kind  Kind
	Flags Flags
	Shard Shard
	// OtherDB is DB, unless the command writes to a second database.
	DB, OtherDB int
	Offset      int64
	// Args is how many arguments follow.
	Args int
}

// ErrMalformed is returned for a batch that the tool cannot have made.
var ErrMalformed = errors.New("the batch is malformed")

// Batch is entries in the form in which they are sent.
type Batch struct {
	// Args counts the bulk strings in Bytes.
	Args  int
	Bytes []byte
}

// Add appends an entry, and fills in its header's Args.
func (b *Batch) Add(h Header, args ...[]byte) {
	header := append(make([]byte, 0, 64), byte(h.Kind), byte(h.Flags))
	for _, n := range [...]int64{int64(h.Shard), int64(h.DB), int64(h.OtherDB), h.Offset, int64(len(args))} {
		header = binary.AppendUvarint(header, uint64(n))
	}
	b.addArg(header)
	for _, arg := range args {
		b.addArg(arg)
	}
}

func (b *Batch) addArg(arg []byte) {
	b.Bytes = append(append(codec.AppendHeader(b.Bytes, codec.Bulk, len(arg)), arg...), '\r', '\n')
	b.Args++
}

// Extend appends another batch's entries.
func (b *Batch) Extend(more Batch) {
	b.Args, b.Bytes = b.Args+more.Args, append(b.Bytes, more.Bytes...)
}

// Reset empties the batch. It keeps its memory, unless one large entry has grown that.
func (b *Batch) Reset() {
	const keptBytes = 2 << 20
	if b.Args, b.Bytes = 0, b.Bytes[:0]; cap(b.Bytes) > keptBytes {
		b.Bytes = nil
	}
}

// NextEntry reads the entry with which a batch's arguments begin.
func NextEntry(batch [][]byte) (h Header, args [][]byte, err error) {
	header := batch[0]
	if len(header) < 2 || Kind(header[0]) >= kinds {
		return h, nil, ErrMalformed
	}
	h.Kind, h.Flags, header = Kind(header[0]), Flags(header[1]), header[2:]
	var fields [5]int64
	for i := range fields {
		n, length := binary.Uvarint(header)
		if fields[i] = int64(n); length <= 0 || fields[i] < 0 {
			return h, nil, ErrMalformed
		}
		header = header[length:]
	}
	h.Shard, h.DB, h.OtherDB, h.Offset, h.Args = Shard(fields[0]), int(fields[1]), int(fields[2]), fields[3], int(fields[4])
	if takesArgs := h.Kind == Run || h.Kind == Begin; h.Args >= len(batch) || takesArgs != (h.Args > 0) {
		return h, nil, ErrMalformed
	}
	return h, batch[1 : 1+h.Args], nil
}

// Place is how far a node has applied a shard's stream.
type Place struct {
	// History says which stream that is. Only the tool reads it.
	History string
	Offset  int64
	// DB is the database that the stream has selected there.
	DB int
}

// State is what a node says of itself, in JSON.
type State struct {
	// Layout names the slots that the node had when the move began. It is "" if no move is under way.
	Layout    string
	Confirmed bool
	Places    map[Shard]Place
	// Keys includes Hidden, which counts the second copies of keys that two shards have.
	Keys, Hidden int64
	Libraries    int
	Databases    int
}

// Slots is a set of hash slots, a bit for each.
type Slots [codec.Slots / 8]byte

// Add puts a slot in the set.
func (s *Slots) Add(slot int) { s[slot/8] |= 1 << (slot % 8) }

// Has reports whether a slot is in the set.
func (s *Slots) Has(slot int) bool { return s[slot/8]&(1<<(slot%8)) != 0 }
