package str

import (
	"log/slog"
	"testing"

	"cairn/storage"
)

func TestIncrByDoesNotAllocate(t *testing.T) {
	const runs = 1000
	store, err := storage.Open(storage.Options{
		Dir: t.TempDir(), Settings: storage.Settings{MemoryBytes: 64 << 20}, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = store.Close() }()
	tx, keys := store.NewTx(), [][]byte{[]byte("counter")}
	var sum int64
	increment := func() error {
		s, err := Open(tx, keys[0])
		if err == nil {
			sum, err = s.IncrBy(1)
		}
		return err
	}
	allocations := testing.AllocsPerRun(runs, func() { err = tx.Run(storage.Write, 0, keys, increment) })
	if err != nil || sum != runs+1 || allocations > 0 {
		t.Errorf("the sum is %d, with %v allocations each and the error %v", sum, allocations, err)
	}
}
