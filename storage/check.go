package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cairn/storage/wal"
)

// Report is what Check found in a sound store.
type Report struct {
	Keys, Pages int64
	Position    Position
}

// maxProblems is how many problems Check lists before it gives up.
const maxProblems = 20

// Check verifies a store that no process has open, and changes nothing: the
// checksums of the log and the tables, the key counts, the expiry index, that
// every page is reached from exactly its root, and the shape of every tree.
// It calls checkKey for each key, to verify what the type requires.
func Check(options Options, checkKey func(Key) error) (report Report, err error) {
	options = options.withDefaults()
	options.FS = readingFS{options.FS}
	s, err := openToCheck(options)
	if err != nil {
		return report, err
	}
	defer func() { err = cmp.Or(err, s.closeFiles(), s.dir.lock.Close()) }()
	if err := wal.Verify(s.dir.fs, s.dir.path(logFolder)); err != nil {
		return report, err
	}
	if err := s.replay(func() error { return nil }); err != nil {
		return report, err
	}
	if err := s.tables.db.CheckLevels(nil); err != nil {
		return report, s.tables.explain(err)
	}
	if lost := s.Damage(); lost.Lost {
		return report, corruptf("data was lost with %s; a server lists the keys with CAIRN.DAMAGE KEYS", strings.Join(lost.Files, ", "))
	}
	c := checker{
		store: s, tx: s.NewTx(), checkKey: checkKey, report: Report{Position: s.catalog.position},
		counts: map[uint64]Counts{}, pages: map[uint64]int{}, doomed: map[uint64]bool{}, flushed: map[uint64]bool{}, slots: map[tally]int64{},
	}
	c.walk(tagGarbage, c.checkGarbage)
	c.garbage = newSpanSet(c.garbage)
	c.walk(tagRoot, c.checkRoot)
	c.walk(tagHint, c.checkHint)
	c.walk(tagPage, c.checkPage)
	c.walk(tagGlobal, checkGlobal)
	c.checkTotals()
	c.checkSlotTotals()
	return c.report, errors.Join(c.problems...)
}

type checker struct {
	store    *Store
	tx       *Tx
	checkKey func(Key) error
	report   Report
	problems []error

	counts  map[uint64]Counts // By namespace.
	slots   map[tally]int64
	flushed map[uint64]bool // Namespaces that await the collector.
	doomed  map[uint64]bool // Their collections.
	garbage spanSet         // Other pages that await it.
	pages   map[uint64]int  // By collection: pages reached, less pages stored.
}

func (c *checker) note(err error) {
	if err != nil && len(c.problems) < maxProblems {
		c.problems = append(c.problems, err)
	}
}

func (c *checker) walk(tag byte, check func(key, value []byte) error) {
	c.note(c.store.walkView(tagSpan(tag), nil, func(key, value []byte) bool {
		if err := c.tx.guard(func() error { return check(key, value) }); err != nil {
			c.note(fmt.Errorf("%s: %w", describeRecord(key), err))
		}
		c.tx.reset()
		return len(c.problems) < maxProblems
	}))
}

func describeRecord(key []byte) string {
	if key[0] == tagRoot {
		_, name := splitRootKey(key)
		return fmt.Sprintf("key %.100q", name)
	}
	return fmt.Sprintf("record %.100x", key)
}

func (c *checker) checkGarbage(key, value []byte) error {
	switch g := splitGarbageKey(key); g.kind {
	case garbageNamespace:
		c.flushed[g.id] = true
	case garbageIntent:
		c.garbage = append(c.garbage, g.intendedPages(value))
	case garbageList:
		for _, page := range c.tx.listedPages(g) {
			c.garbage = append(c.garbage, pageSpan(page, pageID{page.id, page.number + 1}))
		}
	default:
		return corruptf("unknown kind of garbage")
	}
	return nil
}

