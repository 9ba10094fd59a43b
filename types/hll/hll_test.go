package hll

import (
	"slices"
	"testing"
)

// FuzzHLL reads and updates any registers after a sparse header. Damage must be an
// error, and a sound value must change in just the one register.
func FuzzHLL(f *testing.F) {
	for _, runs := range []string{"", "\x7f", "\x7f\xff", "\x7f\xff\x80", "\x80\x00\x80\x7f\xfc", "\x83\x83\x40\x00\x7f\xf6"} {
		f.Add([]byte(runs), uint16(1), byte(0), uint16(3000))
		f.Add([]byte(runs), uint16(8), byte(40), uint16(0))
	}
	f.Fuzz(func(t *testing.T, runs []byte, index uint16, rank byte, maxBytes uint16) {
		value := slices.Concat(emptyHLL[:hllHeaderBytes], runs)
		register, rank := int(index%hllRegisters), rank%hllMaxRank+1
		var want, got hllRanks
		damage := value.mergeInto(&want)
		if _, err := value.estimate(); (err == nil) != (damage == nil) {
			t.Fatalf("estimating gives %v, and merging %v", err, damage)
		}
		err := value.update(register, rank, int(maxBytes))
		if damage != nil {
			return
		}
		want[register] = max(want[register], rank)
		if err != nil || !value.hasValidHeader() || value.mergeInto(&got) != nil || got != want {
			t.Fatalf("the update gives %.80x, %v", []byte(value), err)
		}
	})
}
