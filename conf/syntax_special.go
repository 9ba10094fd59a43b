package conf

import (
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"strconv"
	"strings"
)

// The syntaxes in this file each serve one setting, or a pair.

var addresses = syntax[[]string]{
	shape:  wordList,
	format: func(words []string) string { return strings.Join(words, " ") },
	parse: func(s string) ([]string, error) {
		words := strings.Fields(s)
		if len(words) > 16 {
			return nil, replyText("Too many bind addresses specified.")
		}
		if slices.Contains(words, "-") { // An empty host would be every interface.
			return nil, errors.New("'-' must be followed by an address")
		}
		return words, nil
	},
}

var permissions = syntax[fs.FileMode]{
	shape:  verbatim,
	format: func(mode fs.FileMode) string { return strconv.FormatUint(uint64(mode), 8) },
	parse: func(s string) (fs.FileMode, error) {
		mode, err := strconv.ParseUint(s, 8, 9)
		if err != nil {
			return 0, errors.New("argument must be an octal number between 0 and 777 inclusive")
		}
		return fs.FileMode(mode), nil
	},
}

var directory = normalized(verbatim, func(s string) (string, error) {
	if s == "" {
		return "", errors.New("argument must not be empty")
	}
	return s, nil
})

// LevelVerbose is the loglevel verbose, which slog lacks.
const LevelVerbose = slog.LevelDebug + 2

var (
	logLevelNames = []string{"debug", "verbose", "notice", "warning", "nothing"}
	logLevels     = []slog.Level{slog.LevelDebug, LevelVerbose, slog.LevelInfo, slog.LevelWarn, slog.LevelError + 4}
	logLevel      = syntax[slog.Level]{
		format: func(level slog.Level) string {
			i, _ := slices.BinarySearch(logLevels[:len(logLevels)-1], level)
			return logLevelNames[i]
		},
		parse: func(s string) (slog.Level, error) {
			name, err := oneOf(logLevelNames...).parse(s)
			if err != nil {
				return 0, err
			}
			return logLevels[slices.Index(logLevelNames, name)], nil
		},
	}
)

// replyText is an error that Redis words as a sentence.
type replyText string

func (e replyText) Error() string { return string(e) }

// wordsOf is a list whose words check validates, and may rewrite.
func wordsOf(check func(words []string) error) syntax[string] {
	return normalized(wordList, func(s string) (string, error) {
		words := strings.Fields(s)
		err := check(words)
		return strings.Join(words, " "), err
	})
}

func all[T any](words []string, form syntax[T]) bool {
	return !slices.ContainsFunc(words, func(word string) bool {
		_, err := form.parse(word)
		return err != nil
	})
}

var errWordCount = errors.New("wrong number of arguments")

var saveRules = addingUp(wordsOf(func(words []string) error {
	if len(words)%2 != 0 || !all(words, longNatural) {
		return replyText("Invalid save parameters")
	}
	return nil
}))

func addingUp(list syntax[string]) syntax[string] {
	list.shape = addedLines
	return list
}

var primaryAddress = wordsOf(func(words []string) error {
	switch {
	case len(words) != 0 && len(words) != 2:
		return errWordCount
	case len(words) == 2 && !all(words[1:], port):
		return replyText("Invalid master port")
	}
	return nil
})

var primary = normalized(wordList, func(s string) (string, error) {
	if strings.EqualFold(s, "no one") {
		return "", nil
	}
	return primaryAddress.parse(s)
})

var oomScores = wordsOf(func(words []string) error {
	if len(words) != 3 {
		return errWordCount
	}
	if !all(words, integer(-2000, 2000)) {
		return replyText("Invalid oom-score-adj-values, elements must be between -2000 and 2000.")
	}
	return nil
})

var percentiles = wordsOf(func(words []string) error {
	for i, word := range words {
		p, err := strconv.ParseFloat(word, 64)
		if err != nil {
			return replyText("Invalid latency-tracking-info-percentiles parameters")
		}
		if inRange := p >= 0 && p <= 100; !inRange {
			return errors.New("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]")
		}
		words[i] = strconv.FormatFloat(p, 'f', -1, 64)
	}
	return nil
})

func someOf(names ...string) syntax[string] {
	return wordsOf(func(words []string) (err error) {
		if len(words) == 0 {
			_, err = oneOf(names...).parse("")
		}
		for i := 0; i < len(words) && err == nil; i++ {
			words[i], err = oneOf(names...).parse(words[i])
		}
		return err
	})
}

var shutdownOptions = normalized(wordList, func(s string) (string, error) {
	s, err := someOf("default", "save", "nosave", "now", "force").parse(s)
	if words := strings.Fields(s); err == nil && slices.Contains(words, "save") && slices.Contains(words, "nosave") {
		err = errors.New("shutdown options SAVE and NOSAVE can't be used simultaneously")
	}
	return s, err
})

var sizeOrPercent = normalized(oneWord, func(s string) (string, error) {
	if n, err := anySize.parse(s); err == nil {
		return formatInt(n), nil
	}
	number, isPercent := strings.CutSuffix(s, "%")
	n, err := longNatural.parse(number)
	switch {
	case !isPercent || err != nil:
		return "", errors.New("argument must be a memory or percent value")
	case n > 100:
		return "", errors.New("percentage argument must be less or equal to 100")
	}
	return s, nil
})

var hertz = syntax[int64]{format: formatInt, parse: func(s string) (int64, error) {
	n, err := natural.parse(s)
	return min(max(n, 1), 500), err
}}

// storageFormats are the values of storage-format, each at the number that it is stored as.
var storageFormats = []string{"auto", "1", "2"}

var storageFormat = syntax[int]{
	format: func(number int) string { return storageFormats[number] },
	parse: func(text string) (int, error) {
		name, err := oneOf(storageFormats...).parse(text)
		return slices.Index(storageFormats, name), err
	},
}
