package fault

import (
	"errors"
	"fmt"
)

// DamageError says that a file of a store is not as it was written. It is an ErrCorrupt.
type DamageError struct {
	Path string
	Err  error
}

// Error names the file and what is wrong with it.
func (e *DamageError) Error() string {
	return ErrCorrupt.Error() + ": " + e.Path + ": " + e.Err.Error()
}

// Unwrap returns ErrCorrupt and the cause.
func (e *DamageError) Unwrap() []error { return []error{ErrCorrupt, e.Err} }

// Corruptf returns an ErrCorrupt that says what is wrong.
func Corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// ErrCorrupt is wrapped by errors about stored data that breaks the format.
var ErrCorrupt = errors.New("the stored data is corrupt")
