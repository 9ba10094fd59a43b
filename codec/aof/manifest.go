package aof

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"cairn/codec"
)

// ManifestSuffix follows the setting appendfilename in a manifest's name.
const ManifestSuffix = ".manifest"

const (
	maxManifestLineBytes = 4 << 10
	maxParts             = 1 << 16
)

// ReadManifest returns the names of the files to load, in order: the base, if there
// is one, and then the increments. Each is a plain name within the manifest's folder.
func ReadManifest(in io.Reader) (names []string, err error) {
	var m manifest
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxManifestLineBytes)
	for number := 1; lines.Scan(); number++ {
		if err := m.add(lines.Bytes()); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	if len(m.names) == 0 {
		return nil, errors.New("the manifest lists no files")
	}
	if sorted := slices.Sorted(slices.Values(m.names)); len(slices.Compact(sorted)) < len(m.names) {
		return nil, errors.New("the manifest lists a file twice")
	}
	return m.names, nil
}

type manifest struct {
	names        []string
	hasBase      bool
	lastSequence int64 // Of the increments.
}

func (m *manifest) add(line []byte) error {
	if bytes.HasPrefix(line, []byte("#")) {
		return nil
	}
	words, ok := codec.SplitArgs(line)
	if !ok || len(words)%2 != 0 {
		return errors.New("it is not a list of names and values")
	}
	var name, kind string
	var sequence int64
	for pair := range slices.Chunk(words, 2) { // Other fields are for replication.
		switch strings.ToLower(string(pair[0])) {
		case "file":
			name = string(pair[1])
		case "seq":
			sequence, _ = codec.ParseInt(pair[1])
		case "type":
			kind = string(pair[1])
		}
	}
	switch {
	case name == "" || kind == "" || sequence < 1:
		return errors.New("it needs a file, a seq and a type")
	case name == "." || name == ".." || strings.ContainsAny(name, "/\\\x00"):
		return fmt.Errorf("%q is a path, not a file's name", name)
	case len(m.names) == maxParts:
		return errors.New("there are too many files")
	}
	return m.addPart(name, kind, sequence)
}

func (m *manifest) addPart(name, kind string, sequence int64) error {
	switch kind {
	case "b":
		if m.hasBase {
			return errors.New("there is a second base")
		}
		m.names, m.hasBase = slices.Insert(m.names, 0, name), true
	case "i":
		if sequence <= m.lastSequence {
			return errors.New("the increments are out of order")
		}
		m.names, m.lastSequence = append(m.names, name), sequence
	case "h": // History, which a rewrite has replaced.
	default:
		return fmt.Errorf("the type %q is unknown", kind)
	}
	return nil
}
