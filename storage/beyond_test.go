package storage

import (
	"bytes"
	"fmt"
	"testing"

	"cairn/storage/format"
)

func TestLeavesLoosenOnlyBeyondMemory(t *testing.T) {
	f := newFixture(t)
	add := func(from, to int) {
		for i := from; i < to; i++ {
			f.write(func(tx *Tx) {
				k := tx.Key([]byte("k"))
				if !k.Exists() {
					k.Create(typeMaps)
				}
				k.Tree(0).Put(fmt.Append(nil, i*7919%100_003), make([]byte, 100))
			})
		}
	}
	f.Configure(Settings{MemoryBytes: 64 << 20})
	add(0, 10_000)
	f.require(f.Checkpoint())
	add(10_000, 11_000)
	if n := f.Stats().MemberWrites; n != 0 {
		t.Errorf("data that fits in memory took %d members", n)
	}
	f.Configure(Settings{MemoryBytes: 1 << 20})
	add(11_000, 20_000)
	before := f.Stats().MemberWrites
	add(20_000, 21_000)
	if n := f.Stats().MemberWrites - before; n < 900 {
		t.Errorf("of 1000 writes beyond memory, only %d were of members", n)
	}
}

func TestAPlainHintStandsForARootOnlyWhileItIsTrue(t *testing.T) {
	name, long := []byte("k"), bytes.Repeat([]byte("x"), minPlainHintBytes)
	for change, c := range map[string]struct {
		do        func(Key)
		wantPlain bool
	}{
		"none":       {func(Key) {}, true},
		"an edit":    {func(k Key) { k.Bytes().WriteAt(3, long) }, true},
		"growth":     {func(k Key) { k.Bytes().WriteAt(maxInlineBytes, long) }, false},
		"a deadline": {func(k Key) { k.SetDeadline(9_000_000) }, false},
		"a type":     {func(k Key) { k.Create(typeMaps) }, false},
		"deletion":   {func(k Key) { k.Delete() }, false},
		"a move":     {func(k Key) { k.MoveTo(k.tx.Key([]byte("other")), "moved") }, false},
		"a round trip": {func(k Key) {
			other := k.tx.Key([]byte("other"))
			k.MoveTo(other, "moved")
			other.CopyTo(k)
		}, true},
	} {
		t.Run(change, func(t *testing.T) {
			f := newFixture(t)
			f.LoosenAtRandom(true)
			f.write(func(tx *Tx) { tx.Key(name).SetBytes(typeBytes, long, 0) })
			f.write(func(tx *Tx) { c.do(tx.Key(name)) })
			f.close() // It checks the counts, the hints and the pages, as the test's end does.
			f.open()
			f.write(func(tx *Tx) {
				tx.WillReplace(name, typeBytes, len(long))
				k := tx.Key(name)
				if unread := k.header().Filed == format.PlainFiled(typeBytes) && len(k.body()) == 0; unread != c.wantPlain {
					t.Errorf("the root was left unread: %v", unread)
				}
				k.SetBytes(typeBytes, long, 0)
			})
			if due, err := f.DueKeys(0, 1); len(due) > 0 || err != nil {
				t.Errorf("the sweeper finds %q, %v", due, err)
			}
		})
	}
}

func TestThePlainHintOfALostKeyGoesWithItsSuccessor(t *testing.T) {
	f, name := newFixture(t), lossyName(lossyKeys/2)
	set := func(tx *Tx, n int) {
		tx.Key(lossyName(n)).SetBytes(typeBytes, []byte(lossyText(n, 0)+lossyText(n, 1)+lossyText(n, 2)), 0)
	}
	f.LoosenAtRandom(true)
	for n := range lossyKeys {
		f.write(func(tx *Tx) { set(tx, n) })
	}
	f.close()
	f.damageTablesAt(lossyText(lossyKeys/2, 1))
	f.open()
	f.require(f.Scrub(t.Context()))
	f.LoosenAtRandom(true)
	f.write(func(tx *Tx) {
		if !tx.DiscardIfLost(0, name) {
			t.Error("the key is not lost")
		}
		set(tx, lossyKeys/2)
	})
	f.write(func(tx *Tx) { tx.Key(name).Delete() })
	f.require(f.Checkpoint())
	hint, err := f.tables.Get(format.AppendHintKey(nil, 0, format.PlainFiled(typeBytes), name))
	if f.require(err); hint.Exists() {
		t.Error("the tables still say that the key exists")
	}
	f.stop()
}
