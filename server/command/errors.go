package command

import (
	"errors"
	"fmt"
	"strings"

	"cairn/storage"
	"cairn/types"
)

// Error is an error reply. Its text is Redis's, and begins with the error code.
type Error = types.Error

const (
	ErrSyntax      Error = "ERR syntax error"
	ErrNotPositive Error = "ERR value is out of range, must be positive"
	ErrDBIndex     Error = "ERR DB index is out of range"
	ErrReadOnly    Error = "READONLY You can't write against a read only replica."
	ErrRoleChanged Error = "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"
	// errDiskFull is Redis's text for the same trouble.
	errDiskFull Error = "MISCONF Errors writing to the AOF file: No space left on device"
)

// Errorf formats an error reply, whose text begins with its code.
func Errorf(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// ErrorText gives an error without a code of its own the general one.
func ErrorText(err error) string {
	if text, ok := errors.AsType[Error](err); ok {
		return string(text)
	}
	if errors.Is(err, storage.ErrFollowing) {
		return string(ErrReadOnly)
	}
	if storage.IsDiskFull(err) {
		return string(errDiskFull)
	}
	return "ERR " + err.Error()
}

// ErrSubcommandSyntax is Redis's error for arguments that a subcommand's arity lets through.
func (c *Call) ErrSubcommandSyntax() error {
	return Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.",
		QuoteArg(c.Args[1], 128), strings.ToUpper(string(c.Args[0])))
}
