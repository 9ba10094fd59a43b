package inspect

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// info is what an inspection needs of INFO ALL.
type info struct {
	// major and minor are those of redis_version, which Valkey has too.
	major, minor int
	keys         map[int]int64 // By database.
	modules      []string
	called       []string // Commands, with subcommands as "config|get".
}

// parseInfo passes over the lines that it cannot read.
func parseInfo(text string) info {
	parsed := info{keys: map[int]int64{}}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		var db int
		var keys int64
		if command, is := strings.CutPrefix(name, "cmdstat_"); is && !strings.HasPrefix(value, "calls=0,") {
			parsed.called = append(parsed.called, command)
		} else if name == "redis_version" {
			_, _ = fmt.Sscanf(value, "%d.%d", &parsed.major, &parsed.minor)
		} else if name == "module" {
			module, _, _ := strings.Cut(strings.TrimPrefix(value, "name="), ",")
			parsed.modules = append(parsed.modules, module)
		} else if _, err := fmt.Sscanf(line, "db%d:keys=%d", &db, &keys); err == nil && db >= 0 && keys >= 0 {
			parsed.keys[db] = keys
		}
	}
	return parsed
}

func (i info) isAtLeast(major, minor int) bool {
	return i.major > major || i.major == major && i.minor >= minor
}

// databases always has 0, since a proxy may leave the keyspace out of its INFO.
func (i info) databases() []int {
	return slices.Compact(append([]int{0}, slices.Sorted(maps.Keys(i.keys))...))
}
