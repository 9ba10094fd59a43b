package compare

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"cairn/compare/wire"
	"cairn/types/hll"
)

// firstChunkBytes holds any HyperLogLog.
const firstChunkBytes = 64 << 10

func (l *lane) compareString() error {
	for offset, size := 0, firstChunkBytes; ; offset, size = offset+size, pageBytes {
		words := []string{"GETRANGE", l.name, strconv.Itoa(offset), strconv.Itoa(offset + size - 1)}
		a, b, err := l.askBoth(wire.Shape{}, words...)
		if err != nil {
			return err
		}
		if !a.Same(b) {
			return l.describeChunks(offset, size, words, a, b)
		}
		if a.Bytes() < size {
			return nil
		}
	}
}

// describeChunks finds out how two chunks of a string differ. The command words fetches them again.
func (l *lane) describeChunks(offset, size int, words []string, a, b wire.Reply) error {
	isWholeValue := offset == 0 && max(a.Bytes(), b.Bytes()) < size
	areHLLs := isWholeValue && strings.HasPrefix(a.Text, "HYLL") && strings.HasPrefix(b.Text, "HYLL")
	if isWholeValue && !areHLLs && a.Text != b.Text {
		return differsIn("value", a, b)
	}
	a, b, err := l.askBoth(wire.Shape{WholeEvery: 1}, words...)
	switch {
	case err != nil:
		return err
	case areHLLs && hll.Same([]byte(a.Text), []byte(b.Text)):
		return nil
	case areHLLs:
		return differsIn("HyperLogLog", digestOf(a.Text), digestOf(b.Text))
	case a.Same(b):
		return errChanged
	}
	return differsFrom("value", offset, a.Text, b.Text)
}

// differsFrom quotes two texts from where they part. They begin at that offset of what is being compared.
func differsFrom(what string, offset int, a, b string) difference {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	for back := 1; back < utf8.UTFMax && back <= same; back++ { // Begin with a whole character.
		if tail := a[same-back : same]; utf8.RuneStart(tail[0]) && !utf8.FullRuneInString(tail) {
			same -= back
			break
		}
	}
	return differsIn(fmt.Sprintf("%s from byte %d on", what, offset+same), excerptOf(a[same:]), excerptOf(b[same:]))
}

func excerptOf(rest string) string {
	if rest == "" {
		return "nothing"
	}
	return wire.Excerpt(rest)
}

// digestOf stands for bytes that would tell a person nothing, and changes when they do.
func digestOf(text string) string { return fmt.Sprintf("hash %08x", uint32(xxh3.HashString(text))) }

// cairnBloomMagic begins the first piece of a filter in cairn's layout.
const cairnBloomMagic = "cBF1"

func (l *lane) compareBloomFilter() error {
	for cursor := "0"; ; {
		a, b, err := l.askBoth(wire.Shape{}, "BF.SCANDUMP", l.name, cursor)
		if err != nil {
			return err
		}
		pieceA, pieceB := a.Item(1), b.Item(1)
		if cursor == "0" && strings.HasPrefix(pieceA.Text, cairnBloomMagic) != strings.HasPrefix(pieceB.Text, cairnBloomMagic) {
			return errors.New("cairn and Redis lay out a Bloom filter's bits differently")
		}
		if !pieceA.Same(pieceB) || !a.Item(0).Same(b.Item(0)) {
			what := "Bloom filter's bits"
			if cursor == "0" {
				what = "Bloom filter's options or count of items"
			}
			return differsIn(what, digestOf(pieceA.String()), digestOf(pieceB.String()))
		}
		if cursor = a.Item(0).String(); cursor == "0" {
			return nil
		}
	}
}
