package conf

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

type files = map[string]string

// load runs Load in a new directory that holds the files.
func load(t *testing.T, contents files, commandLine string, environment ...string) (*Config, []string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range contents {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(strings.Fields(commandLine), environment)
}

func mustLoad(t *testing.T, contents files, commandLine string, environment ...string) *Config {
	t.Helper()
	config, _, err := load(t, contents, commandLine, environment...)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func expectValues(t *testing.T, config *Config, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := config.Get(name); !slices.Equal(got, []Pair{{name, value}}) {
			t.Errorf("%s is %q, want %q", name, got, value)
		}
	}
}

func TestEveryFormatGivesTheSameSettings(t *testing.T) {
	const plain = "# it's a comment\nport 7000\nbind 127.0.0.1 -::1\nmaxmemory 64mb\nprotected-mode no\nlogfile \"a b.log\"\nunixsocketperm 0770\nslave-priority 7\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range (files{
		"plain.conf": plain, "bom": "\ufeff" + plain, "wide.txt": wide, "unended.conf": strings.TrimSpace(plain),
		"crlf.conf": strings.ReplaceAll(plain, "\n", "\r\n"), "cr.conf": strings.ReplaceAll(plain, "\n", "\r"),
		"spaced.conf": "\n  PORT\t7000 \n\tBind  127.0.0.1\t-::1\nMaxMemory 64MB\n  # x\nprotected-mode NO\nlogfile 'a b.log'\nunixsocketperm 770\nreplica-priority 7",
		"a.YML":       "Port: 7000\nbind: [127.0.0.1, '-::1']\nmaxmemory: 64mb\nprotected-mode: no\nlogfile: a b.log\nunixsocketperm: '770'\nslave-priority: 7\nsave: []",
		"a.toml":      "port = 7000\nbind = '127.0.0.1 -::1'\nmaxmemory = 67108864\nprotected-mode = false\nlogfile = 'a b.log'\nunixsocketperm = '770'\nslave-priority = 7",
	}) {
		t.Run(name, func(t *testing.T) {
			config := mustLoad(t, files{name: content}, name)
			expectValues(t, config, map[string]string{
				"port": "7000", "bind": "127.0.0.1 -::1", "maxmemory": "67108864", "protected-mode": "no",
				"logfile": "a b.log", "unixsocketperm": "770", "replica-priority": "7",
			})
			if config.File != filepath.Join(config.Dir, name) || !filepath.IsAbs(config.File) {
				t.Errorf("the file is %q", config.File)
			}
		})
	}
}

func TestLaterSourcesWin(t *testing.T) {
	config, warnings, err := load(t, files{
		"main":  "hz 1\ninclude part*\ninclude none*\nport 1\ntimeout 1\nmaxclients 1\nsave 60 1\nclient-output-buffer-limit pubsub 1kb 1k 3",
		"part1": "hz 2\nport 9", "part2": "hz 3\nclient-output-buffer-limit replica 4 5 6",
	}, "main --maxclients=3 --save --bind ::1 127.0.0.1",
		"CAIRN_TIMEOUT=2", "CAIRN_MAXCLIENTS=2", "CAIRN_TCP_KEEPALIVE=5", "CAIRN_HZ=", "HZ=9", "CAIRN_TIMEUOT=1", "CAIRN_PORT=tcp://192.0.2.1:6379")
	if err != nil {
		t.Fatal(err)
	}
	expectValues(t, config, map[string]string{
		"hz": "3", "port": "1", "timeout": "2", "maxclients": "3", "save": "", "bind": "::1 127.0.0.1", "tcp-keepalive": "5",
		"client-output-buffer-limit": "normal 0 0 0 slave 4 5 6 pubsub 1024 1000 3",
	})
	if config.Timeout != 2*time.Second || !slices.Equal(config.Ignored(), []string{"hz"}) {
		t.Errorf("timeout %v, ignored %q", config.Timeout, config.Ignored())
	}
	if len(warnings) != 2 || !strings.HasPrefix(warnings[0], "CAIRN_TIMEUOT: ignored") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestErrorsNamePlaceAndCause(t *testing.T) {
	for _, test := range []struct{ commandLine, content, want string }{
		{"f", "port 1\r\n\r\nmaxmemroy 1gb", `f:3: "maxmemroy": unknown setting`},
		{"f", "port 70000\nport 1", `f:1: "port": argument must be between 0 and 65535 inclusive`},
		{"f", "port 1 # one", `f:1: "port": wrong number of arguments`},
		{"f", "\ndir \"x", "f:2: unbalanced quotes"},
		{"f", "maxmemory 31mb", `f:1: "maxmemory": argument must be at least 32mb`},
		{"f", "maxmemory 99999999999gb", `f:1: "maxmemory": argument must be between`},
		{"f", "hz fast", `f:1: "hz": argument couldn't be parsed into an integer`},
		{"f", "maxmemory-policy allkeys-lru\nmaxmemory 1gb", `f:1: "maxmemory-policy": cairn does not support eviction`},
		{"f", "\nloadmodule x.so", `f:2: "loadmodule": cairn does not support modules`},
		{"f", "tls-key-file-pass secret", `f:1: "tls-key-file-pass": cairn does not support encrypted keys`},
		{"f", "user", `f:1: "user": the user's name is missing`},
		{"f", "slave-read-only no", `f:1: "slave-read-only": cairn does not support writable replicas`},
		{"f", "include gone", `f:1: "include": open gone: no such file`},
		{"f", "include f", "does a file include itself?"},
		{"f.yaml", "port: 1\nprot: 2", `f.yaml:2: "prot": unknown setting`},
		{"f.yaml", "port: 1\ntls:\n  port: 2", `f.yaml:2: "tls.port": unknown setting`},
		{"f.yaml", "unixsocketperm: 0770", `f.yaml:1: "unixsocketperm": the value must be in quotes`},
		{"f.yaml", "port: 1\nport: 2", "line 2"},
		{"f.toml", "port = 1\nhz = 1.5", `f.toml:2: "hz": argument couldn't be parsed`},
		{"f.toml", "port = 1\nhz = ", "f.toml:2: toml:"},
		{"f --port", "", `command line: "port": wrong number of arguments`},
		{"f --bind -", "", "must be followed by an address"},
		{"f g", "", `unexpected argument "g"`},
	} {
		name, _, _ := strings.Cut(test.commandLine, " ")
		_, _, err := load(t, files{name: test.content}, test.commandLine)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %s", test.content, err, test.want)
		}
	}
	if _, _, err := Load(nil, []string{"CAIRN_PORT=x"}); err == nil || !strings.HasPrefix(err.Error(), "CAIRN_PORT: ") {
		t.Errorf("a bad variable: %v", err)
	}
}

