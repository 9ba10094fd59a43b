package storage

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"cairn/storage/allowance"
)

// Transactions lock keys, declared and not, and the whole store, between claims that grow.
func TestClaimsAndLocksNeverDeadlock(t *testing.T) {
	store := newFixture(t).Store
	limit := store.limits().workBytes
	var all sync.WaitGroup
	for worker := range uint64(12) {
		all.Go(func() {
			rng, tx := rand.New(rand.NewPCG(worker, 1)), store.NewTx()
			name := func() []byte { return fmt.Append(nil, rng.IntN(8)) }
			for range 200 {
				err := tx.Run(Access(rng.IntN(2)), 0, [][]byte{name()}, func() error {
					for range 3 {
						tx.NeedBuffer(rng.IntN(int(limit)))
						if tx.Key(name()); rng.IntN(100) == 0 {
							tx.LockStore()
						}
					}
					if used := store.allowance.SharedBytes(); used > limit {
						return fmt.Errorf("%d bytes are claimed of %d", used, limit)
					}
					return nil
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	if all.Wait(); store.allowance.ClaimedBytes() != 0 {
		t.Errorf("%d bytes are still claimed", store.allowance.ClaimedBytes())
	}
}

func TestAReaderThatWaitsForMemoryLetsWritersPass(t *testing.T) {
	store := newFixture(t).Store
	limit, keys := store.limits().workBytes, [][]byte{[]byte("key")}
	var hog allowance.Claim
	store.allowance.Ask(&hog, 2*limit, limit)
	waits, read := make(chan bool, 4), make(chan error)
	go func() {
		tx := store.NewTx()
		read <- tx.RunYielding(0, keys, func() error {
			tx.OnWait(func(now bool) { waits <- now })
			tx.NeedBuffer(int(2 * limit))
			return nil
		})
	}()
	<-waits
	writer := store.NewTx()
	err := writer.Run(Write, 0, keys, func() error {
		writer.Key(keys[0]).SetBytes(1, []byte("small"), 0)
		return nil
	})
	select {
	case <-read:
		t.Fatal("the reader did not wait its turn")
	case <-time.After(2 * patience):
	}
	store.allowance.Release(&hog)
	if readErr := <-read; err != nil || readErr != nil {
		t.Error(err, readErr)
	}
}
