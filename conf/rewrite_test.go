package conf

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// rewriteWith loads a file, makes changes and rewrites it. It returns the file's new content.
func rewriteWith(t *testing.T, name, content string, changes ...Pair) (string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{name: content, "other.conf": "timeout 5\n", "saves.conf": "save 2 2\n", "users.conf": "user app on\n"} {
		if err := os.WriteFile(path, []byte(text), 0o640); err != nil {
			t.Fatal(err)
		}
	}
	config, _, err := Load([]string{name}, nil)
	if err == nil {
		config, err = config.With(changes...)
	}
	if err != nil {
		t.Fatal(err)
	}
	failure := config.Rewrite(nil)
	loaded, _, err := Load([]string{name}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range settings {
		if failure == nil && s.get(loaded) != s.get(config) {
			t.Errorf("%s loads as %q, want %q", s.name, s.get(loaded), s.get(config))
		}
	}
	written, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(written), failure
}

func TestRewriteChangesOnlyWhatItMust(t *testing.T) {
	const stock, added = "appendonly no\nappendfsync everysec\n", rewriteMarker + "\n"
	for _, c := range []struct {
		before string
		change Pair
		after  string
	}{
		{"# it's\n\nmaxmemory 2gb\nTIMEOUT 1\n# port 1\ntimeout 2", Pair{"timeout", "3"}, "# it's\n\nmaxmemory 2gb\ntimeout 3\n# port 1\n"},
		{"port 1\r\n", Pair{"bind", ""}, "port 1\r\n" + rewriteMarker + "\r\nbind \"\"\r\n"},
		{"hash-max-ziplist-value 1\n", Pair{"hash-max-listpack-value", "2"}, "hash-max-listpack-value 2\n"},
		{"timeout 1\ninclude other.conf\n", Pair{"timeout", "9"}, "include other.conf\n" + added + "timeout 9\n"},
		{"", Pair{"requirepass", "a\nport 1"}, added + `requirepass "a\nport 1"` + "\n"},
		{stock, Pair{"timeout", "0"}, stock},
		{stock, Pair{"appendonly", "yes"}, "appendonly yes\nappendfsync always\n"},
		{stock, Pair{"appendfsync", "everysec"}, "appendfsync everysec\n"},
	} {
		if got, err := rewriteWith(t, "cairn.conf", c.before, c.change); err != nil || got != c.after {
			t.Errorf("%q with %v: got %q, %v; want %q", c.before, c.change, got, err, c.after)
		}
	}
}

func TestRefusedRewriteLeavesTheFile(t *testing.T) {
	for name, content := range map[string]string{"a.yaml": "port: 1\n", "a.toml": "port = 1\n", "a.conf": "include users.conf\n"} {
		if got, err := rewriteWith(t, name, content, Pair{"timeout", "9"}); err == nil || got != content {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestRewriteKeepsLinksAndPermissions(t *testing.T) {
	dir := t.TempDir()
	target, config := filepath.Join(dir, "target"), Default()
	config.Dir, config.File = dir, filepath.Join(dir, "link")
	for _, err := range []error{os.WriteFile(target, nil, 0o600), os.Chmod(target, 0o640), os.Symlink(target, config.File), config.Rewrite([]string{"user app on"})} {
		if err != nil {
			t.Fatal(err)
		}
	}
	content, _ := os.ReadFile(target)
	if info, err := os.Stat(target); err != nil || info.Mode() != 0o640 || !strings.Contains(string(content), "\nuser app on\n") {
		t.Errorf("got %q, %v, %v", content, info, err)
	}
}

func FuzzRewrite(f *testing.F) {
	for _, value := range []string{"", " ", "#", "'", `"`, `\`, "a\r\nb", "\x00\xff\u2028"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if _, err := rewriteWith(t, "cairn.conf", "requirepass old\n", Pair{"requirepass", value}); err != nil {
			t.Error(err)
		}
	})
}

func TestRewriteShowsNoNewPasswordToEveryone(t *testing.T) {
	for _, c := range []struct {
		variable      string
		before, after os.FileMode
	}{{"CAIRN_REQUIREPASS=secret", 0o644, 0o600}, {"CAIRN_MASTERAUTH=secret", 0o640, 0o640}, {"CAIRN_TIMEOUT=5", 0o644, 0o644}} {
		config := mustLoad(t, files{"a.conf": "masterauth known"}, "a.conf", c.variable)
		if err := errors.Join(os.Chmod("a.conf", c.before), config.Rewrite(nil)); err != nil {
			t.Fatal(err)
		}
		if info, err := os.Stat("a.conf"); err != nil || info.Mode() != c.after {
			t.Errorf("%s: the file is %v, %v; want %v", c.variable, info.Mode(), err, c.after)
		}
	}
}
