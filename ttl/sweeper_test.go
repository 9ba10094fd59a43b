package ttl

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"cairn/storage"
	"cairn/types/str"
)

// A round takes one batch of every database, so a busy one starves neither clients nor the others.
func TestSweepTakesOneBatchOfEachDatabase(t *testing.T) {
	const start, deadline = 1000, 2000
	var clock atomic.Int64
	clock.Store(start)
	store, err := storage.Open(storage.Options{
		Dir: t.TempDir(), Databases: 2, Settings: storage.Settings{MemoryBytes: 64 << 20}, Log: slog.New(slog.DiscardHandler),
		Now: func() time.Time { return time.UnixMilli(clock.Load()) },
	})
	require(t, err)
	defer func() { require(t, store.Close()) }()
	tx := store.NewTx()
	for db, count := range []int{2*batchKeys + 1, 1} {
		require(t, tx.Run(storage.Write, db, nil, func() error {
			tx.LockStore()
			for i := range count {
				str.Set(tx.Key(fmt.Append(nil, i)), nil, deadline)
			}
			return nil
		}))
	}

	for round, want := range []struct {
		now  int64
		more bool
		left [2]int64
	}{
		{deadline, false, [2]int64{2*batchKeys + 1, 1}},
		{deadline + 1, true, [2]int64{batchKeys + 1, 0}},
		{deadline + 1, true, [2]int64{1, 0}},
		{deadline + 1, true, [2]int64{0, 0}},
		{deadline + 1, false, [2]int64{0, 0}},
	} {
		clock.Store(want.now)
		more, err := Sweep(store, tx)
		require(t, err)
		counts := store.Stats().Databases
		if left := [2]int64{counts[0].Keys, counts[1].Keys}; more != want.more || left != want.left {
			t.Errorf("round %d: more is %t and %v keys are left, want %+v", round, more, left, want)
		}
	}
}

func require(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
