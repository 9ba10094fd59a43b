package replication

import (
	"reflect"
	"testing"
)

var sampleNote = remembered{Seed: "seed", Watched: true, InSync: []string{"a", "b"}, Followed: followed{Address: "host:1", Folder: "f"}}

func recallFrom(first, spare string) recollection {
	return recall(func(name string) (string, error) {
		return map[string]string{noteName: first, spareNoteName: spare}[name], nil
	})
}

func TestNoFlippedBitOrCutInOneNoteChangesWhatIsRecalled(t *testing.T) {
	sound := sampleNote.encode()
	for bit := range 8 * len(sound) {
		flipped := []byte(sound)
		flipped[bit/8] ^= 1 << (bit % 8)
		for _, damaged := range []string{string(flipped), sound[:bit/8]} {
			for _, r := range []recollection{recallFrom(damaged, sound), recallFrom(sound, damaged)} {
				if !reflect.DeepEqual(r.remembered, sampleNote) || r.intact {
					t.Fatalf("beside %q, it recalls %+v", damaged, r)
				}
			}
		}
	}
}

func TestANoteOfTheFirstReleaseComesBeforeTheSpare(t *testing.T) {
	r := recallFrom(`{"seed":"later","in_sync":["c"]}`, sampleNote.encode())
	if want := (remembered{Seed: "later", InSync: []string{"c"}}); !reflect.DeepEqual(r.remembered, want) || r.damage != nil {
		t.Fatalf("it recalls %+v", r)
	}
}

func TestASettingIsNotTakenForChangedByAnUpgrade(t *testing.T) {
	r := recallFrom(`{"seed":"s","followed":{"address":"successor:1","folder":"f"}}`, "")
	if r.isMovedBy("stale:1") {
		t.Error("a setting that the first release did not record lets its primary replace the data")
	}
}

func FuzzNote(f *testing.F) {
	f.Add(sampleNote.encode())
	f.Add(`{"watched":true}`)
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := decodeNote(text); err == nil && !recallFrom(r.encode(), r.encode()).intact {
			t.Fatalf("%q does not read back", r.encode())
		}
	})
}
