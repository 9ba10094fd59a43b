package storage

import (
	"errors"
	"fmt"
)

var (
	// ErrCorrupt is wrapped by errors about stored data that breaks the format.
	ErrCorrupt = errors.New("the stored data is corrupt")
	// ErrTooLarge is returned for a transaction that passes MaxTransactionBytes.
	ErrTooLarge = errors.New("the transaction writes more than 1.5 GB")
	// ErrInternal is wrapped when a bug panicked in a transaction. Nothing was written.
	ErrInternal = errors.New("internal error")
	// ErrUnfinished is returned by Open for what a Build left when its process died.
	ErrUnfinished = errors.New("an import or a restore did not finish: run it again, or remove this folder to start empty")
	// ErrClosed is returned to work that needs a store which is closing.
	ErrClosed = errors.New("the store is closed")
)

// fault is the panic that carries an error out of a transaction's body.
type fault struct{ err error }

func must(err error) {
	if err != nil {
		panic(fault{err})
	}
}

func corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}
