package conf

import (
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Snapshots is the settings of Redis's files: those that cairn saves, and those
// that its first start imports.
type Snapshots struct {
	Filename    string
	Compression string // "yes", "no" or "zstd".
	Rules       string // Pairs of numbers, with spaces between them. See EachRule.

	AppendOnly       bool
	AppendDirname    string
	AppendFilename   string
	AOFLoadTruncated bool
	// LeaveOutUnsupported applies to following a Redis too.
	LeaveOutUnsupported bool
}

var snapshotSettings = []*setting{
	effective("save", "", saveRules, func(c *Config) *string { return &c.Snapshots.Rules },
		"Pairs of seconds and changes. A [snapshot](snapshots.md) is saved once both of a pair have passed since the last. Several lines add up, and `save \"\"` drops those before it."),
	effective("dbfilename", "dump.rdb", filename("dbfilename can't be a path, just a filename"), func(c *Config) *string { return &c.Snapshots.Filename },
		"Name of the snapshot in `dir`, which the first start imports and SAVE replaces.").privileged(),
	effective("rdbcompression", "yes", compression, func(c *Config) *string { return &c.Snapshots.Compression },
		"`yes` packs a snapshot's strings with LZF. `zstd` packs the whole file, and adds `.zst` to its name."),
	effective("appendonly", "no", yesNo, func(c *Config) *bool { return &c.Snapshots.AppendOnly },
		"Whether the first start imports Redis's AOF rather than its snapshot. cairn's own log is always on."),
	effective("appenddirname", "appendonlydir", filename("appenddirname can't be a path, just a dirname"), func(c *Config) *string { return &c.Snapshots.AppendDirname },
		"Folder in `dir` where the first start looks for an AOF.").immutable(),
	effective("appendfilename", "appendonly.aof", filename("appendfilename can't be a path, just a filename"), func(c *Config) *string { return &c.Snapshots.AppendFilename },
		"Name of that AOF.").immutable(),
	effective("aof-load-truncated", "yes", yesNo, func(c *Config) *bool { return &c.Snapshots.AOFLoadTruncated },
		"Whether an AOF that ends within a command or a transaction is imported without that part."),
	effective("leave-out-unsupported", "no", yesNo, func(c *Config) *bool { return &c.Snapshots.LeaveOutUnsupported },
		"Whether an import, or the following of a Redis, [leaves out](snapshots.md#leaving-keys-out) what cairn cannot hold, instead of stopping."),
}

func filename(complaint string) syntax[string] {
	return normalized(verbatim, func(s string) (string, error) {
		if strings.ContainsAny(s, `/\`) {
			return "", errors.New(complaint)
		}
		return s, nil
	})
}

var compression = normalized(oneWord, func(s string) (string, error) {
	if s = strings.ToLower(s); s == "zstd" {
		return s, nil
	}
	_, err := yesNo.parse(s)
	return s, err
})

// EachRule yields the seconds and the changes of each rule of the setting save.
func (s *Snapshots) EachRule() iter.Seq2[int64, int64] {
	return func(yield func(seconds, changes int64) bool) {
		for rule := range slices.Chunk(strings.Fields(s.Rules), 2) {
			seconds, _ := strconv.ParseInt(rule[0], 10, 64) // saveRules has checked both.
			changes, _ := strconv.ParseInt(rule[1], 10, 64)
			if !yield(seconds, changes) {
				return
			}
		}
	}
}
