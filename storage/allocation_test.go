package storage

import "testing"

// The buffers lie on the stack only as long as nothing that they are passed to lets them escape.
func TestPointReadsAndWritesAllocateNothing(t *testing.T) {
	f := newFixture(t)
	f.Configure(Settings{MemoryBytes: 256 << 20})
	text, maps := [][]byte{[]byte("text")}, [][]byte{[]byte("maps")}
	f.write(func(tx *Tx) { fill(tx.Key(maps[0])) })
	var round byte
	for title, c := range map[string]struct {
		access Access
		keys   [][]byte
		use    func(Key)
	}{
		"read a string":  {Read, text, func(k Key) { k.Bytes().Len() }},
		"write a string": {Write, text, func(k Key) { k.SetBytes(typeBytes, []byte{round}, 0) }},
		"read an entry":  {Read, maps, func(k Key) { k.Tree(0).Get([]byte("00000777")) }},
		"change an entry": {Write, maps, func(k Key) {
			value := [500]byte{round}
			k.Tree(0).Put([]byte("00000777"), value[:])
		}},
		"add and remove an entry": {Write, maps, func(k Key) {
			key := [...]byte{'k', round}
			k.Tree(0).Put(key[:], key[:])
			k.Tree(0).Delete(key[:])
		}},
	} {
		body := func() error {
			round++
			c.use(f.tx.Key(c.keys[0]))
			return nil
		}
		if allocations := testing.AllocsPerRun(200, func() { f.require(f.tx.Run(c.access, 0, c.keys, body)) }); allocations > 0 {
			t.Errorf("to %s takes %v allocations", title, allocations)
		}
	}
}
