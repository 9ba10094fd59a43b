package conf

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const (
	environmentPrefix = "CAIRN_"
	maxIncludeDepth   = 16
)

// directive gives a setting a value.
type directive struct {
	name   string // In lower case.
	words  []string
	source string // A file, a variable or the command line.
	line   int    // 0 outside files.
}

func (d directive) place() string {
	if d.line == 0 {
		return d.source
	}
	return fmt.Sprintf("%s:%d", d.source, d.line)
}

// blame leaves out the value, which may be a password.
func (d directive) blame(cause error) error {
	return fmt.Errorf("%s: %.64q: %w", d.place(), d.name, cause)
}

// Load reads the settings of `cairn [file] [--name value ...]`. The command line
// overrides the environment, which overrides the file. Warnings tell of what
// was passed over.
func Load(args, environment []string) (config *Config, warnings []string, err error) {
	file, flags, err := parseCommandLine(args)
	if err != nil {
		return nil, nil, err
	}
	l := loader{config: Default(), last: map[*setting]directive{}}
	if file != "" {
		if l.config.File, err = filepath.Abs(file); err != nil {
			return nil, nil, err
		}
		if err := l.applyFile(file); err != nil {
			return nil, nil, err
		}
	}
	for _, source := range [][]directive{l.readEnvironment(environment), flags} {
		l.inSource = nil
		for _, d := range source {
			if err := l.apply(d); err != nil {
				return nil, nil, err
			}
		}
	}
	// This comes last, so that a flag can turn off what a file asks for.
	for _, s := range refusedSettings {
		if err := s.checkSupported(l.config); err != nil {
			return nil, nil, l.last[s].blame(err)
		}
	}
	if l.config.Cluster.Enabled {
		l.config.Databases = 1
	}
	l.config.Dir, err = filepath.Abs(l.config.Dir)
	return l.config, l.warnings, err
}

func parseCommandLine(args []string) (file string, flags []directive, err error) {
	for i, arg := range args {
		switch name, isFlag := strings.CutPrefix(arg, "--"); {
		case isFlag:
			flag := directive{source: "command line"}
			if at := strings.IndexAny(name, "= "); at >= 0 {
				name, flag.words = name[:at], []string{name[at+1:]}
			}
			flag.name = strings.ToLower(name)
			flags = append(flags, flag)
		case len(flags) > 0:
			flag := &flags[len(flags)-1]
			flag.words = append(flag.words, arg)
		case i == 0 && !strings.HasPrefix(arg, "-"):
			file = arg
		default:
			return "", nil, fmt.Errorf("unexpected argument %q: the usage is cairn [file] [--name value ...]", arg)
		}
	}
	return file, flags, nil
}

type loader struct {
	config   *Config
	last     map[*setting]directive
	inSource []*setting // Those of shape addedLines that the current source has given.
	warnings []string
	depth    int // Of includes.
}

func (l *loader) warn(d directive, why string) {
	l.warnings = append(l.warnings, d.place()+": "+why)
}

// readEnvironment only warns of unknown names, since other programs set such
// variables too: Kubernetes does for a service called cairn, CAIRN_PORT among them.
func (l *loader) readEnvironment(environment []string) (directives []directive) {
	for _, entry := range environment {
		variable, value, _ := strings.Cut(entry, "=")
		name, ours := strings.CutPrefix(variable, environmentPrefix)
		if !ours || value == "" {
			continue
		}
		d := directive{name: strings.ToLower(strings.ReplaceAll(name, "_", "-")), words: []string{value}, source: variable}
		known := settingsByName[d.name] != nil || d.name == "user" || refusedDirectives[d.name] != ""
		if !known || d.name == "port" && strings.HasPrefix(value, "tcp://") {
			l.warn(d, "ignored, since it is not a setting")
			continue
		}
		directives = append(directives, d)
	}
	return directives
}

func (l *loader) applyFile(path string) error {
	directives, err := readFile(path)
	if err != nil {
		return err
	}
	return l.applyDirectives(directives)
}

// applyDirectives takes those of one file.
func (l *loader) applyDirectives(directives []directive) error {
	// Beside "appendonly no", appendfsync did nothing in Redis, and a stock file
	// says everysec. Nobody chose that, so it must not cost durability.
	appendOnlyOff := false
	for _, d := range directives {
		if d.name == "appendonly" {
			appendOnlyOff = len(d.words) == 1 && strings.EqualFold(d.words[0], "no")
		}
	}
	for _, d := range directives {
		before := appendFsync.get(l.config)
		if err := l.apply(d); err != nil {
			return err
		}
		if d.name == appendFsync.name && appendOnlyOff && l.config.RelaxedSync {
			l.warn(d, "appendfsync is ignored beside 'appendonly no'")
			if err := appendFsync.set(l.config, before); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *loader) apply(d directive) error {
	s := settingsByName[d.name]
	switch {
	case d.name == "include":
		return l.include(d)
	case d.name == "user":
		return l.config.addUsers(d)
	case slices.Contains(obsoleteDirectives, d.name):
		l.warn(d, d.name+" is obsolete, and ignored")
		return nil
	case refusedDirectives[d.name] != "":
		return d.blame(unsupported(refusedDirectives[d.name]))
	case s == nil:
		return d.blame(errors.New("unknown setting"))
	case len(d.words) != 1 && (s.shape == oneWord || s.shape == verbatim):
		return d.blame(fmt.Errorf("%w: it takes one, and has %d", errWordCount, len(d.words)))
	}
	if err := s.set(l.config, l.valueOf(s, d)); err != nil {
		return d.blame(err)
	}
	l.last[s] = d
	return nil
}

// valueOf is the whole value that a directive leaves its setting with.
func (l *loader) valueOf(s *setting, d directive) string {
	value := strings.Join(d.words, " ")
	switch {
	case s.shape != addedLines:
	case !slices.Contains(l.inSource, s):
		l.inSource = append(l.inSource, s)
	case value != "":
		return s.get(l.config) + " " + value
	}
	return value
}

// include reads files in place. As in Redis, a wildcard may match nothing.
func (l *loader) include(d directive) error {
	if len(d.words) == 0 {
		return d.blame(errWordCount)
	}
	if l.depth == maxIncludeDepth {
		return errors.New("includes nest too deeply: does a file include itself?")
	}
	l.depth++
	defer func() { l.depth-- }()
	for _, word := range d.words {
		paths := []string{l.config.Path(word)}
		if strings.ContainsAny(word, "*?[") {
			var err error
			if paths, err = filepath.Glob(paths[0]); err != nil {
				return d.blame(err)
			}
		}
		for _, path := range paths {
			if err := l.applyFile(path); err != nil {
				return d.blame(err)
			}
		}
	}
	return nil
}
