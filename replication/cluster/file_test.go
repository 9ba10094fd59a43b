package cluster

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"cairn/storage"
)

func TestTheNoteAmongTheDataTellsOfACopyIfTheFileIsLost(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	options := storage.Options{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}
	store, err := storage.Open(options)
	must(err)
	defer func() { must(store.Close()) }()
	path := filepath.Join(t.TempDir(), "nodes.conf")
	expect := func(want bool, when string) {
		t.Helper()
		if got := HasCopyElsewhere(options, path); got != want {
			t.Errorf("%s: got %v", when, got)
		}
	}
	note, lone := store.Mirrored(store.NotePath(membershipNote)), loneMap(nodeID(0), Profile{}, 0)
	must(store.SetNote(storage.StampNote, "pair 1"))
	must(writeJSON(note, &membership{nodeID(0), lone}))
	expect(false, "alone in its shard")

	shared := &testMap{lone, t}
	shared.must(change{Kind: join, Node: nodeID(1), Joiner: loneMap(nodeID(1), Profile{}, 0)})
	shared.must(change{Kind: replicate, Node: nodeID(1), Other: nodeID(0)})
	must(writeJSON(note, &membership{nodeID(0), shared.Map}))
	expect(true, "the file is missing")
	must(os.WriteFile(path, nil, 0o600))
	expect(true, "the file is cut")
	must(writeJSON(store.Mirrored(path), &state{Identity: identity{ID: nodeID(0)}, Map: lone}))
	expect(true, "the file is an old copy")

	must(os.Remove(path))
	must(os.Remove(store.NotePath(storage.StampNote)))
	expect(false, "it is to start as a new node")
}
