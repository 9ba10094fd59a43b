// Package harness starts servers and talks to them, for tests and the benchmark.
package harness

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Reply is a RESP value, with nothing of its wire form lost.
type Reply struct {
	Kind  byte    // RESP's type byte.
	Text  string  // A scalar's text, or "-1" for one of RESP2's nulls.
	Null  bool    // Set for every kind of null.
	Items []Reply // An aggregate's elements; a map's keys and values in turn.
}

// IsError reports whether the reply is an error.
func (r Reply) IsError() bool { return r.Kind == '-' }

// IsAggregate reports whether the reply is an array, set, map or push.
func (r Reply) IsAggregate() bool { return !r.Null && strings.IndexByte("*~%>", r.Kind) >= 0 }

// Int is the reply as an integer, or 0.
func (r Reply) Int() int64 {
	n, _ := strconv.ParseInt(r.Text, 10, 64)
	return n
}

// Texts returns the text of every scalar within the reply, in order.
func (r Reply) Texts() []string {
	if !r.IsAggregate() {
		return []string{r.Text}
	}
	var texts []string
	for _, item := range r.Items {
		texts = append(texts, item.Texts()...)
	}
	return texts
}

// String is the form used in transcripts. Two replies are equal if their strings are.
func (r Reply) String() string {
	switch {
	case r.Null:
		return map[byte]string{'$': "nil", '*': "nil[]", '_': "null"}[r.Kind]
	case r.IsAggregate():
		items := make([]string, len(r.Items))
		for i, item := range r.Items {
			items[i] = item.String()
		}
		return strings.TrimPrefix(string(r.Kind), "*") + "[" + strings.Join(items, ", ") + "]"
	case r.Kind == '$':
		return strconv.Quote(r.Text)
	case r.Kind == '=':
		return "=" + strconv.Quote(r.Text)
	case r.Kind == ':':
		return r.Text
	}
	return string(r.Kind) + r.Text
}

// Sorted returns an aggregate with its elements sorted in groups of width.
func (r Reply) Sorted(width int) Reply {
	if !r.IsAggregate() {
		return r
	}
	type group struct {
		order string
		items []Reply
	}
	var groups []group
	for items := range slices.Chunk(r.Items, width) {
		groups = append(groups, group{items[0].String(), items})
	}
	slices.SortStableFunc(groups, func(a, b group) int { return strings.Compare(a.order, b.order) })
	r.Items = nil
	for _, g := range groups {
		r.Items = append(r.Items, g.items...)
	}
	return r
}

// ReadReply reads one reply, and insists on exact framing.
func ReadReply(in *bufio.Reader) (Reply, error) {
	line, err := in.ReadString('\n')
	if err != nil {
		return Reply{}, err
	}
	line, ok := strings.CutSuffix(line, "\r\n")
	if !ok || line == "" {
		return Reply{}, fmt.Errorf("malformed reply line %q", line)
	}
	r := Reply{Kind: line[0], Text: line[1:], Null: line == "_" || line == "$-1" || line == "*-1"}
	if r.Null || strings.IndexByte("+-:,#(", r.Kind) >= 0 {
		return r, nil
	}
	length, err := strconv.Atoi(r.Text)
	if err != nil || length < 0 || strings.IndexByte("$=*~%>", r.Kind) < 0 {
		return r, fmt.Errorf("malformed reply line %q", line)
	}
	if !r.IsAggregate() {
		body := make([]byte, length+2)
		if _, err := io.ReadFull(in, body); err != nil {
			return r, err
		}
		if r.Text = string(body[:length]); string(body[length:]) != "\r\n" {
			return r, fmt.Errorf("a string of %d bytes has no line end", length)
		}
		return r, nil
	}
	if r.Text = ""; r.Kind == '%' {
		length *= 2
	}
	r.Items = make([]Reply, length)
	for i := range r.Items {
		if r.Items[i], err = ReadReply(in); err != nil {
			return r, err
		}
	}
	return r, nil
}
