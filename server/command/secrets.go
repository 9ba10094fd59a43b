package command

var redacted = []byte("(redacted)")

// SecretFrom is the secret of a row whose arguments from index first on are all hidden.
func SecretFrom(first int) func([][]byte, int) bool {
	return func(_ [][]byte, i int) bool { return i >= first }
}

// SecretAfter is the secret of a row that hides the count arguments after token.
func SecretAfter(token string, count int) func([][]byte, int) bool {
	return func(args [][]byte, i int) bool {
		for at := max(1, i-count); at < i; at++ {
			if Is(args[at], token) {
				return true
			}
		}
		return false
	}
}

// ShownArg is args[i] as others may see it.
func (s *Spec) ShownArg(args [][]byte, i int) []byte {
	if s.Secret != nil && s.Secret(args, i) {
		return redacted
	}
	return args[i]
}
