package command

// AppendReplayedKeys appends the keys of a command that Redis has logged.
// For one that cairn lacks, such as a module's, that is taken to be its first argument.
func (t *Table) AppendReplayedKeys(keys, args [][]byte) [][]byte {
	spec, err := t.FindReplayed(args)
	if err != nil {
		return append(keys, args[1:min(2, len(args))]...)
	}
	return spec.AppendKeys(keys, args)
}
