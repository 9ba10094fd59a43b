// Package wire sends a comparison's reads in pipelines, and takes in their replies in bounded memory.
//
// An ordinary client holds each reply whole, and one element may have 512 MB. Here a long string is abridged
// to its start and a digest as it streams past, which is enough to tell whether two are equal.
package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/zeebo/xxh3"

	"cairn/codec"
)

const (
	// headBytes is how much of an abridged string is kept.
	headBytes = 64
	// maxLimitedBytes is the most memory that a reply with Shape.Limited takes.
	maxLimitedBytes = 1 << 20
	replyBytes      = int(unsafe.Sizeof(Reply{}))
	maxDepth        = 16
)

var errProtocol = errors.New("the reply is not valid RESP")

// Kind is the type of a reply.
type Kind byte

// The kinds of replies.
const (
	Null Kind = iota
	String
	Integer
	Array
	Error
	// TooLarge stands for a reply that was dropped because of Shape.Limited.
	TooLarge
)

// Reply is a value of RESP2.
type Reply struct {
	Kind Kind
	// Number is an integer's value, or the full length of a string.
	Number int64
	// Text is a string or an error. Of an abridged string it is only the start.
	Text string
	// Digest is a hash of all of an abridged string, and otherwise 0.
	Digest uint64
	Items  []Reply
}

// Shape says what to keep of a reply. The zero value keeps every item, and abridges every long string.
type Shape struct {
	// WholeEvery keeps strings whole: with 1 all of them, and with 2 the first of each pair in an array.
	WholeEvery int
	// Limited drops a reply that is too large, so that the caller can ask for less.
	Limited bool
	// JoinAt, unless 0, turns each array at that depth into one abridged string. The reply itself has depth 0.
	JoinAt int
	// Width, unless 0, is how many items to keep of each array at depth 1.
	Width int
}

// Same reports whether two replies that are not arrays are equal. They must have been read with one shape.
func (r Reply) Same(other Reply) bool {
	return r.Kind == other.Kind && r.Number == other.Number && r.Digest == other.Digest && r.Text == other.Text
}

// Item returns an item of an array, or a null if there is none.
func (r Reply) Item(i int) Reply {
	if i < len(r.Items) {
		return r.Items[i]
	}
	return Reply{}
}

// Field returns what follows name in an array of names and values, or a null.
func (r Reply) Field(name string) Reply {
	for i := 0; i < len(r.Items); i += 2 {
		if r.Items[i].Text == name {
			return r.Item(i + 1)
		}
	}
	return Reply{}
}

// Bytes is the full length of all strings in a reply.
func (r Reply) Bytes() (total int) {
	if r.Kind == String {
		return int(r.Number)
	}
	for _, item := range r.Items {
		total += item.Bytes()
	}
	return total
}

// Code is the first word of an error, and "" for any other reply.
func (r Reply) Code() string {
	if r.Kind != Error {
		return ""
	}
	code, _, _ := strings.Cut(r.Text, " ")
	return code
}

// String shows a reply that is not an array to a person. Replies that are not the same look different.
func (r Reply) String() string {
	switch {
	case r.Kind == Null:
		return "nothing"
	case r.Kind == Integer:
		return strconv.FormatInt(r.Number, 10)
	case r.Number > int64(len(r.Text)):
		return fmt.Sprintf("%s... (%d bytes, hash %08x)", Excerpt(r.Text), r.Number, uint32(r.Digest))
	}
	return strconv.Quote(r.Text)
}

// Excerpt quotes the start of a longer text, and cuts no character in two.
func Excerpt(text string) string {
	text = text[:min(len(text), headBytes)]
	for start := len(text) - 1; start >= max(0, len(text)-utf8.UTFMax); start-- {
		if utf8.RuneStart(text[start]) && !utf8.FullRuneInString(text[start:]) {
			return strconv.Quote(text[:start])
		}
	}
	return strconv.Quote(text)
}

// reader parses replies.
type reader struct {
	in     *bufio.Reader
	hasher xxh3.Hasher
	// The rest is about the reply that is being read.
	shape      Shape
	keptBytes  int
	isDropping bool
}

