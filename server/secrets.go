package server

var redacted = []byte("(redacted)")

// secretFrom is the secret of a row whose arguments from index first on are all hidden.
func secretFrom(first int) func([][]byte, int) bool {
	return func(_ [][]byte, i int) bool { return i >= first }
}

// secretAfter is the secret of a row that hides the count arguments after token.
func secretAfter(token string, count int) func([][]byte, int) bool {
	return func(args [][]byte, i int) bool {
		for at := max(1, i-count); at < i; at++ {
			if is(args[at], token) {
				return true
			}
		}
		return false
	}
}

// shownArg is args[i] as others may see it.
func (c *command) shownArg(args [][]byte, i int) []byte {
	if c.secret != nil && c.secret(args, i) {
		return redacted
	}
	return args[i]
}
