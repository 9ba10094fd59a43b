package main

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cairn/codec"
	"cairn/tests/harness"
)

// template is the commands of one operation in wire form, with numbers of fixed
// width to fill in. In its text, ";" separates commands, and
//
//	{500}   is a random number below 500
//	{z500}  is a number below 500 with Zipf's distribution, the popular ones scattered
//	{=}     is the operation's first number again, and {=500} its first below 500
//	{+500}  is the operation's number, modulo 500
//	{#500}  is the same in a scattered order
//	{/500}  is the operation's number divided by 500
//	{x20}   is 20 fixed random letters
//	{?20}   is 20 random bytes, new each time
//	{@20}   is 20 random bytes that follow from the number before them
//	{i500}  is a random number below 500 as a word of its own, without leading zeros
//
// A "~" makes a number, such as {~500} or {~z500}, pick an item and print nothing. Then
//
//	{m20}   is 20 random bytes that follow from the item
//	{k500}  is the number of the item's collection, when 500 items are spread over many
type template struct {
	wire     []byte
	fields   []field
	commands int
}

type field struct {
	kind       byte
	bound      uint64
	at, digits int
	zipf       zipf
	repeats    int  // The index of the field that an "=" repeats.
	picks      bool // It has a "~".
	spread     sizeSpread
}

var placeholder = regexp.MustCompile(`\{(~?)([#/x=z?@+ikm]?)(\d*)\}`)

// marker stands for a digit until the wire form has been laid out.
const marker = "\x01"

const quotientDigits = 7

func parseTemplate(text string) *template {
	t := &template{}
	text = placeholder.ReplaceAllStringFunc(text, func(match string) string {
		parts := placeholder.FindStringSubmatch(match)
		bound, _ := strconv.ParseUint(parts[3], 10, 64)
		f := field{kind: (parts[2] + "r")[0], picks: parts[1] != "", bound: bound, digits: len(strconv.FormatUint(bound-1, 10))}
		switch f.kind {
		case 'x':
			return letters(int(bound))
		case '=':
			f.repeats = slices.IndexFunc(t.fields, func(earlier field) bool { return bound == 0 || earlier.bound == bound })
			f.digits = t.fields[f.repeats].digits
		case '/':
			f.digits = quotientDigits
		case '?', '@', 'm':
			f.digits = int(bound)
		case 'z':
			f.zipf = newZipf(bound)
		case 'k':
			f.spread = newSizeSpread(int(bound))
			f.digits = len(strconv.Itoa(len(f.spread) - 1))
		}
		if f.picks {
			f.digits = 0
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
	// Primes above every bound, so that multiplying by one permutes the numbers.
	// With two, a key's popularity does not follow from when it was loaded.
	const scatter, scatterRanks = 2_654_435_761, 3_266_489_917
	start := len(dst)
	dst = append(dst, t.wire...)
	var n, item uint64
	for i := range t.fields {
		f := &t.fields[i]
		text := dst[start+f.at:][:f.digits]
		switch f.kind {
		case '?':
			fillRandom(text, rng.Uint64())
			continue
		case '@':
			fillRandom(text, n*scatter)
			continue
		case 'm':
			fillRandom(text, item*scatter)
			continue
		case 'k':
			n = f.spread.holder(item)
		case '=':
			copy(text, dst[start+t.fields[f.repeats].at:])
			continue
		case '+':
			n = number % f.bound
		case 'r', 'i':
			n = rng.Uint64N(f.bound)
		case 'z':
			n = f.zipf.rank(rng.Float64()) * scatterRanks % f.bound
		case '#':
			n = number % f.bound * scatter % f.bound
		case '/':
			n = number / f.bound
		}
		for at, rest := len(text)-1, n; at >= 0; at, rest = at-1, rest/10 {
			text[at] = '0' + byte(rest%10)
		}
		if f.picks {
			item = n
		} else if f.kind == 'i' { // Its word's length has one digit.
			at, zeros := start+f.at, len(text)-1-len(bytes.TrimLeft(text[:len(text)-1], "0"))
			dst[at-len("0\r\n")] -= byte(zeros)
			dst, start = slices.Delete(dst, at, at+zeros), start-zeros
		}
	}
	return dst
}

// sizeSpread deals items out to collections. It holds the number of the item that follows each one's last.
type sizeSpread []uint64

const fewestItems, mostItems = 100, 2000

// newSizeSpread has as many whole collections as the items fill, and at least one.
// Each doubling of the size gets the same share of the items, so most collections are small.
func newSizeSpread(items int) sizeSpread {
	ends := sizeSpread{fewestItems}
	for {
		_, fraction := math.Modf(float64(len(ends)) * math.Phi) // These cover 0 to 1 evenly.
		end := ends[len(ends)-1] + uint64(1/(fraction/mostItems+(1-fraction)/fewestItems))
		if end > uint64(items) {
			return ends
		}
		ends = append(ends, end)
	}
}

func (s sizeSpread) items() int { return int(s[len(s)-1]) }

func (s sizeSpread) holder(item uint64) uint64 {
	at, _ := slices.BinarySearch(s, item+1)
	return uint64(at)
}

// fillRandom is wyrand, which fills several gigabytes a second. The standard
// library's generators would take a good share of the machine from the server.
func fillRandom(dst []byte, seed uint64) {
	next := func() uint64 {
		seed += 0xa0761d6478bd642f
		high, low := bits.Mul64(seed, seed^0xe7037ed1a0b428db)
		return high ^ low
	}
	for ; len(dst) >= 8; dst = dst[8:] {
		binary.LittleEndian.PutUint64(dst, next())
	}
	for i := range dst {
		dst[i] = byte(next())
	}
}

// zipf draws rank k, from 0, with a weight of about 1/(k+1)^theta, by inverting
// the weight's integral. rand.Zipf takes only exponents above 1.
type zipf struct{ low, high float64 }

const theta = 0.99

func newZipf(ranks uint64) zipf {
	const from = 0.55 // The integral from here to 1.5 is the first rank's weight.
	return zipf{math.Pow(from, 1-theta), math.Pow(float64(ranks)+0.5, 1-theta)}
}

func (z zipf) rank(uniform float64) uint64 {
	return uint64(math.Pow(z.low+uniform*(z.high-z.low), 1/(1-theta)) - 0.5)
}
