package server

import (
	"errors"
	"fmt"
	"strings"

	"cairn/storage"
	"cairn/types"
)

// replyError is an error reply. Its text is Redis's, and begins with the error code.
type replyError = types.Error

const (
	errSyntax      replyError = "ERR syntax error"
	errNotPositive replyError = "ERR value is out of range, must be positive"
	errDBIndex     replyError = "ERR DB index is out of range"
)

func errorf(format string, args ...any) error { return replyError(fmt.Sprintf(format, args...)) }

// errorText gives an error without a code of its own the general one.
func errorText(err error) string {
	if text, ok := errors.AsType[replyError](err); ok {
		return string(text)
	}
	if errors.Is(err, storage.ErrFollowing) {
		return string(errReadOnly)
	}
	if storage.IsDiskFull(err) {
		return string(errDiskFull)
	}
	return "ERR " + err.Error()
}

// errSubcommandSyntax is Redis's error for arguments that a subcommand's arity lets through.
func (c *call) errSubcommandSyntax() error {
	return errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.",
		quoteArg(c.args[1], 128), strings.ToUpper(string(c.args[0])))
}
