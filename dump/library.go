package dump

import (
	"bytes"
	"crypto/rand"
	"io"
	"strings"

	"cairn/codec"
	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
)

// The store holds each library's source in a global record, and a stamp that is
// new with every change of them.
const (
	LibraryPrefix = "library:"
	LibraryStamp  = "libraries"
)

// storeLibrary stores the library of functions whose source is d.Text. It is compiled when it is first used.
func storeLibrary(d *types.Decoder, tx *storage.Tx) {
	switch name := libraryName(d.Text); {
	case name == "":
		d.Malformed("a library of functions has no name")
	case tx.Global(LibraryPrefix+name) != nil:
		d.Malformed("the library " + name + " comes twice")
	default:
		tx.SetGlobal(LibraryPrefix+name, d.Text)
		tx.SetGlobal(LibraryStamp, []byte(rand.Text()))
	}
}

// libraryName reads a first line such as "#!lua name=mine".
func libraryName(source []byte) string {
	const option = "name="
	line, _, _ := bytes.Cut(source, []byte("\n"))
	words, ok := codec.SplitArgs(line)
	if !ok || !bytes.HasPrefix(line, []byte("#!")) {
		return ""
	}
	for _, word := range words {
		if len(word) > len(option) && strings.EqualFold(string(word[:len(option)]), option) {
			return string(word[len(option):])
		}
	}
	return ""
}

// SaveFunctions writes an RDB file without keys, and unless they are wanted without libraries too.
func SaveFunctions(out io.Writer, snapshot *storage.Snapshot, wanted bool) error {
	w := rdb.NewWriter(out)
	w.Version, w.Compress = rdb.VersionOf(rdb.OpFunction), true
	w.Header()
	err := snapshot.Globals(LibraryPrefix, func(_ string, source []byte) error {
		if wanted {
			w.Byte(rdb.OpFunction)
			w.String(source)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return w.End()
}
