package storage

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"

	"cairn/storage/catalog"
	"cairn/storage/crashfs"
	"cairn/storage/datadir"
	"cairn/storage/fault"
	"cairn/storage/tables"
)

// storedFiles are the files of a base, as a backup or a replica gets them.
type storedFiles map[string][]byte

func (f *fixture) storeBase() (storedFiles, catalog.Place) {
	f.write(func(tx *Tx) { fill(tx.Key([]byte("large"))) })
	base, err := f.Base()
	f.require(err)
	files := storedFiles{}
	for _, file := range base.Files {
		content, err := base.Open(file.Name)
		f.require(err)
		files[file.Name], err = io.ReadAll(content)
		f.require(errors.Join(err, content.Close()))
	}
	f.require(base.Close())
	return files, base.Place
}

func (files storedFiles) addEach(add func(string, io.Reader) error) (err error) {
	for name, content := range files {
		err = errors.Join(err, add(name, bytes.NewReader(content)))
	}
	return err
}

func (files storedFiles) check(t *testing.T, place catalog.Place) (err error) {
	base := tables.StoredBase{}
	for name, content := range files {
		base[name] = io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
	}
	for name := range files {
		if datadir.IsTable(name) {
			err = errors.Join(err, base.CheckTable(t.Context(), name))
		}
	}
	return errors.Join(err, base.CheckPlace(place))
}

func TestADamagedTableIsNeitherCopiedNorRestored(t *testing.T) {
	files, _ := newFixture(t).storeBase()
	largest := ""
	for name, content := range files {
		if datadir.IsTable(name) && len(content) > len(files[largest]) {
			largest = name
		}
	}
	files[largest][len(files[largest])/3] ^= 4
	into := (&fixture{t: t, fs: crashfs.New()}).options()
	from := Restoration{Base: files.addEach, Log: func(*Replay) error { return nil }}
	for _, err := range []error{Copy(into, files.addEach), Restore(into, from)} {
		if !errors.Is(err, fault.ErrCorrupt) || !strings.Contains(err.Error(), largest) || HasData(into) {
			t.Errorf("got %v", err)
		}
	}
	from.AcceptDamage = true
	if err := Restore(into, from); err != nil {
		t.Errorf("accepting damage: %v", err)
	}
}

func TestAStoredBaseFailsItsCheckAfterAnyDamage(t *testing.T) {
	f := newFixture(t)
	sound, place := f.storeBase()
	f.require(sound.check(t, place))
	if err := sound.check(t, catalog.Place{History: "other", Position: place.Position}); !errors.Is(err, fault.ErrCorrupt) {
		t.Errorf("at another place: %v", err)
	}
	for name, content := range sound {
		if !datadir.IsTable(name) && !strings.HasPrefix(name, "MANIFEST") {
			continue
		}
		flipped := bytes.Clone(content)
		flipped[len(content)/2] ^= 1
		for how, damaged := range map[string][]byte{"a flipped bit": flipped, "a cut": content[:len(content)/2], "no file": nil} {
			files := maps.Clone(sound)
			if files[name] = damaged; damaged == nil {
				delete(files, name)
			}
			if err := files.check(t, place); !errors.Is(err, fault.ErrCorrupt) {
				t.Errorf("%s for %s: %v", how, name, err)
			}
		}
	}
}

func TestTheFirstHistoryAndTheTimesOfTheOthersAreKept(t *testing.T) {
	f := newFixture(t)
	first := f.Histories()[0].ID
	for range catalog.KeptHistories + 2 {
		f.clock.Add(1)
		f.require(f.NewTx().commitNewHistory())
	}
	f.close()
	f.open()
	mark, err := f.SealLog(0)
	f.require(err)
	if mark.Origin != first || len(mark.Histories) != catalog.KeptHistories || mark.Histories[catalog.KeptHistories-1].Time != f.clock.Load() {
		t.Errorf("the origin is %q, want %q, of %v", mark.Origin, first, mark.Histories)
	}
}
