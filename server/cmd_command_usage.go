package server

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

// argumentKind is one of the argument types of COMMAND DOCS.
type argumentKind string

const (
	valueArgument argumentKind = "string"
	keyArgument   argumentKind = "key"
	tokenArgument argumentKind = "pure-token"
	oneOfArgument argumentKind = "oneof"
	blockArgument argumentKind = "block"
)

// argument is a node of a row's parsed usage.
type argument struct {
	kind  argumentKind
	name  string
	token string // The word that comes before it, or that it is.
	// With repeatsToken, the token comes again before each repetition.
	optional, multiple, repeatsToken bool
	parts                            []argument
}

var (
	usageWord    = regexp.MustCompile(`\.\.\.|[\[\]<>|]|[^\[\]<>|\s.]+|\S`)
	usageName    = regexp.MustCompile(`^[a-z][a-z0-9_:-]*$`)
	usageToken   = regexp.MustCompile(`^([A-Z][A-Z0-9_-]*|[*$=~+-]|"")$`)
	usageKeyName = regexp.MustCompile(`^(.*key\d?|source|destination|src|dst)$`)
)

// usageParser holds the words not yet read.
type usageParser struct {
	words []string
	err   error
}

// parseUsage reads the syntax that command.usage describes.
func parseUsage(usage string) ([]argument, error) {
	p := usageParser{words: usageWord.FindAllString(usage, -1)}
	arguments := p.sequence()
	if len(p.words) > 0 {
		p.fail()
	}
	return arguments, p.err
}

func (p *usageParser) fail() {
	if p.err == nil {
		p.err = fmt.Errorf("malformed usage at %q", strings.Join(p.words, " "))
	}
	p.words = nil
}

func (p *usageParser) accept(word string) bool {
	found := len(p.words) > 0 && p.words[0] == word
	if found {
		p.words = p.words[1:]
	}
	return found
}

// sequence stops at the first word that cannot continue it.
func (p *usageParser) sequence() (items []argument) {
	for len(p.words) > 0 {
		switch word := p.words[0]; {
		case len(items) > 0 && p.accept("..."):
			last := &items[len(items)-1]
			last.multiple, last.repeatsToken = true, last.token != ""
		case p.accept("["):
			items = appendOptional(items, p.choices("]"))
		case p.accept("<"):
			items = append(items, oneOf(p.choices(">")))
		case usageToken.MatchString(word) && p.accept(word):
			items = append(items, argument{kind: tokenArgument, name: strings.ToLower(word), token: word})
		case usageKeyName.MatchString(word) && p.accept(word):
			items = append(items, argument{kind: keyArgument, name: word})
		case usageName.MatchString(word) && p.accept(word):
			items = append(items, argument{kind: valueArgument, name: word})
		default:
			return items
		}
	}
	return items
}

// choices reads sequences, with bars between them, up to and with the closing word.
func (p *usageParser) choices(closing string) (choices [][]argument) {
	for more := true; more; more = p.accept("|") {
		items := p.sequence()
		if len(items) == 0 {
			p.fail()
			return nil
		}
		choices = append(choices, items)
	}
	if !p.accept(closing) {
		p.fail()
	}
	return choices
}

// appendOptional takes "a b [a b ...]" as one repeating block.
func appendOptional(items []argument, choices [][]argument) []argument {
	if len(choices) == 1 && len(choices[0]) <= len(items) {
		again, from := choices[0], len(items)-len(choices[0])
		expected := append([]argument{}, items[from:]...)
		last := &expected[len(expected)-1]
		if last.multiple, last.repeatsToken = true, last.token != ""; reflect.DeepEqual(again, expected) {
			repeated := group(append([]argument{}, items[from:]...))
			repeated.multiple, repeated.repeatsToken = true, repeated.token != ""
			return append(items[:from], repeated)
		}
	}
	item := oneOf(choices)
	item.optional = true
	return append(items, item)
}

func oneOf(choices [][]argument) argument {
	if len(choices) == 1 {
		return group(choices[0])
	}
	choice := argument{kind: oneOfArgument}
	for _, items := range choices {
		choice.parts = append(choice.parts, group(items))
	}
	choice.name = joinNames(choice.parts, "-or-")
	return choice
}

// group makes one argument of a sequence. A leading token becomes that of what follows.
func group(items []argument) argument {
	if len(items) == 1 {
		return items[0]
	}
	first, second := items[0], items[1]
	if first.kind != tokenArgument || first.optional || first.multiple || second.optional || second.token != "" {
		return argument{kind: blockArgument, name: joinNames(items, "-"), parts: items}
	}
	rest := group(items[1:])
	rest.token = first.token
	return rest
}

func joinNames(items []argument, separator string) string {
	var names []string
	for _, item := range items {
		names = append(names, item.name)
	}
	return strings.Join(names, separator)
}
