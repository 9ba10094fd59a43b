package conf

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/configuration.md")

func TestRowsAreUniqueAndTheirDefaultsValid(t *testing.T) {
	for _, s := range settings {
		for _, name := range s.names() {
			if settingsByName[name] != s {
				t.Errorf("%s is declared twice", name)
			}
		}
		config := Default()
		before := s.get(config)
		if err := s.set(config, s.initial); err != nil || s.get(config) != before {
			t.Errorf("%s: setting its default %q gives %q, %v", s.name, s.initial, s.get(config), err)
		}
	}
}

func TestDocumentationListsTheTable(t *testing.T) {
	const path, marker = "../docs/configuration.md", "<!-- The rest is written by: go test ./conf -update -->\n"
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(content), marker)
	want := prose + marker + reference()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(content) != want {
		t.Errorf("%s is out of date: run go test ./conf -update", path)
	}
}

func reference() string {
	names := func(s *setting) string { return "`" + strings.Join(s.names(), "` or `") + "`" }
	initial := func(s *setting) string {
		if s.initial == "" {
			return "`\"\"`"
		}
		return "`" + s.initial + "`"
	}
	page := "\n## Settings\n\n| Name | Default | CONFIG SET | Meaning |\n|---|---|---|---|\n"
	for _, s := range effectiveSettings {
		page += fmt.Sprintf("| %s | %s | %s | %s |\n", names(s), initial(s), yesNo.format(s.frozen == nil), s.doc)
	}
	page += "\n## Refused settings\n\nAny other value stops the start, or fails CONFIG SET.\n\n" +
		"| Name | Accepted value | cairn does not support | What to do |\n|---|---|---|---|\n"
	for _, s := range refusedSettings {
		page += fmt.Sprintf("| %s | %s | %s | %s |\n", names(s), initial(s), s.doc, s.remedy)
	}
	page += "\n## Settings without effect\n\nThese are validated as in Redis or Valkey, are logged once, and read back.\n\n"
	for row := range slices.Chunk(ignoredSettings, 4) {
		for _, s := range row {
			page += names(s) + ", "
		}
		page = strings.TrimSpace(page) + "\n"
	}
	return strings.TrimSuffix(page, ",\n") + ".\n"
}
