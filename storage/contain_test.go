package storage

import (
	"errors"
	"testing"

	"cairn/storage/fault"
	"cairn/storage/format"
)

func TestAWriterThatWaitsForRoomOutlastsAContainment(t *testing.T) {
	f := newFixture(t)
	f.checkpoints.mu.Lock() // No room is made, and the checkpointer cannot be stopped.
	for n := 0; !f.checkpoints.overfull.Load(); n++ {
		f.write(func(tx *Tx) { tx.Key(format.AppendNumber(nil, n)).SetBytes(typeBytes, make([]byte, 1000), 0) })
	}
	f.containment.swapping.Lock() // The table stays a suspect.
	f.NoteDamage(&fault.DamageError{Path: "000999.sst", Err: errors.New("it is damaged")})
	closing, paused, written := f.workers.Context(), make(chan error), make(chan error)
	go func() { paused <- f.whilePaused(t.Context(), errContaining, func() error { return nil }) }()
	<-closing.Done()

	client := f.NewTx()
	client.SetOrigin(1)
	client.held.Exclusive = true // As after a FLUSHDB.
	write := func() error {
		client.Key([]byte("k")).setText("written")
		return nil
	}
	err := client.run(Write, 0, nil, write)
	if !client.mayRunAgain(err) || !errors.Is(err, ErrClosed) {
		t.Errorf("the writer would be told: %v", err)
	}
	go func() { written <- client.Run(Write, 0, nil, write) }()
	f.checkpoints.mu.Unlock()
	f.require(<-paused)
	f.containment.swapping.Unlock()
	if err := <-written; err != nil || f.text("k") != "written" {
		t.Errorf("the write ended with %v", err)
	}
}
