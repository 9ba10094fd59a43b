package stream

import (
	"bytes"
	"encoding/binary"

	"cairn/storage/tree"
)

// The trees of a stream. Groups and consumers stand in keys as their numbers.
// IDs, times and tickets in keys are big-endian; all other numbers are uvarints.
const (
	entriesTree       = iota // ID: the number of strings, then each after its length
	recordsTree              // one of the keys below: its numbers
	groupsTree               // name: Group
	consumersTree            // group, name: Consumer
	pendingTree              // group, ID: Pending
	ownedTree                // group, consumer or 0, ID: nothing
	queueTree                // group, time, ticket: ID
	consumerNamesTree        // group, consumer: name
	tokensTree               // producer, token: ID, ticket
	producerOrderTree        // producer, ticket: token
	tokenAgesTree            // the ID's time, ticket: producer
	treeCount
)

// The keys of recordsTree. A record that is missing has its default.
var (
	stateKey       = []byte("s")
	groupNumberKey = []byte("g")
	idempotenceKey = []byte("i")
)

// stackRoom is stack space for a key or a record.
type stackRoom [80]byte

func appendUvarints(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

// uvarints reads what appendUvarints wrote, and then zeros.
type uvarints struct {
	data []byte
	at   int
}

func (u *uvarints) next() uint64 {
	n, size := binary.Uvarint(u.data[u.at:])
	u.at += size
	return n
}

func (u *uvarints) int() int64 { return int64(u.next()) }

func (u *uvarints) id() ID { return ID{u.next(), u.next()} }

// prefixRun returns the rank of the first key that begins with prefix, and how many do.
func prefixRun(table tree.Tree, prefix []byte) (rank, n int) {
	rank, _ = table.Rank(prefix)
	for last := len(prefix) - 1; last >= 0; last-- {
		if prefix[last] != 0xff {
			var room stackRoom
			end, _ := table.Rank(append(append(room[:0], prefix[:last]...), prefix[last]+1))
			return rank, end - rank
		}
	}
	return rank, table.Len() - rank
}

func countPrefix(table tree.Tree, prefix []byte) int {
	_, n := prefixRun(table, prefix)
	return n
}

func removePrefix(table tree.Tree, prefix []byte) { table.RemoveRange(prefixRun(table, prefix)) }

// firstUnder returns the first entry from the key from on, if its key begins with prefix.
func firstUnder(table tree.Tree, prefix, from []byte) (tree.Entry, bool) {
	var cursor tree.Cursor
	cursor.Seek(table, from)
	if !cursor.Valid() || !bytes.HasPrefix(cursor.Key(), prefix) {
		return tree.Entry{}, false
	}
	return cursor.Entry(), true
}
