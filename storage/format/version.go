package format

import "fmt"

// Version is the number of a storage format. Each format allows all that the one before it does.
type Version int

const (
	// First is the format of the first release.
	First Version = 1
	// Newest is the last format that this binary can read.
	Newest Version = 2
)

// RefuseUnknown returns an error if this binary cannot read the format, which is that of what holder names.
func (v Version) RefuseUnknown(holder string) error {
	if v > Newest {
		return fmt.Errorf("%s is in format %d, but this cairn reads only up to format %d: upgrade cairn", holder, v, Newest)
	}
	return nil
}
