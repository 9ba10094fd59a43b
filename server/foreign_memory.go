package server

// ForeignBytes is about how much of the process's private memory is not Go's, or 0 if that is not known.
func ForeignBytes() int64 {
	_, private, _ := residentBytes() // It is 0 after an error.
	return max(0, private-runtimeBytes())
}
