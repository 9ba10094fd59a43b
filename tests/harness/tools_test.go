package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// verdict records how Tool would end a test.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Skip(args ...any)  { v.text = "skip: " + fmt.Sprint(args...) }
func (v *verdict) Fatal(args ...any) { v.text = "fail: " + fmt.Sprint(args...) }

func TestAToolOfAnotherVersionSkipsTheTestOrFailsItInCI(t *testing.T) {
	for _, tool := range []struct {
		program, version string
		fits             bool
	}{
		{"redis-server", "Redis server v=8.8.0 sha=46690297:0 malloc=jemalloc-5.3.0", true},
		{"redis-server", "Redis server v=7.0.15 sha=00000000:0 malloc=jemalloc-5.3.0", false},
		{"redis-server", "Valkey server v=8.8.0 sha=00000000:0", false},
		{"redis-sentinel", "Redis server v=7.0.15 sha=00000000:0", false},
		{"redis-cli", "redis-cli 8.8.1 (git:46690297)", true},
		{"redis-cli", "redis-cli 7.0.15", false},
		{"redis-check-rdb", "redis-check-rdb v=8.8.0 sha=46690297:0", true},
		{"redis-check-rdb", "redis-check-rdb 7.0.15", false},
		{"valkey-server", "Valkey server v=9.1.0 sha=30d80890:0", true},
		{"valkey-server", "Valkey server v=8.1.1 sha=00000000:0", false},
		{"node", "v22.1.0", true},
		{"node", "v18.19.0", false},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, tool.program), []byte("#!/bin/sh\necho '"+tool.version+"'\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", dir)
		for ci, want := range map[string]string{"": "skip: ", "true": "fail: "} {
			t.Setenv("CI", ci)
			got := &verdict{TB: t}
			Tool(got, tool.program)
			refused := strings.HasPrefix(got.text, want) && strings.Contains(got.text, tool.version)
			if tool.fits && got.text != "" || !tool.fits && !refused {
				t.Errorf("%s, which is %q, with CI=%s: %q", tool.program, tool.version, ci, got.text)
			}
		}
	}
}
