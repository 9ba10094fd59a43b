package harness

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// release is what tests need of an outside program.
type release struct {
	name string
	// pattern matches the output of --version. It has the maker's name too, since
	// Valkey also installs programs named redis-*.
	pattern string
}

var redisRelease = release{"Redis 8.8", `^(Redis server|redis-\S+) (v=)?8\.8\.`}

// releases has the programs, other than Redis's, whose version matters.
var releases = map[string]release{
	"valkey-server":             {"Valkey 9.1", `^Valkey server v=9\.1\.`},
	"node":                      {"Node.js 20 or later", `^v([2-9]\d|\d{3,})\.`},
	"nutcracker":                {"twemproxy 0.5", `nutcracker-0\.5\.`},
	"prometheus-redis-exporter": {"the exporter 1.45", `Exporter v?1\.45\.`},
}

// Tool returns the path of a program that a test needs. If it is missing, or of
// another version than tests expect, the test is skipped, except under CI, where it fails.
func Tool(t testing.TB, program string) string {
	t.Helper()
	path, err := findTool(program)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

// OptionalTool is Tool for a program that CI does not install.
func OptionalTool(t testing.TB, program string) string {
	t.Helper()
	path, err := findTool(program)
	if err != nil {
		t.Skip(err)
	}
	return path
}

func findTool(program string) (string, error) {
	path, err := exec.LookPath(program)
	needed, matters := releases[program]
	if strings.HasPrefix(program, "redis-") {
		needed, matters = redisRelease, true
	}
	if err != nil || !matters {
		return path, err
	}
	output, err := exec.Command(path, "--version").CombinedOutput()
	version, _, _ := strings.Cut(string(output), "\n")
	if err != nil {
		return "", fmt.Errorf("%s --version: %w: %s", path, err, version)
	}
	if !regexp.MustCompile(needed.pattern).MatchString(version) {
		return "", fmt.Errorf("the test needs %s, and %s is %q", needed.name, path, version)
	}
	return path, nil
}
