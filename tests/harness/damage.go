package harness

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
)

// Damage is a way in which a file goes bad.
type Damage int

// The kinds of damage. All but MissingFile change the file in place, as a disk would, so hard links and open files see it.
const (
	FlippedBit Damage = iota
	ZeroedPage
	CutShort
	MissingFile
	// Damages is how many kinds there are.
	Damages
)

const pageBytes = 4096

func (d Damage) String() string {
	return [...]string{"a flipped bit", "a zeroed page", "a cut", "a missing file"}[d]
}

// Deal damages a file at a random place before the zeros that it may end with, and describes what it did.
func (d Damage) Deal(t testing.TB, path string, random *rand.Rand) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	used := len(content)
	for used > 1 && content[used-1] == 0 {
		used--
	}
	offset := random.Int64N(int64(max(used, 1)))
	d.DealAt(t, path, offset)
	return fmt.Sprintf("%s at %d of %d in %s", d, offset, used, path)
}

// DealAt damages a file at an offset, or in the page that holds it.
func (d Damage) DealAt(t testing.TB, path string, offset int64) {
	t.Helper()
	if err := d.deal(path, offset); err != nil {
		t.Fatal(err)
	}
}

func (d Damage) deal(path string, offset int64) error {
	switch d {
	case MissingFile:
		return os.Remove(path)
	case CutShort:
		return os.Truncate(path, offset)
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	page, start := make([]byte, pageBytes), offset-offset%pageBytes
	n, _ := file.ReadAt(page, start) // The last page is short.
	if d == ZeroedPage {
		clear(page)
		_, err = file.WriteAt(page[:n], start)
	} else {
		_, err = file.WriteAt([]byte{page[offset-start] ^ 1<<(offset%8)}, offset)
	}
	return cmp.Or(err, file.Sync(), file.Close())
}
