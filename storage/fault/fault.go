// Package fault carries a failure out of code that returns no errors, such as a tree's, by a panic
// that a transaction recovers. It also has the errors for corrupt data, which all parts of a store share.
package fault

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// raised is the panic that carries an error out of a transaction's body.
type raised struct{ err error }

// Must panics with a fault if err is not nil. Catch, Guard or Explain turns the fault back into err.
func Must(err error) {
	if err != nil {
		panic(raised{err})
	}
}

// Catch returns the error of body, or that of a fault in it. Other panics pass through.
func Catch(body func() error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = cause(recovered)
			if err == nil {
				panic(recovered)
			}
		}
	}()
	return body()
}

// cause returns the error that a recovered panic carries, or nil if Must did not raise it.
func cause(recovered any) error {
	f, _ := recovered.(raised)
	return f.err
}

// ErrInternal is wrapped when a bug panicked in a transaction. Nothing was written.
var ErrInternal = errors.New("internal error")

// Explain turns any recovered panic into an error, and logs one that is no fault. Nothing shared
// has changed before a commit, so even a bug costs only its own transaction.
func Explain(recovered any, log *slog.Logger) error {
	if err := cause(recovered); err != nil {
		return err
	}
	log.Error("a transaction panicked", "cause", recovered, "stack", string(debug.Stack()))
	return fmt.Errorf("%w: %v", ErrInternal, recovered)
}

// Guard is like Catch, but returns any other panic as Explain does.
func Guard(log *slog.Logger, body func() error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = Explain(recovered, log)
		}
	}()
	return body()
}
