// Package members keeps the members of loose leaves that are not yet in the tables, in order, and
// puts a leaf together from those and from the tables.
package members

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"unsafe"

	"cairn/storage/format"
	"cairn/storage/node"
)

// Change is what an edit does to a member.
type Change uint8

// The log has these numbers.
const (
	Added Change = iota
	Replaced
	Removed
)

// Edit is one write of a member.
type Edit struct {
	format.Shelf
	// Leaf is the number of the loose leaf that the member belonged to then.
	Leaf   uint64
	Change Change
	// Item is a leaf's, of at most MaxItemBytes. Only its key counts for a removal.
	Item []byte
}

// MaxItemBytes is the longest item that can be a member.
const MaxItemBytes = 8 << 10

// Table is the latest edit of each member, sorted. It takes about half the memory that records of
// the cache would, and has no pointers for Go's collector to follow. The zero Table is empty.
type Table struct {
	// runs are the places in order, cut into pieces that are short enough to insert into.
	runs  [][]place
	heads []place // The first of each run.
	// chunks hold the edits: the item's length u16, flags, and the item.
	chunks [][]byte
	bytes  int64
}

// place is where a member's edit lies, with enough of its key to decide most comparisons.
type place struct {
	format.Shelf
	lead uint32 // The first bytes of the name.
	at   uint32 // A chunk's index, followed by an offset in it.
}

const (
	runPlaces   = 128
	chunkBits   = 16
	headerBytes = 3

	flagRemoved = 1
	// flagShadows says that an older layer may have the member.
	flagShadows = 2
)

// Member is the latest edit of one. Its bytes are valid until that member is next written.
type Member struct {
	format.Shelf
	Item []byte
	// Shadows is false if no older layer has the member.
	Exists, Shadows bool
}

func leadOf(name []byte) uint32 {
	var first [4]byte
	copy(first[:], name)
	return binary.BigEndian.Uint32(first[:])
}

func (t *Table) edit(p *place) []byte {
	rest := t.chunks[p.at>>chunkBits][p.at&(1<<chunkBits-1):]
	return rest[:headerBytes+int(binary.LittleEndian.Uint16(rest))]
}

func (t *Table) member(p *place) Member {
	edit := t.edit(p)
	return Member{p.Shelf, edit[headerBytes:], edit[2]&flagRemoved == 0, edit[2]&flagShadows != 0}
}

// search returns the first of the places that is not below the sought one, which has this name.
func (t *Table) search(places []place, sought place, name []byte) (index int, found bool) {
	for high := len(places); index < high; {
		middle := (index + high) / 2
		var order int
		switch p := &places[middle]; {
		case p.ID != sought.ID:
			order = cmp.Compare(p.ID, sought.ID)
		case p.Number != sought.Number:
			order = cmp.Compare(p.Number, sought.Number)
		case p.lead != sought.lead:
			order = cmp.Compare(p.lead, sought.lead)
		default:
			other, _, _ := node.SplitItem(t.edit(p)[headerBytes:])
			order = bytes.Compare(other, name)
		}
		if order == 0 {
			return middle, true
		} else if order < 0 {
			index = middle + 1
		} else {
			high = middle
		}
	}
	return index, false
}

// locate returns where a member is or belongs, in a table that is not empty.
func (t *Table) locate(shelf format.Shelf, name []byte) (run, index int, found bool) {
	sought := place{Shelf: shelf, lead: leadOf(name)}
	if run, found = t.search(t.heads, sought, name); found || run == 0 {
		return run, 0, found
	}
	index, found = t.search(t.runs[run-1], sought, name)
	return run - 1, index, found
}

// IsEmpty reports whether the table has no edit.
func (t *Table) IsEmpty() bool { return len(t.runs) == 0 }

// Bytes is the memory that the table takes.
func (t *Table) Bytes() int64 { return t.bytes }

// Get returns a member's latest edit, if it has one.
func (t *Table) Get(shelf format.Shelf, name []byte) (m Member, found bool) {
	if t.IsEmpty() {
		return m, false
	}
	run, index, found := t.locate(shelf, name)
	if !found {
		return m, false
	}
	return t.member(&t.runs[run][index]), true
}

// From yields the edits in order, from a name on a shelf to the end of the table.
func (t *Table) From(shelf format.Shelf, name []byte) iter.Seq[Member] {
	return t.walk(shelf, name, false)
}

