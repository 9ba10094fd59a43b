package replication

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
)

// What a node remembers is kept twice, so that one damaged or missing file costs nothing.
// Each note is a JSON object whose first member is a checksum of the rest.
const (
	noteName      = "REPLICATION"
	spareNoteName = noteName + ".spare"
	checksumStart = `{"checksum":"`
)

var errBadChecksum = errors.New("its checksum is wrong")

// encode cannot fail, and gives an object with at least one member.
func (r *remembered) encode() string {
	object, _ := json.Marshal(r)
	return withChecksum(string(object[1:]))
}

func withChecksum(members string) string {
	return fmt.Sprintf(`%s%08x",%s`, checksumStart, crc32.Checksum([]byte(members), castagnoli), members)
}

// decodeNote also takes a note without a checksum, as the first release wrote.
func decodeNote(text string) (r remembered, err error) {
	if _, members, _ := strings.Cut(text, ","); strings.HasPrefix(text, checksumStart) && text != withChecksum(members) {
		return r, errBadChecksum
	}
	return r, json.Unmarshal([]byte(text), &r)
}

// recall returns what the first sound note says, or nothing if there is no note. Intact
// says that both are as saving that would leave them.
func recall(read func(name string) (string, error)) (r remembered, intact bool, err error) {
	var texts []string
	found := false
	for _, name := range []string{noteName, spareNoteName} {
		text, failure := read(name)
		if texts = append(texts, text); failure == nil && text != "" && !found {
			var decoded remembered
			if decoded, failure = decodeNote(text); failure == nil {
				r, found = decoded, true
			}
		}
		if failure != nil {
			err = cmp.Or(err, fmt.Errorf("the file %s is damaged: %w", name, failure))
		}
	}
	if !found {
		return r, err == nil, err
	}
	return r, texts[0] == r.encode() && texts[1] == texts[0], nil
}
