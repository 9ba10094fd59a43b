package codec

import (
	"fmt"
	"testing"
)

func TestSplitArgs(t *testing.T) {
	for line, want := range map[string]string{
		"":                     `[]`,
		" \t a  b\r\n":         `["a" "b"]`,
		`"" ''`:                `["" ""]`,
		`a"b c" d`:             `["ab c" "d"]`,
		`"\n\r\t\b\a\\\"\q"`:   `["\n\r\t\b\a\\\"q"]`,
		`"\x41\xfF\x4" "\xzz"`: `["A\xffx4" "xzz"]`,
		`'a\'b\n"'`:            `["a'b\\n\""]`,
		`a\nb`:                 `["a\\nb"]`,
	} {
		if args, ok := SplitArgs([]byte(line)); !ok || fmt.Sprintf("%q", args) != want {
			t.Errorf("%q: got %q %v, want %s", line, args, ok, want)
		}
	}
	for _, line := range []string{`"`, `'a`, `"a"b`, `'a''b'`, `"a\"`, `"a\`, `it's`} {
		if args, ok := SplitArgs([]byte(line)); ok {
			t.Errorf("%q gave %q", line, args)
		}
	}
}

func FuzzSplitArgs(f *testing.F) {
	f.Add([]byte(`set "a\x00" 'b c' d"e"`))
	f.Fuzz(func(t *testing.T, line []byte) {
		args, _ := SplitArgs(line)
		args = append(args, line)
		var quoted []byte
		for _, arg := range args {
			quoted = append(quoted, ` "`...)
			for _, c := range arg {
				quoted = fmt.Appendf(quoted, `\x%02x`, c)
			}
			quoted = append(quoted, '"')
		}
		if again, ok := SplitArgs(quoted); !ok || fmt.Sprintf("%q", again) != fmt.Sprintf("%q", args) {
			t.Errorf("%q came back as %q", args, again)
		}
	})
}
