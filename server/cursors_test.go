package server

import (
	"math"
	"testing"
)

func TestOtherScansDoNotRestartASlowOne(t *testing.T) {
	var table cursorTable
	slow, fast := table.save(scanState{scope: 1, from: []byte("slow")}, false, 0), table.save(scanState{scope: 2}, true, 0)
	for range 20_000 {
		fast = table.save(table.load(2, fast), false, 0)
		table.save(scanState{scope: 3}, true, 0) // Its client wants only the first page.
	}
	for range 2 { // A cursor may be used again.
		if from := table.load(1, slow).from; string(from) != "slow" {
			t.Errorf("the slow scan goes on from %q", from)
		}
	}
}

func TestTheTableOfCursorsIsBounded(t *testing.T) {
	var table cursorTable
	state := scanState{from: make([]byte, 100<<10)}
	for range 1000 {
		table.save(state, false, 64<<20)
	}
	if held := len(table.underWay.recent) + len(table.underWay.older); held > 6 {
		t.Errorf("%d long places are held", held)
	}
}

func TestAnUnknownCursorStartsOverWithTwiceTheCount(t *testing.T) {
	var table cursorTable
	for doublings := range maxDoublings {
		for range 100 {
			cursor := newCursor(doublings)
			if got := table.load(1, cursor); cursor >= 1<<53 || got.from != nil || got.doublings != doublings+1 {
				t.Fatalf("cursor %d of %d doublings gives %+v", cursor, doublings, got)
			}
		}
	}
	for _, foreign := range []uint64{1, 1<<32 - 1, 1<<53 - 1, math.MaxUint64} {
		if got := table.load(1, foreign).doublings; got != 1 {
			t.Errorf("cursor %d gives %d doublings", foreign, got)
		}
	}
}
