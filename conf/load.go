package conf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const environmentPrefix = "CAIRN_"

// Load is Read for a caller that needs only the settings. The error holds every problem.
func Load(args, environment []string) (config *Config, warnings []string, err error) {
	report := Read(args, environment)
	if err := report.Err(); err != nil {
		return nil, nil, err
	}
	return report.Config, report.Warnings, nil
}

// Read takes the settings of `cairn [file] [--name value ...]`, and goes on after a problem.
// The command line overrides the environment, which overrides the file.
func Read(args, environment []string) *Report {
	l := newLoader()
	file, flags, err := parseCommandLine(args)
	l.Blame(err)
	if file != "" {
		l.Config.File, err = filepath.Abs(file)
		l.Blame(cmp.Or(err, l.applyFile(file)))
	}
	for _, source := range [][]directive{l.readEnvironment(environment), flags} {
		l.inSource = nil
		for _, d := range source {
			l.apply(d)
		}
	}
	l.finish()
	// This comes last, so that a flag can turn off what a file asks for.
	for _, s := range refusedSettings {
		if err := s.checkSupported(l.Config); err != nil {
			l.Blame(fmt.Errorf("%w; %s", err, s.remedy), s.name)
		}
	}
	if l.Config.Cluster.Enabled {
		l.Config.Databases = 1
	}
	return &l.Report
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
	Report
	inSource []*setting    // Those of shape addedLines that the current source has given.
	reading  []fs.FileInfo // The current file, and those that include it.
}

func newLoader() *loader {
	return &loader{Report: Report{Config: Default(), last: map[*setting]directive{}}}
}

// finish settles what depends on several directives.
func (l *loader) finish() {
	var err error
	l.Config.Dir, err = filepath.Abs(l.Config.Dir)
	l.Blame(err, "dir")
	// Without a limit Redis never evicts either, whatever the policy.
	limit, _ := anySize.parse(strings.Join(l.last[settingsByName["maxmemory"]].words, "")) // It has been validated.
	if limit == 0 && evictionPolicy.checkSupported(l.Config) != nil {
		l.warn(l.last[evictionPolicy], "maxmemory-policy is ignored beside 'maxmemory 0', under which Redis evicts nothing either")
		delete(l.Config.kept, evictionPolicy.name)
	}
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
		known := settingsByName[d.name] != nil || slices.Contains(otherDirectives, d.name) && d.name != "include"
		if !known || d.name == "port" && strings.HasPrefix(value, "tcp://") {
			l.warn(d, "ignored, since it is not a setting")
			continue
		}
		directives = append(directives, d)
	}
	return directives
}

// applyFile returns an error only if it could apply none of the file.
func (l *loader) applyFile(path string) error {
	directives, err := readFile(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(l.reading, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }) {
		return errors.New("that file is already being read: does a file include itself?")
	}
	l.reading = append(l.reading, info)
	l.applyDirectives(directives)
	l.reading = l.reading[:len(l.reading)-1]
	return nil
}

// applyDirectives takes those of one file.
func (l *loader) applyDirectives(directives []directive) {
	// Beside "appendonly no", appendfsync did nothing in Redis, and a stock file
	// says everysec. Nobody chose that, so it must not cost durability.
	appendOnlyOff := false
	for _, d := range directives {
		if d.name == "appendonly" {
			appendOnlyOff = len(d.words) == 1 && strings.EqualFold(d.words[0], "no")
		}
	}
	for _, d := range directives {
		before := appendFsync.get(l.Config)
		l.apply(d)
		if d.name == appendFsync.name && appendOnlyOff && l.Config.RelaxedSync {
			l.warn(d, "appendfsync is ignored beside 'appendonly no'")
			l.Blame(appendFsync.set(l.Config, before))
		}
	}
}

// apply notes what is wrong with a directive, if anything is.
func (l *loader) apply(d directive) {
	var err error
	switch s := settingsByName[d.name]; {
	case d.flaw != nil:
		err = d.flaw
	case s != nil:
		err = l.set(s, d)
	case d.name == "include":
		err = l.include(d)
	case d.name == "user":
		err = l.Config.addUsers(d)
	case d.name == "rename-command":
		err = l.addRenames(d)
	case d.name == "loadmodule":
		err = l.loadModule(d)
	case d.name == "sentinel":
		err = unsupported("running as a sentinel; keep Redis's own sentinels, which can watch cairn")
	case slices.Contains(obsoleteDirectives, d.name) || isModuleSetting(d.name):
		l.noteNoEffect(d)
	default:
		err = errUnknownSetting(d.name)
	}
	if err != nil {
		l.Blame(d.blame(err))
	}
}

func (l *loader) set(s *setting, d directive) error {
	if len(d.words) != 1 && (s.shape == oneWord || s.shape == verbatim) {
		return errOneWord(d.words)
	}
	if err := s.set(l.Config, l.valueOf(s, d)); err != nil {
		return err
	} else if s == memoryBudget && l.Config.UnmetMemory != 0 {
		return errTooLittleMemory
	}
	l.last[s] = d
	if slices.Contains(ignoredSettings, s) {
		l.noteNoEffect(d)
	}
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
		return s.get(l.Config) + " " + value
	}
	return value
}

// include reads files in place. As in Redis, a wildcard may match nothing.
func (l *loader) include(d directive) error {
	if len(d.words) == 0 {
		return errWordCount
	}
	for _, word := range d.words {
		paths := []string{l.Config.Path(word)}
		if strings.ContainsAny(word, "*?[") {
			var err error
			if paths, err = filepath.Glob(paths[0]); err != nil {
				return err
			}
		}
		for _, path := range paths {
			if err := l.applyFile(path); err != nil {
				l.Blame(d.blame(err))
			}
		}
	}
	return nil
}
