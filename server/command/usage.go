package command

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

// ArgumentKind is one of the argument types of COMMAND DOCS.
type ArgumentKind string

const (
	ValueArgument ArgumentKind = "string"
	KeyArgument   ArgumentKind = "key"
	TokenArgument ArgumentKind = "pure-token"
	OneOfArgument ArgumentKind = "oneof"
	BlockArgument ArgumentKind = "block"
)

// Argument is a node of a row's parsed usage.
type Argument struct {
	Kind  ArgumentKind
	Name  string
	Token string // The word that comes before it, or that it is.
	// With repeatsToken, the token comes again before each repetition.
	Optional, multiple, repeatsToken bool
	Parts                            []Argument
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

// ParseUsage reads the syntax that Spec.Usage describes.
func ParseUsage(usage string) ([]Argument, error) {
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
func (p *usageParser) sequence() (items []Argument) {
	for len(p.words) > 0 {
		switch word := p.words[0]; {
		case len(items) > 0 && p.accept("..."):
			last := &items[len(items)-1]
			last.multiple, last.repeatsToken = true, last.Token != ""
		case p.accept("["):
			items = appendOptional(items, p.choices("]"))
		case p.accept("<"):
			items = append(items, oneOf(p.choices(">")))
		case usageToken.MatchString(word) && p.accept(word):
			items = append(items, Argument{Kind: TokenArgument, Name: strings.ToLower(word), Token: word})
		case usageKeyName.MatchString(word) && p.accept(word):
			items = append(items, Argument{Kind: KeyArgument, Name: word})
		case usageName.MatchString(word) && p.accept(word):
			items = append(items, Argument{Kind: ValueArgument, Name: word})
		default:
			return items
		}
	}
	return items
}

// choices reads sequences, with bars between them, up to and with the closing word.
func (p *usageParser) choices(closing string) (choices [][]Argument) {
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
func appendOptional(items []Argument, choices [][]Argument) []Argument {
	if len(choices) == 1 && len(choices[0]) <= len(items) {
		again, from := choices[0], len(items)-len(choices[0])
		expected := append([]Argument{}, items[from:]...)
		last := &expected[len(expected)-1]
		if last.multiple, last.repeatsToken = true, last.Token != ""; reflect.DeepEqual(again, expected) {
			repeated := group(append([]Argument{}, items[from:]...))
			repeated.multiple, repeated.repeatsToken = true, repeated.Token != ""
			return append(items[:from], repeated)
		}
	}
	item := oneOf(choices)
	item.Optional = true
	return append(items, item)
}

func oneOf(choices [][]Argument) Argument {
	if len(choices) == 1 {
		return group(choices[0])
	}
	choice := Argument{Kind: OneOfArgument}
	for _, items := range choices {
		choice.Parts = append(choice.Parts, group(items))
	}
	choice.Name = joinNames(choice.Parts, "-or-")
	return choice
}

// group makes one argument of a sequence. A leading token becomes that of what follows.
func group(items []Argument) Argument {
	if len(items) == 1 {
		return items[0]
	}
	first, second := items[0], items[1]
	if first.Kind != TokenArgument || first.Optional || first.multiple || second.Optional || second.Token != "" {
		return Argument{Kind: BlockArgument, Name: joinNames(items, "-"), Parts: items}
	}
	rest := group(items[1:])
	rest.Token = first.Token
	return rest
}

func joinNames(items []Argument, separator string) string {
	var names []string
	for _, item := range items {
		names = append(names, item.Name)
	}
	return strings.Join(names, separator)
}

// FlagNames are those of COMMAND DOCS.
func (a Argument) FlagNames() (names []string) {
	if a.Optional {
		names = append(names, "optional")
	}
	if a.multiple {
		names = append(names, "multiple")
	}
	if a.repeatsToken {
		names = append(names, "multiple_token")
	}
	return names
}
