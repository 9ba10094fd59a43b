package storage

import (
	"errors"
	"strings"
	"testing"

	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/node"
)

func TestCheckFindsDamage(t *testing.T) {
	firstLeaf := func(k Key) format.PageID {
		n, page := node.Node(k.body()), format.PageID{ID: k.id()}
		for ; n.Height() > 0; n = k.tx.readPage(page) {
			page.Number = n.Child(0).Page
		}
		return page
	}
	for want, damage := range map[string]func(*Tx, Key){
		"is missing":            func(tx *Tx, k Key) { tx.deletePage(firstLeaf(k)) },
		"more pages":            func(_ *Tx, k Key) { k.collection().AddPage([]byte("stray")) },
		"database 0 counts":     func(tx *Tx, _ Key) { tx.count(catalog.Tally{}, format.Counts{Keys: 1}) },
		"stray hint":            func(tx *Tx, _ Key) { tx.put(tx.overlay.open(format.AppendHintKey(nil, 0, 5, []byte("k"))), nil, nil) },
		"from the expiry index": func(tx *Tx, _ Key) { tx.delete(tx.overlay.open(format.AppendHintKey(nil, 0, 9e9, []byte("k")))) },
		"out of order":          func(_ *Tx, k Key) { k.Tree(0).InsertAt(500, nil) },
		"match the branch": func(tx *Tx, k Key) {
			leaf := tx.openPage(firstLeaf(k))
			tx.load(leaf)
			tx.spliceNode(leaf, 0, 0, 1, nil)
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			f.write(func(tx *Tx) {
				fill(tx.Key([]byte("k")))
				tx.Key([]byte("k")).SetDeadline(9e9)
			})
			f.write(func(tx *Tx) { damage(tx, tx.Key([]byte("k"))) })
			f.require(f.Close())
			f.Store = nil
			if _, err := Check(f.options(), checkTestKey); !errors.Is(err, fault.ErrCorrupt) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