// walk is From, or else yields the edits before the name, backward.
func (t *Table) walk(shelf format.Shelf, name []byte, backward bool) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		if t.IsEmpty() {
			return
		}
		run, index, _ := t.locate(shelf, name)
		step := 1
		if backward {
			index, step = index-1, -1
		}
		for {
			for ; uint(index) < uint(len(t.runs[run])); index += step {
				if !yield(t.member(&t.runs[run][index])) {
					return
				}
			}
			if run, index = run+step, 0; uint(run) >= uint(len(t.runs)) {
				return
			} else if backward {
				index = len(t.runs[run]) - 1
			}
		}
	}
}

// Apply copies an edit into the table. It reports whether that is the first to hide a member of an older layer.
func (t *Table) Apply(e *Edit) (hides bool) {
	name, _, _ := node.SplitItem(e.Item)
	var flags byte
	if e.Change == Removed {
		flags = flagRemoved
	}
	var run, index int
	var found bool
	if !t.IsEmpty() {
		run, index, found = t.locate(e.Shelf, name)
	}
	if !found {
		if hides = e.Change != Added; hides {
			flags |= flagShadows
		}
		t.insert(run, index, place{e.Shelf, leadOf(name), t.store(e.Item, flags)})
		return hides
	}
	p := &t.runs[run][index]
	old := t.edit(p)
	switch flags |= old[2] & flagShadows; {
	case flags == flagRemoved: // It came and went, so the tables need never hear of it.
		t.remove(run, index)
	case len(old) >= headerBytes+len(e.Item):
		appendEdit(old[:0], e.Item, flags)
	default:
		p.at = t.store(e.Item, flags)
		t.heads[run] = t.runs[run][0]
	}
	return false
}

func appendEdit(dst, item []byte, flags byte) []byte {
	return append(append(binary.LittleEndian.AppendUint16(dst, uint16(len(item))), flags), item...)
}

func (t *Table) store(item []byte, flags byte) (at uint32) {
	last := len(t.chunks) - 1
	if last < 0 || len(t.chunks[last])+headerBytes+len(item) > 1<<chunkBits {
		last++
		t.chunks = append(t.chunks, make([]byte, 0, min(last, 1)<<chunkBits)) // The first grows as needed, since most tables are tiny.
	}
	at = uint32(last<<chunkBits | len(t.chunks[last]))
	t.chunks[last] = appendEdit(t.chunks[last], item, flags)
	t.bytes += int64(headerBytes + len(item))
	return at
}

const runBytes = runPlaces * int64(unsafe.Sizeof(place{}))

func (t *Table) insert(run, index int, p place) {
	if t.IsEmpty() {
		t.runs, t.heads = append(t.runs, nil), append(t.heads, p)
		t.bytes += runBytes
	}
	if places := t.runs[run]; len(places) == runPlaces {
		upper := append(make([]place, 0, runPlaces), places[runPlaces/2:]...)
		t.runs[run] = places[:runPlaces/2]
		t.runs, t.heads = slices.Insert(t.runs, run+1, upper), slices.Insert(t.heads, run+1, upper[0])
		t.bytes += runBytes
		if index > runPlaces/2 {
			run, index = run+1, index-runPlaces/2
		}
	}
	t.runs[run] = slices.Insert(t.runs[run], index, p)
	t.heads[run] = t.runs[run][0]
}

func (t *Table) remove(run, index int) {
	if t.runs[run] = slices.Delete(t.runs[run], index, index+1); len(t.runs[run]) > 0 {
		t.heads[run] = t.runs[run][0]
		return
	}
	t.runs, t.heads = slices.Delete(t.runs, run, run+1), slices.Delete(t.heads, run, run+1)
	t.bytes -= runBytes
}

// Shadowing returns the keys of the first and the last member that an older layer may have.
func (t *Table) Shadowing() (first, last []byte, found bool) {
	var ends [2]Member
	for m := range t.From(format.Shelf{}, nil) {
		if m.Shadows && !found {
			ends[0], found = m, true
		}
		if m.Shadows {
			ends[1] = m
		}
	}
	if !found {
		return nil, nil, false
	}
	return ends[0].key(), ends[1].key(), true
}

func (m Member) key() []byte {
	name, _, _ := node.SplitItem(m.Item)
	return m.AppendKey(nil, name)
}

// Records yields each edit as a record's key and value, which are valid until the next. The value of a removed member is nil.
func (t *Table) Records(yield func(key, value []byte) bool) {
	key, stored := []byte(nil), []byte{}
	for m := range t.From(format.Shelf{}, nil) {
		name, value, external := node.SplitItem(m.Item)
		key, stored = m.AppendKey(key[:0], name), format.AppendMemberValue(stored[:0], value, external)
		if value = stored; !m.Exists {
			value = nil
		}
		if !yield(key, value) {
			return
		}
	}
}
