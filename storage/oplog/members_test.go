package oplog

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"

	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/members"
	"cairn/storage/node"
)

var recordHead = []byte{0, 0}

func readMembers(record []byte) (edits []members.Edit) {
	var r Reader
	r.Reset(record)
	for op := r.Next(); op != nil; op = r.Next() {
		edits = append(edits, op.Member)
	}
	return edits
}

func TestMembersAreReadAsTheyWereWritten(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	text := func(most int) []byte { return bytes.Repeat([]byte{'a' + byte(rng.IntN(2))}, rng.IntN(most)) }
	for range 2000 {
		edits := make([]members.Edit, 1+rng.IntN(5))
		for i := range edits {
			edits[i] = members.Edit{
				Shelf: format.Shelf{ID: rng.Uint64(), Number: format.ShelfNumber(rng.Uint64())}, Leaf: rng.Uint64(),
				Change: members.Change(rng.IntN(3)), Item: node.AppendItem(nil, append(text(100), text(100)...), text(100), false),
			}
		}
		if got := readMembers(AppendMembers(bytes.Clone(recordHead), edits)); !reflect.DeepEqual(got, edits) {
			t.Fatalf("read %v, want %v", got, edits)
		}
	}
}

func rescoring(name []byte) (edits []members.Edit) {
	for _, score := range []string{"", "newscore", "oldscore"} {
		edits = append(edits, members.Edit{Item: node.AppendItem(nil, append([]byte(score), name...), nil, false)})
	}
	return edits
}

func TestANameInSeveralKeysIsLoggedOnce(t *testing.T) {
	name := bytes.Repeat([]byte("name"), 1000)
	if size := len(AppendMembers(nil, rescoring(name))); size > len(name)+64 {
		t.Errorf("a name of %d bytes took %d", len(name), size)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(AppendMembers(bytes.Clone(recordHead), rescoring([]byte("a name that is long enough"))))
	f.Add(append(bytes.Clone(recordHead), Member, 0, 0, 0, 0, 1, 0, 16))
	f.Fuzz(func(t *testing.T, record []byte) {
		_ = fault.Catch(func() error {
			for _, e := range readMembers(record) {
				if e.Item != nil && !node.IsLeafItem(e.Item) {
					t.Errorf("read the item %q", e.Item)
				}
			}
			return nil
		})
	})
}
