package server

import (
	"bytes"
	"fmt"
	"strings"
)

// findCommand returns the row that args ask for. With an error about arity it
// returns the row too.
func findCommand(args [][]byte) (*command, error) {
	found := lookup(commandsByName, args[0])
	if found == nil {
		return nil, unknownCommand(args)
	}
	if found.subcommandsByName != nil && len(args) > 1 {
		parent := found
		if found = lookup(parent.subcommandsByName, args[1]); found == nil {
			return nil, errorf("ERR unknown subcommand '%s'. Try %s HELP.", quoteArg(args[1], 128), strings.ToUpper(parent.name))
		}
	}
	if n := len(args); n != found.arity && (found.arity > 0 || n < -found.arity) {
		return found, found.errArity()
	}
	return found, nil
}

func unknownCommand(args [][]byte) error {
	const shownBytes = 128
	text := fmt.Sprintf("ERR unknown command '%s'", quoteArg(args[0], shownBytes))
	var shown []byte
	for _, arg := range args[1:] {
		if len(shown) >= shownBytes {
			break
		}
		shown = fmt.Appendf(shown, "'%s' ", quoteArg(arg, shownBytes-len(shown)))
	}
	if len(args) > 1 {
		text += ", with args beginning with: " + string(shown)
	}
	return replyError(text)
}

// quoteArg is an argument as Redis repeats it in an error: up to its first zero
// byte, and no longer than limit.
func quoteArg(arg []byte, limit int) []byte {
	arg, _, _ = bytes.Cut(arg[:min(limit, len(arg))], []byte{0})
	return arg
}
