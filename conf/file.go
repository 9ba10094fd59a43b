package conf

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cast"
	"github.com/spf13/viper"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cairn/codec"
)

const redisFormat = "conf"

// admitRedisFormat must come before viper reads such a file, since it refuses a format that is not on its list.
var admitRedisFormat = sync.OnceFunc(func() { viper.SupportedExts = append(viper.SupportedExts, redisFormat) })

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readFile(path string) ([]directive, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseFile(path, content)
}

// parseFile returns a file's directives in order. Its extension gives its format.
func parseFile(path string, content []byte) ([]directive, error) {
	source, err := decodeText(path, content)
	if err != nil {
		return nil, err
	}
	v, err := decode(path, source)
	if err != nil {
		return nil, err
	}
	var directives []directive
	for _, name := range v.AllKeys() {
		if lines, ok := v.Get(name).([]directive); ok {
			directives = append(directives, lines...)
			continue
		}
		d := directive{name: name, source: path, line: lineOfKey(source, name)}
		d.words, d.flaw = wordsOfValue(name, v.Get(name))
		directives = append(directives, d)
	}
	slices.SortFunc(directives, func(a, b directive) int { return cmp.Or(a.line-b.line, cmp.Compare(a.name, b.name)) })
	return directives, nil
}

// decodeText returns UTF-8 whose lines end in "\n".
func decodeText(path string, content []byte) (string, error) {
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return newlines.Replace(string(content)), nil
}

func formatOf(path string) string {
	format := strings.TrimPrefix(strings.ToLower(filepath.Ext(path)), ".")
	if format != "yaml" && format != "yml" && format != "toml" {
		return redisFormat
	}
	return format
}

func decode(path, source string) (*viper.Viper, error) {
	admitRedisFormat()
	format := formatOf(path)
	codecs := viper.NewCodecRegistry()
	if err := codecs.RegisterCodec(redisFormat, redisCodec{path}); err != nil {
		return nil, err
	}
	v := viper.NewWithOptions(viper.WithCodecRegistry(codecs))
	v.SetConfigType(format)
	err := v.ReadConfig(strings.NewReader(source))
	if err == nil {
		return v, nil
	}
	err = cmp.Or(errors.Unwrap(err), err) // Viper's own words add nothing.
	where := directive{source: path}      // YAML's errors name their line themselves.
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		where.line, _ = located.Position()
	}
	return nil, fmt.Errorf("%s: %w", where.place(), err)
}

// redisCodec decodes redis.conf syntax. Since a name may repeat, its value is its []directive.
type redisCodec struct{ path string }

func (r redisCodec) Decode(content []byte, values map[string]any) error {
	for i, line := range strings.Split(string(content), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		d := directive{source: r.path, line: i + 1}
		if words, balanced := splitWords(line); balanced && len(words) > 0 {
			d.name, d.words = strings.ToLower(words[0]), words[1:]
		} else {
			d.flaw = errQuotes
		}
		earlier, _ := values[d.name].([]directive)
		values[d.name] = append(earlier, d)
	}
	return nil
}

// splitWords reads one line of redis.conf syntax.
func splitWords(line string) (words []string, balanced bool) {
	args, balanced := codec.SplitArgs([]byte(line))
	for _, arg := range args {
		words = append(words, string(arg))
	}
	return words, balanced
}

func (redisCodec) Encode(map[string]any) ([]byte, error) { return nil, errors.ErrUnsupported }

// lineOfKey finds a YAML or TOML key, whose place viper does not keep, or returns 0.
func lineOfKey(source, name string) int {
	top, _, _ := strings.Cut(strings.ToValidUTF8(name, ""), ".")
	at := regexp.MustCompile(`(?im)^[ \t"'\[]*` + regexp.QuoteMeta(top) + `[ \t"']*[:=.\]]`).FindStringIndex(source)
	if at == nil {
		return 0
	}
	return 1 + strings.Count(source[:at[0]], "\n")
}

// wordsOfValue spells a YAML or TOML value as redis.conf would.
func wordsOfValue(name string, value any) ([]string, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case string:
		return []string{value}, nil
	case []any:
		var words []string
		for _, element := range value {
			more, err := wordsOfValue(name, element)
			if err != nil {
				return nil, err
			}
			words = append(words, more...)
		}
		return words, nil
	}
	if s := settingsByName[name]; s != nil && s.shape == verbatim {
		return nil, errors.New("the value must be in quotes")
	}
	if b, ok := value.(bool); ok {
		return []string{yesNo.format(b)}, nil
	}
	word, err := cast.ToStringE(value)
	if err != nil {
		return nil, errors.New("the value must be a string, a number, a boolean or a list of them")
	}
	return []string{word}, nil
}
