package conf

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestExampleFileShowsTheRealDefaults(t *testing.T) {
	content, err := os.ReadFile("../cairn.conf")
	if err != nil {
		t.Fatal(err)
	}
	example := string(content)
	// The release script and the Dockerfile edit these lines.
	for _, line := range []string{"\n#dir .\n", "\n#bind "} {
		if !strings.Contains(example, line) {
			t.Errorf("cairn.conf lacks %q", line)
		}
	}
	uncommented := regexp.MustCompile(`(?m)^#(\S)`).ReplaceAllString(example, "$1")
	for form, text := range map[string]string{"as it is": example, "with its defaults in force": uncommented} {
		t.Run(form, func(t *testing.T) {
			got, warnings, err := load(t, files{"cairn.conf": text}, "cairn.conf")
			if err != nil || len(warnings) > 0 || len(got.Ignored()) > 0 {
				t.Fatalf("error %v, warnings %q, or a setting without effect", err, warnings)
			}
			want, _, err := Load(nil, nil)
			if err != nil {
				t.Fatal(err)
			}
			for _, s := range settings {
				if s.get(got) != s.get(want) || s.isStated(got) != s.isStated(want) {
					t.Errorf("%s is %q, but its default is %q", s.name, s.get(got), s.get(want))
				}
			}
		})
	}
}
