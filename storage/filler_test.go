package storage

import (
	"fmt"
	"testing"
)

func TestFillerKnowsWhichKeysItWrote(t *testing.T) {
	const keys, batch = 20_000, 100
	options := Options{Dir: t.TempDir(), Settings: Settings{MemoryBytes: 1 << 20}}
	pass := func(f *Filler, db int, want bool) error {
		for from := 0; from < keys; from += batch {
			if err := f.Run(func(*Tx) error {
				for i := from; i < from+batch; i++ {
					key := f.Key(db, fmt.Append(nil, i))
					if key.Exists() != want {
						return fmt.Errorf("key %d of database %d exists: %v", i, db, key.Exists())
					}
					key.SetBytes(1, []byte("v"), 0)
				}
				return nil
			}); err != nil {
				return err
			}
		}
		return nil
	}
	err := Build(options, func(s *Store) error {
		first := s.NewFiller()
		for _, err := range []error{pass(first, 0, false), pass(first, 1, false), pass(first, 0, true), pass(s.NewFiller(), 1, true)} {
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if report, err := Check(options, func(Key) error { return nil }); err != nil || report.Keys != 2*keys {
		t.Errorf("got %+v, %v", report, err)
	}
}
