package main

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"

	"cairn/codec"
	"cairn/tests/harness"
)

// template is the commands of one operation in wire form, with numbers of fixed
// width to fill in. In its text, ";" separates commands, and
//
//	{500}   is a random number below 500
//	{=}     is the operation's first random number again
//	{#500}  is the operation's number, modulo 500, in a scattered order
//	{/500}  is the operation's number divided by 500
//	{x20}   is 20 fixed random letters
type template struct {
	wire     []byte
	fields   []field
	commands int
}

type field struct {
	kind       byte
	bound      uint64
	at, digits int
}

var placeholder = regexp.MustCompile(`\{([#/x=]?)(\d*)\}`)

// marker stands for a digit until the wire form has been laid out.
const marker = "\x01"

func parseTemplate(text string) *template {
	t := &template{}
	text = placeholder.ReplaceAllStringFunc(text, func(match string) string {
		parts := placeholder.FindStringSubmatch(match)
		bound, _ := strconv.ParseUint(parts[2], 10, 64)
		f := field{kind: (parts[1] + "r")[0], bound: bound, digits: len(strconv.FormatUint(bound-1, 10))}
		switch f.kind {
		case 'x':
			return letters(int(bound))
		case '=':
			f.digits = t.fields[0].digits
		case '/':
			f.digits = 7
		}
		t.fields = append(t.fields, f)
		return strings.Repeat(marker, f.digits)
	})
	for command := range strings.SplitSeq(text, ";") {
		words, _ := codec.SplitArgs([]byte(command))
		var args []string
		for _, word := range words {
			args = append(args, string(word))
		}
		t.wire, t.commands = harness.AppendCommand(t.wire, args...), t.commands+1
	}
	at := 0
	for i := range t.fields {
		t.fields[i].at = at + strings.Index(string(t.wire[at:]), marker)
		at = t.fields[i].at + t.fields[i].digits
	}
	return t
}

func letters(n int) string {
	rng, text := rand.New(rand.NewPCG(1, uint64(n))), make([]byte, n)
	for i := range text {
		text[i] = 'a' + byte(rng.IntN(26))
	}
	return string(text)
}

// appendOperation appends the commands of the operation with this number.
func (t *template) appendOperation(dst []byte, number uint64, rng *rand.Rand) []byte {
	// A prime above every bound, so that multiplying by it permutes the numbers.
	const scatter = 2_654_435_761
	start := len(dst)
	dst = append(dst, t.wire...)
	var first uint64
	for i, f := range t.fields {
		n := first
		switch f.kind {
		case 'r':
			n = rng.Uint64N(f.bound)
		case '#':
			n = number % f.bound * scatter % f.bound
		case '/':
			n = number / f.bound
		}
		if i == 0 {
			first = n
		}
		for at := start + f.at + f.digits - 1; at >= start+f.at; at-- {
			dst[at], n = '0'+byte(n%10), n/10
		}
	}
	return dst
}
