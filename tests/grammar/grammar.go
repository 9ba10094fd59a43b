// Package grammar makes random commands from text files of rules.
//
// Each line is a comment (#), a definition or a rule:
//
//	$field = f{0..30} | $field2 | "\x00"   one alternative; repeat one to favour it
//	hset $hash ( $field $value ){1..5}      a rule, which makes one command
//	@0.1 flushdb                            a weight other than 1
//
// Elements are separated by spaces:
//
//	[ a b | c ]     one alternative, or half the time nothing
//	( a b | c )     one alternative
//	( a ){1..9}     that many of them, favouring few
//	#( a ){1..9}    the same, after their number
//	f{0..30}        a word with a random integer in it
//	v{*500}         a word with 500 bytes of filler; {*1..500} for a random length
//	"a\x00"         a word in Go's syntax, without spaces
package grammar

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
)

// Rule makes one kind of command.
type Rule struct {
	File   string
	Weight float64
	Words  []string // As written.
	emit   emitter
}

// Grammar is the rules and definitions of any number of files.
type Grammar struct {
	Rules       []Rule
	definitions map[string]emitter
}

type emitter func(rng *rand.Rand, args []string) []string

// Generate makes a command.
func (r *Rule) Generate(rng *rand.Rand) []string { return r.emit(rng, nil) }

// Add reads a file. Its rules may use the definitions of any file.
func (g *Grammar) Add(file, text string) error {
	if g.definitions == nil {
		g.definitions = map[string]emitter{}
	}
	for number, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		if err := g.addLine(file, words); err != nil {
			return fmt.Errorf("%s:%d: %w", file, number+1, err)
		}
	}
	return nil
}

func (g *Grammar) addLine(file string, words []string) (err error) {
	rule, defined := Rule{File: file, Weight: 1}, ""
	if len(words) > 2 && words[1] == "=" {
		defined, words = words[0], words[2:]
	} else if weight, ok := strings.CutPrefix(words[0], "@"); ok {
		if rule.Weight, err = strconv.ParseFloat(weight, 64); err != nil {
			return err
		}
		words = words[1:]
	}
	p := parser{g, words}
	switch rule.Words, rule.emit = words, p.alternatives(); {
	case len(p.words) > 0:
		return fmt.Errorf("unexpected %s", p.words[0])
	case defined == "":
		g.Rules = append(g.Rules, rule)
	case g.definitions[defined] != nil:
		return fmt.Errorf("%s is defined twice", defined)
	default:
		g.definitions[defined] = rule.emit
	}
	return nil
}

type parser struct {
	grammar *Grammar
	words   []string
}

func (p *parser) next() string {
	word := p.words[0]
	p.words = p.words[1:]
	return word
}

func (p *parser) alternatives() emitter {
	choices := [][]emitter{nil}
	for len(p.words) > 0 && p.words[0] != "]" && p.words[0][0] != ')' {
		if word := p.next(); word == "|" {
			choices = append(choices, nil)
		} else {
			choices[len(choices)-1] = append(choices[len(choices)-1], p.element(word))
		}
	}
	return func(rng *rand.Rand, args []string) []string {
		for _, emit := range choices[rng.IntN(len(choices))] {
			args = emit(rng, args)
		}
		return args
	}
}

func (p *parser) element(word string) emitter {
	switch {
	case word == "[" || word == "(" || word == "#(":
		inner := p.alternatives()
		return repeat(inner, p.next(), word == "#(")
	case word[0] == '$' && len(word) > 1:
		return func(rng *rand.Rand, args []string) []string {
			if p.grammar.definitions[word] == nil {
				panic(word + " is not defined")
			}
			return p.grammar.definitions[word](rng, args)
		}
	case word[0] == '"':
		text, err := strconv.Unquote(word)
		if err != nil {
			panic(word + ": " + err.Error())
		}
		return func(_ *rand.Rand, args []string) []string { return append(args, text) }
	}
	return func(rng *rand.Rand, args []string) []string {
		return append(args, placeholder.ReplaceAllStringFunc(word, func(field string) string {
			low, high := bounds(field)
			n := low + rng.IntN(high-low+1)
			if field[1] == '*' {
				return strings.Repeat("xyz", n/3+1)[:n]
			}
			return strconv.Itoa(n)
		}))
	}
}

var placeholder = regexp.MustCompile(`\{\*?(-?\d+)(?:\.\.(-?\d+))?\}`)

// bounds gives 1 and 1 for text without a placeholder.
func bounds(text string) (low, high int) {
	match := placeholder.FindStringSubmatch(text)
	if match == nil {
		return 1, 1
	}
	low, _ = strconv.Atoi(match[1])
	if high, err := strconv.Atoi(match[2]); err == nil {
		return low, high
	}
	return low, low
}

func repeat(inner emitter, closing string, counted bool) emitter {
	low, high := bounds(closing)
	return func(rng *rand.Rand, args []string) []string {
		n := low + rng.IntN(1+rng.IntN(high-low+1))
		if closing == "]" {
			n = rng.IntN(2)
		}
		if counted {
			args = append(args, strconv.Itoa(n))
		}
		for range n {
			args = inner(rng, args)
		}
		return args
	}
}
