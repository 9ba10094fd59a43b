package dump

import (
	"io"
	"math"
	"strings"
	"testing"

	"cairn/storage"
	"cairn/types"
)

func TestAValueOfAnUnknownTypeIsRefused(t *testing.T) {
	store := newStore(t)
	store.alone(t, func(tx *storage.Tx) error {
		key := tx.Key([]byte("strange"))
		key.SetBytes(100, []byte("value"), 0)
		if err := WritePayload(io.Discard, key, false); err == nil || !strings.Contains(err.Error(), "type 100") {
			t.Errorf("its payload: %v", err)
		}
		return nil
	})
	snapshot, err := store.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = snapshot.Close() }()
	if _, err := Save(io.Discard, snapshot, SaveOptions{}); err == nil || !strings.Contains(err.Error(), "type 100") {
		t.Errorf("a file with it: %v", err)
	}
}

func TestEveryTypeHasAnEncoding(t *testing.T) {
	for number := 1; number <= math.MaxUint8; number++ {
		if name := types.Name(storage.Type(number)); name != "" && typeEncodings[storage.Type(number)].write == nil {
			t.Errorf("a %s cannot be saved", name)
		}
	}
}