func TestDurabilityIsRelaxedOnlyOnRequest(t *testing.T) {
	const stock = "appendonly no\nappendfsync everysec\n"
	for _, test := range []struct{ content, flags, want string }{
		{"", "", "always"},
		{stock, "", "always"},
		{"appendfsync no\nappendonly NO", "", "always"},
		{stock, "--appendonly yes", "always"},
		{"include stock", "", "always"},
		{"appendfsync everysec", "", "everysec"},
		{stock + "appendonly yes", "", "everysec"},
		{"include stock\nappendfsync no", "", "no"},
		{"appendfsync everysec\ninclude stock", "", "everysec"},
		{stock, "--appendfsync everysec", "everysec"},
		{"", "--appendonly no --appendfsync everysec", "everysec"},
	} {
		config := mustLoad(t, files{"f": test.content, "stock": stock}, "f "+test.flags)
		if got := appendFsync.get(config); got != test.want || config.RelaxedSync != (got != "always") {
			t.Errorf("%q %s: appendfsync is %s and relaxed is %v, want %s", test.content, test.flags, got, config.RelaxedSync, test.want)
		}
	}
}

func TestDefaultMemoryIsAQuarterOfTheLeastLimit(t *testing.T) {
	known := func(bytes uint64) func() (uint64, error) { return func() (uint64, error) { return bytes, nil } }
	unknown := func() (uint64, error) { return 0, errors.ErrUnsupported }
	got := []int64{
		quarterOfLeast(known(8<<30), known(1<<30)), quarterOfLeast(known(8<<30), known(1<<63)),
		quarterOfLeast(known(8<<30), unknown), quarterOfLeast(known(64 << 20)), quarterOfLeast(unknown),
	}
	if want := []int64{256 << 20, 2 << 30, 2 << 30, 32 << 20, 1 << 30}; !slices.Equal(got, want) {
		t.Errorf("got %d, want %d", got, want)
	}
	if config := mustLoad(t, nil, "--maxmemory 64mb --maxmemory 0"); config.MaxMemory != defaultMemory() {
		t.Errorf("0 gave %d", config.MaxMemory)
	}
}

func FuzzParseFile(f *testing.F) {
	for _, seed := range []string{"port 1\nbind a 'b'\n", "\"\" x\na.b c\na d", "port: [1, [a]]\n? {}\n: 1", "[a]\nb = 1979-05-27", "\xff\xfea\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, name := range []string{"f.conf", "f.yaml", "f.toml"} {
			directives, err := parseFile(name, content)
			if err != nil && !strings.HasPrefix(err.Error(), name) {
				t.Errorf("the error does not name the file: %v", err)
			}
			for _, d := range directives {
				if d.source != name || name == "f.conf" && d.line == 0 {
					t.Errorf("%+v has lost its place", d)
				}
			}
		}
	})
}

// FuzzSet requires that what CONFIG GET gives can be set again, and that CONFIG
// SET leaves the published settings alone.
func FuzzSet(f *testing.F) {
	for _, seed := range []string{"", "0", "yes", "64MB", "10%", "1 2 3", "Replica 1k 2 3", "no one", "1e1 NaN", "NOW force"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		config := Default()
		for _, s := range settings {
			once, err := config.With(Pair{s.name, value})
			if err != nil {
				continue
			}
			if twice, err := once.With(once.Get(s.name)...); err != nil || !reflect.DeepEqual(once, twice) {
				t.Errorf("%s %q reads back as %q, which does not set the same: %v", s.name, value, s.get(once), err)
			}
		}
		if !reflect.DeepEqual(config, Default()) {
			t.Error("With changed its receiver")
		}
	})
}
