package dump

import (
	"io"
	"strings"
	"testing"

	"cairn/storage"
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
