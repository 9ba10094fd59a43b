package workload

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"cairn/tests/harness"
)

// BulkyBytes is the length of a bulky key's value.
const BulkyBytes = 10_000

// Noise is a value that does not compress, and follows from its number.
func Noise(n, bytes int) string {
	value := make([]byte, bytes)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(n >> 16)}).Read(value) // It never fails.
	return string(value)
}

// BulkyKey names the bulky key with that number. Such keys fill a disk, and their values follow from their numbers.
func BulkyKey(n int) string { return "key:" + strconv.Itoa(n) }

// SetBulky writes a bulky key, and returns the reply, which may be a refusal.
func SetBulky(client *harness.Client, n int) harness.Reply {
	return client.Do("SET", BulkyKey(n), Noise(n, BulkyBytes))
}

// RequireBulky requires the right values of the bulky keys from one number up to, but not including, another.
func RequireBulky(t *testing.T, client *harness.Client, from, to int) {
	t.Helper()
	for n := from; n < to; n++ {
		if got := client.Must("GET", BulkyKey(n)).Text; got != Noise(n, BulkyBytes) {
			t.Fatalf("key %d has a wrong value, of %d bytes", n, len(got))
		}
	}
}

// SetPatiently writes a range of bulky keys, and tries each again until the server takes it.
func SetPatiently(t *testing.T, client *harness.Client, from, to int) {
	t.Helper()
	for n := from; n < to; n++ {
		harness.Eventually(t, "a write is taken", func() bool { return !SetBulky(client, n).IsError() })
	}
}
