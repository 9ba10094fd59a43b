package storage

import "errors"

var (
	// ErrTooLarge is returned for a transaction that passes MaxTransactionBytes.
	ErrTooLarge = errors.New("the transaction writes more than 1.5 GB")
	// ErrClosed is returned to work that needs a store which is closing.
	ErrClosed = errors.New("the store is closed")
)
