package tree

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cairn/storage/node"
)

// memory is Records without a store. It is its own root.
type memory struct {
	held
	pages     map[uint64]*held
	last      uint64
	hasValues bool
	renumbers bool // Every edit moves the pages on its path.
	scratch   [ScratchBytes]byte
}

type held struct{ content []byte }

func (h *held) Bytes() []byte                 { return h.content }
func (h *held) Overwrite(at int, data []byte) { h.Splice(at, len(data), data) }

func (h *held) Splice(at, remove int, insert []byte) {
	h.content = slices.Concat(h.content[:at], insert, h.content[at+remove:])
}

func (h *held) SpliceNode(at, index, remove int, item []byte) {
	h.content = node.Splice(bytes.Clone(h.content), at, index, remove, item)
}

func (m *memory) Root() Holder                            { return m }
func (m *memory) ReadPage(number uint64) []byte           { return m.pages[number].content }
func (m *memory) BeginEdit(int) bool                      { return m.renumbers }
func (m *memory) EndEdit()                                {}
func (m *memory) OpenPage(number uint64, _ []byte) Holder { return m.pages[number] }
func (m *memory) ReplacePage(number uint64, content []byte) {
	m.pages[number].content = bytes.Clone(content)
}
func (m *memory) DeletePage(number uint64) { delete(m.pages, number) }
func (m *memory) HasValuePages() bool      { return m.hasValues }
func (m *memory) Scratch() []byte          { return m.scratch[:0] }
func (m *memory) NeedRecord(int)           {}

func (m *memory) Renumber(number uint64, _ []byte) uint64 {
	defer m.DeletePage(number)
	return m.AddPage(m.ReadPage(number))
}

func (m *memory) AddPage(content []byte) uint64 {
	m.last++
	m.pages[m.last] = &held{bytes.Clone(content)}
	return m.last
}

func (m *memory) AddValuePage(size int) (uint64, []byte) {
	m.hasValues = true
	number := m.AddPage(make([]byte, size))
	return number, m.ReadPage(number)
}

func TestATreeAgreesWithAMapAndFreesItsPages(t *testing.T) {
	for _, renumbers := range []bool{false, true} {
		records := &memory{pages: map[uint64]*held{}, renumbers: renumbers}
		tree, want, rng := Sorted(records, 1), map[string]string{}, rand.New(rand.NewPCG(1, 1))
		for range 10_000 {
			key := fmt.Sprintf("%040d", rng.IntN(3000))
			_, had := want[key]
			if rng.IntN(3) == 0 {
				delete(want, key)
				if tree.Delete([]byte(key)) != had {
					t.Fatalf("deleting %s does not report %v", key, had)
				}
				continue
			}
			want[key] = strings.Repeat(string(rune('a'+rng.IntN(26))), rng.IntN(4)*node.MaxValueBytes/2)
			if tree.Put([]byte(key), []byte(want[key])) == had {
				t.Fatalf("putting %s does not report %v", key, !had)
			}
		}
		if err := tree.Check(true); err != nil || tree.Len() != len(want) {
			t.Fatalf("it has %d entries, want %d: %v", tree.Len(), len(want), err)
		}
		for rank, key := range slices.Sorted(maps.Keys(want)) {
			if e := tree.At(rank); string(e.Key) != key || string(e.Value()) != want[key] {
				t.Fatalf("the entry at rank %d is not that of %s", rank, key)
			}
		}
		tree.RemoveRange(0, len(want))
		if len(records.pages) > 0 {
			t.Errorf("an empty tree keeps %d pages", len(records.pages))
		}
	}
}
