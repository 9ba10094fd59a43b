package storage

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/oplog"
)

// sampleLog returns a log with a change of history, and the marks before and after it.
func sampleLog(t testing.TB) (log []byte, from, to Mark) {
	f := newFixture(t)
	from, err := f.SealLog(0)
	f.require(err)
	reader, err := f.ReadLog(from.Place)
	f.require(err)
	defer reader.Close()
	f.write(func(tx *Tx) { tx.Key([]byte("k")).setText(string(make([]byte, 2*oplog.FingerprintBytes))) })
	f.require(f.NewTx().commitNewHistory())
	f.write(func(tx *Tx) { tx.Flush(0) })
	to, err = f.SealLog(0)
	f.require(err)
	log, err = io.ReadAll(io.LimitReader(reader, int64(to.Position-from.Position))) // The collector may have added to it.
	f.require(err)
	return log, from, to
}

func TestALogCheckTakesOnlyTheLogThatLeadsToItsPlace(t *testing.T) {
	log, from, to := sampleLog(t)
	if err := oplog.NewCheck(from.Place).Continue(bytes.NewReader(log), to.Place, to.Fingerprint); err != nil {
		t.Fatal(err)
	}
	for name, err := range map[string]error{
		"another history":     oplog.NewCheck(from.Place).Continue(bytes.NewReader(log), catalog.Place{History: from.History, Position: to.Position}, ""),
		"another fingerprint": oplog.NewCheck(from.Place).Continue(bytes.NewReader(log), to.Place, from.Fingerprint),
		"a cut":               oplog.NewCheck(from.Place).Continue(bytes.NewReader(log[:len(log)-1]), catalog.Place{History: to.History, Position: to.Position - 1}, ""),
		"a late start":        oplog.NewCheck(catalog.Place{History: from.History, Position: from.Position + 9}).Continue(bytes.NewReader(log[9:]), to.Place, ""),
	} {
		if !errors.Is(err, fault.ErrCorrupt) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzLogCheck(f *testing.F) {
	log, from, to := sampleLog(f)
	f.Add(log)
	f.Fuzz(func(t *testing.T, records []byte) {
		err := oplog.NewCheck(from.Place).Continue(bytes.NewReader(records), to.Place, to.Fingerprint)
		if err == nil && len(records) != len(log) || err != nil && !errors.Is(err, fault.ErrCorrupt) {
			t.Errorf("%d bytes: %v", len(records), err)
		}
	})
}
