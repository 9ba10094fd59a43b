package zset

import (
	"testing"

	"cairn/storage"
)

func TestCheckFindsSortedSetsWhoseTreesDisagree(t *testing.T) {
	store := openStore(t)
	member, otherScore := []byte("a"), encodeScore(9)
	for name, damage := range map[string]func(SortedSet){
		"a member that is not indexed": func(z SortedSet) { z.index().RemoveRange(0, 1) },
		"an index entry of no member":  func(z SortedSet) { z.Members().Delete(member) },
		"two different scores":         func(z SortedSet) { z.Members().Put(member, otherScore[:]) },
		"a short score":                func(z SortedSet) { z.Members().Put(member, otherScore[:3]) },
	} {
		tx := store.NewTx()
		err := tx.Run(storage.Read, 0, nil, func() error {
			z := newDraft(tx)
			put(z, member, 1)
			put(z, []byte("b"), 2)
			if err := check(z.Key); err != nil {
				return err
			}
			if damage(z); check(z.Key) == nil {
				t.Errorf("%s passes the check", name)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func openStore(t *testing.T) *storage.Store {
	t.Helper()
	store, err := storage.Open(storage.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	return store
}

func put(z SortedSet, member []byte, score float64) {
	_, _, _ = z.Add(member, score, AddOptions{}) // Only an increment can fail.
}
