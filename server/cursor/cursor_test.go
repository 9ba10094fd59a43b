package cursor

import (
	"math"
	"testing"
)

func TestOtherScansDoNotRestartASlowOne(t *testing.T) {
	var table Table
	slow, fast := table.Save(State{scope: 1, From: []byte("slow")}, false, 0), table.Save(State{scope: 2}, true, 0)
	for range 20_000 {
		fast = table.Save(table.Load(2, fast), false, 0)
		table.Save(State{scope: 3}, true, 0) // Its client wants only the first page.
	}
	for range 2 { // A cursor may be used again.
		if from := table.Load(1, slow).From; string(from) != "slow" {
			t.Errorf("the slow scan goes on from %q", from)
		}
	}
}

func TestTheTableOfCursorsIsBounded(t *testing.T) {
	var table Table
	state := State{From: make([]byte, 100<<10)}
	for range 1000 {
		table.Save(state, false, 64<<20)
	}
	if held := len(table.underWay.recent) + len(table.underWay.older); held > 6 {
		t.Errorf("%d long places are held", held)
	}
}

func TestAnUnknownCursorStartsOverWithTwiceTheCount(t *testing.T) {
	var table Table
	for doublings := range MaxDoublings {
		for range 100 {
			cursor := newCursor(doublings)
			if got := table.Load(1, cursor); cursor >= 1<<53 || got.From != nil || got.Doublings != doublings+1 {
				t.Fatalf("cursor %d of %d doublings gives %+v", cursor, doublings, got)
			}
		}
	}
	for _, foreign := range []uint64{1, 1<<32 - 1, 1<<53 - 1, math.MaxUint64} {
		if got := table.Load(1, foreign).Doublings; got != 1 {
			t.Errorf("cursor %d gives %d doublings", foreign, got)
		}
	}
}
