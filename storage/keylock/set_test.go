package keylock

import "testing"

func TestAKeyThatIsTakenIsLockedByTheNextAttempt(t *testing.T) {
	var table Table
	var writer, reader Set
	writer.Plan(7)
	writer.Lock(&table, true)
	reader.Lock(&table, false)
	if _, locked := reader.TryAdd(&table, 7); locked {
		t.Fatal("a reader got a writer's key")
	}
	if _, locked := reader.TryAdd(&table, 7+stripeCount); !locked {
		t.Fatal("another key of the same stripe is taken too")
	}
	reader.Unlock(&table, 0)
	writer.Unlock(&table, 42)
	if lastWrite := reader.Lock(&table, false); lastWrite != 42 || !reader.Has(7) {
		t.Errorf("the reader waits for position %d, and has the key: %v", lastWrite, reader.Has(7))
	}
}

func TestAWriteUnderAllLocksCoversEveryKeyUntilItIsForgotten(t *testing.T) {
	var table Table
	writer, reader := Set{Exclusive: true}, Set{}
	writer.Lock(&table, true)
	writer.Unlock(&table, 42)
	reader.Plan(7)
	before := reader.Lock(&table, false)
	reader.Unlock(&table, 0)
	table.LockAll()
	table.ForgetWrites()
	table.UnlockAll()
	if after := reader.Lock(&table, false); before != 42 || after != 0 {
		t.Errorf("the reader waits for position %d, and then for %d", before, after)
	}
}