// read returns the next reply. With drop it only reads past it, unless it is an error.
func (r *reader) read(shape Shape, drop bool) (Reply, error) {
	r.shape, r.keptBytes, r.isDropping = shape, 0, drop
	reply, err := r.value(0, shape.WholeEvery > 0)
	if r.isDropping && reply.Kind != Error {
		reply = Reply{Kind: TooLarge}
	}
	return reply, err
}

// keep accounts for memory that the reply is about to take, and reports whether it may.
func (r *reader) keep(bytes int) bool {
	if r.shape.Limited && r.keptBytes+bytes > maxLimitedBytes {
		r.isDropping = true
	}
	if !r.isDropping {
		r.keptBytes += bytes
	}
	return !r.isDropping
}

func (r *reader) value(depth int, whole bool) (Reply, error) {
	line, err := r.in.ReadSlice('\n')
	if err != nil {
		return Reply{}, err
	}
	kind, rest := line[0], bytes.TrimSuffix(line[1:], []byte("\r\n"))
	switch kind {
	case '+':
		return Reply{Kind: String, Number: int64(len(rest)), Text: string(rest)}, nil
	case '-':
		return Reply{Kind: Error, Text: string(rest)}, nil
	}
	number, isNumber := codec.ParseInt(rest)
	switch {
	case !isNumber || depth > maxDepth:
		return Reply{}, errProtocol
	case kind == ':':
		return Reply{Kind: Integer, Number: number}, nil
	case number < 0:
		return Reply{}, nil
	case kind == codec.Bulk:
		return r.bulk(int(number), whole)
	case kind == codec.Array && depth > 0 && depth == r.shape.JoinAt:
		return r.joined(int(number), depth)
	case kind == codec.Array:
		return r.array(int(number), depth)
	}
	return Reply{}, errProtocol
}

func (r *reader) bulk(length int, whole bool) (Reply, error) {
	reply := Reply{Kind: String, Number: int64(length)}
	kept := min(length, headBytes)
	if whole {
		kept = length
	}
	if !r.keep(kept) {
		_, err := r.in.Discard(length + len("\r\n"))
		return reply, err
	}
	if length <= headBytes { // Most strings are short, and need none of what follows.
		text, err := r.in.Peek(length + len("\r\n"))
		if err != nil {
			return Reply{}, err
		}
		reply.Text = string(text[:length])
		_, err = r.in.Discard(len(text))
		return reply, err
	}
	var text strings.Builder
	text.Grow(kept)
	isAbridged := kept < length
	if isAbridged {
		r.hasher.Reset()
	}
	for left := length; left > 0; {
		piece, err := r.in.Peek(min(left, r.in.Size()))
		if err != nil {
			return Reply{}, err
		}
		text.Write(piece[:min(len(piece), kept-text.Len())])
		if isAbridged {
			_, _ = r.hasher.Write(piece) // It cannot fail.
		}
		_, _ = r.in.Discard(len(piece)) // It is in the buffer.
		left -= len(piece)
	}
	reply.Text = text.String()
	if isAbridged {
		reply.Digest = r.hasher.Sum64()
	}
	_, err := r.in.Discard(len("\r\n"))
	return reply, err
}

func (r *reader) array(count, depth int) (Reply, error) {
	kept := count
	if depth == 1 && r.shape.Width > 0 {
		kept = min(count, r.shape.Width)
	}
	reply := Reply{Kind: Array}
	if r.keep(kept * replyBytes) {
		reply.Items = make([]Reply, 0, kept)
	}
	for i := range count {
		item, err := r.value(depth+1, r.shape.WholeEvery > 0 && i%r.shape.WholeEvery == 0)
		if err != nil {
			return Reply{}, err
		}
		if i < kept && !r.isDropping {
			reply.Items = append(reply.Items, item)
		}
	}
	return reply, nil
}

// joined reads an array as one string, with spaces between its items. The digest tells where each item ends.
func (r *reader) joined(count, depth int) (Reply, error) {
	reply := Reply{Kind: String}
	var head []byte
	for i := range count {
		item, err := r.value(depth+1, false)
		if err != nil {
			return Reply{}, err
		}
		if i > 0 {
			reply.Number++
			head = append(head, ' ')
		}
		head = append(head, item.Text...)
		head = head[:min(len(head), headBytes)]
		reply.Number += item.Number
		reply.Digest = xxh3.HashStringSeed(item.Text, reply.Digest+item.Digest)
	}
	reply.Text = string(head)
	return reply, nil
}
