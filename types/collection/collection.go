// Package collection has the rules that hold for every collection whose elements are in tree 0:
// it is never empty, it is scanned in order of name, and Redis keeps a small one in a compact form.
package collection

import (
	"bytes"
	"errors"

	"cairn/storage"
	"cairn/storage/tree"
)

// IsSmall reports whether a tree has at most maxEntries, all of which fit. It reads none of a larger one.
func IsSmall(table tree.Tree, maxEntries int64, fits func(tree.Entry) bool) bool {
	if int64(table.Len()) > maxEntries {
		return false
	}
	for entry := range table.Ascend(0) {
		if !fits(entry) {
			return false
		}
	}
	return true
}

// CheckTable verifies a collection whose elements are in table 0.
func CheckTable(key storage.Key) error {
	if key.Table(0).Len() == 0 {
		return errors.New("the collection is empty")
	}
	return key.Table(0).Check(true)
}

// RemoveAll empties a collection without visiting its elements.
func RemoveAll(key storage.Key) {
	key.Tree(0).RemoveRange(0, 1) // This raises the command's event, which comes before "del".
	key.Delete()
}

// DeleteIfEmpty follows a removal from a collection whose elements are in tree 0.
func DeleteIfEmpty(key storage.Key) {
	if key.Tree(0).Len() == 0 {
		key.Delete()
	}
}

// Scan visits about count entries of a table whose keys begin with prefix, from
// the place from on. It returns the place to go on from, and false if there is none.
// As in Redis, a small table comes whole.
func Scan(table tree.Tree, prefix, from []byte, count int, visit func(tree.Entry)) (next []byte, more bool) {
	if table.Small() {
		for entry := range table.Ascend(0) {
			visit(entry)
		}
		return nil, false
	}
	if bytes.Compare(from, prefix) < 0 {
		from = prefix
	}
	var cursor tree.Cursor
	page := storage.ScanPage{Left: count}
	for cursor.SeekRun(table, from, min(count, table.Len())+1); cursor.Valid() && bytes.HasPrefix(cursor.Key(), prefix) && page.Takes(cursor.Key()); cursor.Next() {
		visit(cursor.Entry())
	}
	return page.Next()
}

// HasFewShortKeys reports whether a tree has at most maxEntries, and no key of more than maxBytes.
func HasFewShortKeys(table tree.Tree, maxEntries, maxBytes int64) bool {
	return IsSmall(table, maxEntries, func(e tree.Entry) bool { return int64(len(e.Key)) <= maxBytes })
}
