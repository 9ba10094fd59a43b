package storage

import (
	"crypto/rand"
	"testing"
	"time"

	"cairn/storage/scrub"
)

func TestTurningScrubsOffEndsTheOneThatRuns(t *testing.T) {
	f, value := newFixture(t), make([]byte, 4*scrub.MinBytesPerSecond)
	_, _ = rand.Read(value) // It never fails.
	f.write(func(tx *Tx) { tx.Key([]byte("k")).SetBytes(typeBytes, value, 0) })
	f.require(f.SetNote(scrubNote, `{"began": "2001-01-01T00:00:00Z"}`))
	f.close()
	f.open()

	await := func(running bool) {
		for f.ScrubStatus().Running != running {
			time.Sleep(time.Millisecond)
		}
	}
	f.SetScrubInterval(time.Hour)
	await(true)
	f.SetScrubInterval(0)
	await(false)
	if status := f.ScrubStatus(); !status.LastEnded.IsZero() {
		t.Errorf("it went on to its end, and read %d bytes", status.Bytes)
	}
}