func (c *checker) checkRoot(key, root []byte) error {
	h := decodeRootHeader(root)
	namespace, name := splitRootKey(key)
	if c.flushed[namespace] {
		c.doomed[h.id] = true
		return nil
	}
	c.report.Keys++
	counts := c.counts[namespace]
	counts.add(h.counts())
	c.counts[namespace] = counts
	if h.deadline != 0 && h.filed > h.deadline {
		return corruptf("it is filed after its deadline")
	}
	if h.filed != 0 {
		if _, filed := c.tx.read(appendHintKey(nil, namespace, h.filed, name)); !filed {
			return corruptf("it is missing from the expiry index")
		}
	}
	k := Key{c.tx, c.tx.overlay.open(key)}
	k.root.assume(root, true)
	if h.id != 0 {
		if _, shared := c.pages[h.id]; shared || h.id >= c.store.nextID.Load() {
			return corruptf("its id %d is another key's, or was never given out", h.id)
		}
		c.pages[h.id] = 0
		for number := range k.pages() {
			if c.garbage.contains(c.tx.pageKey(pageID{h.id, number})) {
				return corruptf("its page %d is in the garbage queue", number)
			}
			c.pages[h.id]++
		}
	}
	return cmp.Or(c.checkSlot(key), c.checkKey(k))
}

func (c *checker) checkHint(key, _ []byte) error {
	namespace, at, name := splitHintKey(key)
	root, exists := c.tx.read(c.store.appendRootKey(nil, namespace, name))
	if !c.flushed[namespace] && (!exists || decodeRootHeader(root).filed != at) {
		return corruptf("the expiry index has a stray hint for %.100q", name)
	}
	return nil
}

func (c *checker) checkPage(key, _ []byte) error {
	if id := splitPageKey(key).id; !c.doomed[id] && !c.garbage.contains(key) {
		c.report.Pages++
		c.pages[id]--
	}
	return nil
}

func (c *checker) checkTotals() {
	for _, id := range slices.Sorted(maps.Keys(c.pages)) {
		if stray := -c.pages[id]; stray != 0 {
			c.note(corruptf("collection %d stores %d more pages than its root reaches", id, stray))
		}
	}
	for db, namespace := range c.store.catalog.namespaces {
		if want, found := c.store.catalog.counts(namespace), c.counts[namespace]; want != found {
			c.note(corruptf("database %d counts %+v, but holds %+v", db, want, found))
		}
		delete(c.counts, namespace)
	}
	for namespace, found := range c.counts {
		c.note(corruptf("%d keys lie in namespace %d, which no database has", found.Keys, namespace))
	}
}

// Check verifies a tree's shape and counts, and that its keys, if it has any, are in order.
func (t Tree) Check(keyed bool) error {
	top, _ := t.top()
	if t.arrival && top.height() == 0 {
		for i := range top.count() {
			if first, _ := searchUnsorted(top, top.key(i)); first != i {
				return corruptf("a table holds %.100q twice", top.key(i))
			}
		}
		return nil
	}
	return t.checkNode(top, nil, nil, keyed)
}

// checkNode takes the bounds of the node's keys; a nil high is none.
func (t Tree) checkNode(n node, low, high []byte, keyed bool) error {
	for i := range n.count() {
		from, to := n.key(i), high
		if i == 0 && n.height() > 0 {
			from = low
		}
		if i+1 < n.count() {
			to = n.key(i + 1)
		}
		if keyed && (bytes.Compare(from, low) < 0 || to != nil && bytes.Compare(from, to) >= 0) {
			return corruptf("a tree is out of order at %.100q", from)
		}
		if n.height() == 0 {
			continue
		}
		link := n.child(i)
		below := node(t.key.tx.readPage(pageID{t.key.header().id, link.page}))
		if below.height() != n.height()-1 || below.size() != len(below) || below.count() == 0 || below.entries() != link.entries {
			return corruptf("page %d does not match the branch above it", link.page)
		}
		if err := t.checkNode(below, from, to, keyed); err != nil {
			return err
		}
	}
	return nil
}
