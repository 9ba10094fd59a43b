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
	err = json.Unmarshal([]byte(text), &r)
	return r, err
}

// recollection is what the first sound note says.
type recollection struct {
	remembered
	found bool
	// intact says that both notes are as saving would leave them, or that there are none.
	intact bool
	damage error
}

func recall(read func(name string) (string, error)) (r recollection) {
	var texts []string
	for _, name := range []string{noteName, spareNoteName} {
		text, err := read(name)
		if texts = append(texts, text); err == nil && text != "" {
			var decoded remembered
			if decoded, err = decodeNote(text); err == nil && !r.found {
				r.remembered, r.found = decoded, true
			}
		}
		if err != nil {
			r.damage = cmp.Or(r.damage, fmt.Errorf("the file %s is damaged: %w", name, err))
		}
	}
	if r.found && texts[0] == "" {
		r.damage = cmp.Or(r.damage, fmt.Errorf("the file %s is missing or empty", noteName))
	}
	r.intact = r.damage == nil && (!r.found || texts[0] == r.encode() && texts[1] == texts[0])
	return r
}
