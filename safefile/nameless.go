package safefile

import (
	"errors"
	"os"
)

// Nameless creates a file in dir that lasts only while it is open, so that no crash leaves it behind.
func Nameless(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "nameless-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
