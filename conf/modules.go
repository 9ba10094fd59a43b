package conf

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Bloom shapes a Bloom filter that is created without saying how.
type Bloom struct {
	ErrorRate           float64
	Capacity, Expansion int64
}

var bloomSettings = []*setting{
	effective("bf-error-rate", "0.01", errorRate, func(c *Config) *float64 { return &c.Bloom.ErrorRate },
		"Error rate of a Bloom filter that is created without one. More than 0.25 acts as 0.25."),
	effective("bf-initial-size", "100", integer(1, 1<<30), func(c *Config) *int64 { return &c.Bloom.Capacity },
		"Its capacity."),
	effective("bf-expansion-factor", "2", integer(0, 32768), func(c *Config) *int64 { return &c.Bloom.Expansion },
		"By how much it grows once it is full. 0 is not at all."),
}

var errorRate = syntax[float64]{
	format: func(rate float64) string { return strconv.FormatFloat(rate, 'g', -1, 64) },
	parse: func(s string) (float64, error) {
		rate, err := strconv.ParseFloat(s, 64)
		if inRange := rate > 0 && rate < 1; err != nil || !inRange {
			return 0, errors.New("argument must be a number between 0 and 1 exclusive")
		}
		return min(rate, 0.25), nil
	},
}

// module is one of those that Redis 8 bundles. cairn opens none of their files.
type module struct {
	file string // Without its folder, "lib" or extension.
	// lacking is its commands that cairn does not have.
	lacking string
	// settingPrefix begins those of its settings that have no effect. They differ between versions, so any is accepted.
	settingPrefix string
	// arguments are those of loadmodule that stand for a setting.
	arguments map[string]string
}

var bundledModules = []module{
	{"redisbloom", "CF.*, CMS.*, TOPK.* or TDIGEST.*", "cf-", map[string]string{"error_rate": "bf-error-rate", "initial_size": "bf-initial-size"}},
	{"redisearch", "FT.*", "search-", nil},
	{"rejson", "JSON.*", "json-", nil},
	{"redistimeseries", "TS.*", "ts-", nil},
}

func isModuleSetting(name string) bool {
	return slices.ContainsFunc(bundledModules, func(m module) bool { return strings.HasPrefix(name, m.settingPrefix) })
}

func (l *loader) loadModule(d directive) error {
	if len(d.words) == 0 {
		return errors.New("the module's path is missing")
	}
	file, _, _ := strings.Cut(strings.ToLower(filepath.Base(d.words[0])), ".")
	i := slices.IndexFunc(bundledModules, func(m module) bool { return m.file == strings.TrimPrefix(file, "lib") })
	if i < 0 {
		return unsupported("modules other than the four that Redis 8 bundles; remove the line if no client needs this one")
	}
	m := bundledModules[i]
	l.warn(d, m.file+" is not loaded, and cairn has no "+m.lacking+" commands")
	for pair := range slices.Chunk(d.words[1:], 2) {
		if name := m.arguments[strings.ToLower(pair[0])]; name != "" {
			l.apply(directive{name: name, words: pair[1:], source: d.source, line: d.line})
		}
	}
	return nil
}
