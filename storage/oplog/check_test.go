package oplog

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/wal"
)

// readWhole returns the code of a record's last operation, or 0 if a Reader refuses the record.
func readWhole(record []byte) (last byte) {
	var r Reader
	err := fault.Catch(func() error {
		r.Reset(record)
		for op := r.Next(); op != nil; op = r.Next() {
			last = op.Code
		}
		return nil
	})
	if err != nil {
		return 0
	}
	return last
}

func requireChecks(t *testing.T, record []byte) {
	t.Helper()
	framed := format.AppendBytes(nil, record)
	to := catalog.Place{Position: wal.Position(len(framed))}
	if err := NewCheck(catalog.Place{}).Continue(bytes.NewReader(framed), to, ""); err != nil {
		t.Fatalf("%v: %v", record, err)
	}
}

// A Check has its own list of each operation's fields, since it streams. Records of small random numbers show where the two part.
func TestACheckTakesWhatAReaderTakes(t *testing.T) {
	requireChecks(t, AppendMembers(bytes.Clone(recordHead), rescoring([]byte("a name that is long enough"))))
	rng := rand.New(rand.NewPCG(1, 0))
	for code := Put; int(code) <= len(opFields); code++ {
		taken := 0
		for range 20_000 {
			record := append(bytes.Clone(recordHead), code)
			for range 1 + rng.IntN(10) {
				record = append(record, byte(rng.IntN(1+rng.IntN(5))))
			}
			if readWhole(record) == code && code != History { // A History moves the place.
				requireChecks(t, record)
				taken++
			}
		}
		if isKnown := int(code) < len(opFields); code != History && isKnown != (taken > 0) {
			t.Errorf("a Reader took %d records with the operation %d", taken, code)
		}
	}
}
