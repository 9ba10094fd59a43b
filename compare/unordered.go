package compare

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"cairn/compare/wire"
)

// Sets and hashes have no order that two servers share. So one side is scanned, and its names are looked up in the other.

// unordered is how one of these types is read.
type unordered struct {
	lengthCommand, scanCommand string
	// width is how many items a scan gives for each name.
	width int
}

var (
	setType  = unordered{"SCARD", "SSCAN", 1}
	hashType = unordered{"HLEN", "HSCAN", 2}
)

// pageCheck compares a page from one side with the other side, and returns how many of its elements have not expired.
type pageCheck func(from sideID, names []string, page wire.Reply) (live int, err error)

func (l *lane) compareSet() error  { return l.compareUnordered(setType, l.checkMembers) }
func (l *lane) compareHash() error { return l.compareUnordered(hashType, l.checkFields) }

func (l *lane) compareUnordered(kind unordered, check pageCheck) error {
	lengthA, lengthB, err := l.askBoth(wire.Shape{}, kind.lengthCommand, l.name)
	if err != nil {
		return err
	}
	live, err := l.scanElements(sideA, kind, check)
	// A length may count fields that have expired. If all three numbers agree, B has nothing that A lacks.
	if err != nil || live == lengthA.Number && live == lengthB.Number {
		return err
	}
	_, err = l.scanElements(sideB, kind, check)
	return err
}

func (l *lane) scanElements(from sideID, kind unordered, check pageCheck) (live int64, err error) {
	var link wire.Link
	for cursor, count := "0", firstPage; ; {
		shape := wire.Shape{WholeEvery: kind.width, Limited: count > 1}
		scan := l.ask(from, shape, kind.scanCommand, l.name, cursor, "COUNT", strconv.Itoa(count))
		if err := l.await(); err != nil {
			return 0, err
		}
		if cursor != "0" && scan.Link != link {
			return 0, errChanged
		}
		if scan.Reply.Kind == wire.TooLarge {
			count = max(1, count/4)
			continue
		}
		page := scan.Reply.Item(1)
		link, cursor, count = scan.Link, scan.Reply.Item(0).Text, l.nextPage(count, page)
		if len(page.Items) > 0 {
			names := make([]string, len(page.Items)/kind.width)
			for i := range names {
				names[i] = page.Items[i*kind.width].Text
			}
			found, err := check(from, names, page)
			if err != nil {
				return 0, err
			}
			live += int64(found)
		}
		if cursor == "0" {
			return live, nil
		}
	}
}

func (l *lane) checkMembers(from sideID, names []string, _ wire.Reply) (live int, err error) {
	present := l.ask(from.other(), wire.Shape{}, append([]string{"SMISMEMBER", l.name}, names...)...)
	if err := l.await(); err != nil {
		return 0, err
	}
	for i, name := range names {
		if present.Reply.Item(i).Number != 1 {
			return 0, onlyIn(from, "member "+showName(name))
		}
	}
	return len(names), nil
}

func (l *lane) checkFields(from sideID, names []string, page wire.Reply) (live int, err error) {
	others := l.ask(from.other(), wire.Shape{}, append([]string{"HMGET", l.name}, names...)...)
	times := [2]fieldDeadlines{l.askFieldDeadlines(sideA, names), l.askFieldDeadlines(sideB, names)}
	if err := l.await(); err != nil {
		return 0, err
	}
	for i, name := range names {
		var values [2]wire.Reply
		values[from], values[from.other()] = page.Items[2*i+1], others.Reply.Item(i)
		for _, side := range bothSides {
			if l.worker.hasPassed(times[side].at(i)) {
				values[side] = wire.Reply{}
			}
		}
		a, b := times[sideA].at(i), times[sideB].at(i)
		switch {
		case !values[sideA].Same(values[sideB]):
			return 0, differsIn("field "+showName(name), values[sideA], values[sideB])
		case values[from].Kind == wire.Null:
		case !l.worker.areClose(a, b):
			return 0, differsIn("deadline of field "+showName(name), l.worker.show(a), l.worker.show(b))
		default:
			live++
		}
	}
	return live, nil
}

// fieldDeadlines has no request if the server's fields cannot expire.
type fieldDeadlines struct{ request *wire.Request }

func (l *lane) askFieldDeadlines(side sideID, names []string) fieldDeadlines {
	if !l.worker.sides[side].hasFieldDeadlines {
		return fieldDeadlines{}
	}
	words := slices.Concat([]string{"HPEXPIRETIME", l.name, "FIELDS", strconv.Itoa(len(names))}, names)
	return fieldDeadlines{l.ask(side, wire.Shape{}, words...)}
}

func (f fieldDeadlines) at(i int) deadline {
	if f.request == nil {
		return noDeadline
	}
	return deadline(f.request.Reply.Item(i).Number)
}

func (l *lane) hasLiveField(side sideID) (bool, error) {
	errFound := errors.New("found")
	_, err := l.scanElements(side, hashType, func(_ sideID, names []string, _ wire.Reply) (int, error) {
		times := l.askFieldDeadlines(side, names)
		if err := l.await(); err != nil {
			return 0, err
		}
		for i := range names {
			if !l.worker.hasPassed(times.at(i)) {
				return 0, errFound
			}
		}
		return 0, nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// showName quotes a member or a field, and shortens a very long one.
func showName(name string) string {
	const maxShownBytes = 256
	if len(name) > maxShownBytes {
		return fmt.Sprintf("%s... (%d bytes, %s)", wire.Excerpt(name), len(name), digestOf(name))
	}
	return strconv.Quote(name)
}
