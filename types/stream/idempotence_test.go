package stream

import (
	"bytes"
	"encoding/hex"
	"testing"
)

func TestContentTokenIsThatOfRedis(t *testing.T) {
	const dumped = "e0b4f36743bc93004e4dcaaaa541221a" // From DUMP in Redis 8.8.
	for _, fields := range []string{"a 1 bb 22", "bb 22 a 1"} {
		if got := hex.EncodeToString(AppendContentToken(nil, bytes.Fields([]byte(fields)))); got != dumped {
			t.Errorf("the token of %q is %s, want %s", fields, got, dumped)
		}
	}
}
