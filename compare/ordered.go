package compare

import (
	"fmt"
	"strconv"

	"cairn/codec"
	"cairn/compare/wire"
)

func (l *lane) compareList() error {
	return l.compareByIndex("LRANGE", nil, func(index int, a, b wire.Reply) error {
		for i := range max(len(a.Items), len(b.Items)) {
			if !a.Item(i).Same(b.Item(i)) {
				return differsIn(fmt.Sprintf("element %d", index+i), a.Item(i), b.Item(i))
			}
		}
		return nil
	})
}

func (l *lane) compareSortedSet() error {
	return l.compareByIndex("ZRANGE", []string{"WITHSCORES"}, func(rank int, a, b wire.Reply) error {
		for i := 0; i < max(len(a.Items), len(b.Items)); i += 2 {
			memberA, scoreA, memberB, scoreB := a.Item(i), a.Item(i+1).Text, b.Item(i), b.Item(i+1).Text
			if !memberA.Same(memberB) {
				return differsIn(fmt.Sprintf("rank %d", rank+i/2), showScored(memberA, scoreA), showScored(memberB, scoreB))
			}
			if !isSameScore(scoreA, scoreB) {
				return differsIn("score of "+memberA.String(), scoreA, scoreB)
			}
		}
		return nil
	})
}

func showScored(member wire.Reply, score string) string {
	if member.Kind == wire.Null {
		return member.String()
	}
	return member.String() + " with score " + score
}

// isSameScore goes by the numbers, since versions write them differently, such as 0.1 and 0.10000000000000001.
func isSameScore(a, b string) bool {
	if a == b {
		return true
	}
	numberA, isA := codec.ParseFloat([]byte(a))
	numberB, isB := codec.ParseFloat([]byte(b))
	return isA && isB && numberA == numberB
}

// compareByIndex pages through both sides with a command that takes a first and a last index.
// Each option adds an item to every element.
func (l *lane) compareByIndex(command string, options []string, comparePages func(index int, a, b wire.Reply) error) error {
	for index, count := 0, firstPage; ; {
		words := append([]string{command, l.name, strconv.Itoa(index), strconv.Itoa(index + count - 1)}, options...)
		a, b, err := l.askBoth(wire.Shape{}, words...)
		if err == nil {
			err = comparePages(index, a, b)
		}
		if err != nil || len(a.Items) < count*(1+len(options)) {
			return err
		}
		index, count = index+count, l.nextPage(count, a)
	}
}
