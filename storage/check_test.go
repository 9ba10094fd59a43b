package storage

import (
	"errors"
	"strings"
	"testing"
)

func TestCheckFindsDamage(t *testing.T) {
	firstLeaf := func(k Key) pageID {
		var c Cursor
		c.SeekRank(k.Tree(0), 0)
		return pageID{c.id, c.leaf().page}
	}
	for want, damage := range map[string]func(*Tx, Key){
		"is missing":            func(tx *Tx, k Key) { tx.deletePage(firstLeaf(k)) },
		"more pages":            func(tx *Tx, k Key) { tx.createPage(k.id(), []byte("stray")) },
		"database 0 counts":     func(tx *Tx, _ Key) { tx.count(tally{}, Counts{Keys: 1}) },
		"stray hint":            func(tx *Tx, _ Key) { tx.put(tx.overlay.open(appendHintKey(nil, 0, 5, []byte("k"))), nil, nil) },
		"from the expiry index": func(tx *Tx, _ Key) { tx.delete(tx.overlay.open(appendHintKey(nil, 0, 9e9, []byte("k")))) },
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
			if _, err := Check(f.options(), checkTestKey); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
