package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cairn/storage/catalog"
	"cairn/storage/disk"
	"cairn/storage/fault"
	"cairn/storage/format"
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
// every page and member is reached from exactly its root, and the shape of every tree.
// It calls checkKey for each key, to verify what the type requires.
func Check(options Options, checkKey func(Key) error) (report Report, err error) {
	options = options.withDefaults()
	options.FS = disk.ForReading(options.FS)
	s, err := openToCheck(options)
	if err != nil {
		return report, err
	}
	defer func() { err = cmp.Or(err, s.closeFiles(), s.dir.Unlock()) }()
	if err := wal.Verify(s.dir.FS, s.dir.LogDir()); err != nil {
		return report, err
	}
	if err := s.replay(func() error { return nil }); err != nil {
		return report, err
	}
	if err := s.tables.CheckAll(); err != nil {
		return report, err
	}
	if lost := s.Damage(); lost.Lost {
		return report, fault.Corruptf("data was lost with %s; a server lists the keys with CAIRN.DAMAGE KEYS", strings.Join(lost.Files, ", "))
	}
	c := checker{
		store: s, tx: s.NewTx(), checkKey: checkKey, report: Report{Position: s.catalog.Position},
		counts: map[uint64]format.Counts{}, pages: map[uint64]int{}, members: map[uint64]int{},
		doomed: map[uint64]bool{}, flushed: map[uint64]bool{}, slots: map[catalog.Tally]int64{},
	}
	c.walk(format.TagGarbage, c.checkGarbage)
	c.garbage = format.NewSpanSet(c.garbage)
	c.walk(format.TagRoot, c.checkRoot)
	c.walk(format.TagHint, c.checkHint)
	c.walk(format.TagPage, c.checkPage)
	c.walk(format.TagMember, c.checkMember)
	c.walk(format.TagGlobal, checkGlobal)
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

	counts  map[uint64]format.Counts // By namespace.
	slots   map[catalog.Tally]int64
	flushed map[uint64]bool // Namespaces that await the collector.
	doomed  map[uint64]bool // Their collections.
	garbage format.SpanSet  // Other pages and members that await it.
	pages   map[uint64]int  // By collection: pages reached, less those stored.
	members map[uint64]int  // The same for members.
}

func (c *checker) note(err error) {
	if err != nil && len(c.problems) < maxProblems {
		c.problems = append(c.problems, err)
	}
}

func (c *checker) walk(tag byte, check func(key, value []byte) error) {
	c.note(c.store.walkView(format.TagSpan(tag), nil, func(key, value []byte) bool {
		if err := c.tx.guard(func() error { return check(key, value) }); err != nil {
			c.note(fmt.Errorf("%s: %w", describeRecord(key), err))
		}
		c.tx.reset()
		return len(c.problems) < maxProblems
	}))
}

func describeRecord(key []byte) string {
	if key[0] == format.TagRoot {
		_, name := format.SplitRootKey(key)
		return fmt.Sprintf("key %.100q", name)
	}
	return fmt.Sprintf("record %.100x", key)
}

func (c *checker) checkGarbage(key, value []byte) error {
	switch g := format.SplitGarbageKey(key); g.Kind {
	case format.GarbageNamespace:
		c.flushed[g.ID] = true
	case format.GarbageIntent:
		c.garbage = append(c.garbage, g.IntendedPages(value))
	case format.GarbageList:
		for _, page := range c.tx.listedPages(g) {
			c.garbage = append(c.garbage, format.PageSpan(page, format.PageID{ID: page.ID, Number: page.Number + 1}))
		}
	case format.GarbageSpans:
		c.garbage = append(append(c.garbage, c.tx.listedSpans(g)...), format.PageSpan(g.PageID, format.PageID{ID: g.ID, Number: g.Number + 1}))
	default:
		return fault.Corruptf("unknown kind of garbage")
	}
	return nil
}

func (c *checker) checkRoot(key, root []byte) error {
	h := format.DecodeRootHeader(root)
	namespace, name := format.SplitRootKey(key)
	if c.flushed[namespace] {
		c.doomed[h.ID] = true
		return nil
	}
	c.report.Keys++
	counts := c.counts[namespace]
	counts.Add(h.Counts())
	c.counts[namespace] = counts
	if h.Deadline != 0 && h.Filed > h.Deadline {
		return fault.Corruptf("it is filed after its deadline")
	}
	if h.Filed < 0 && h != (format.RootHeader{Type: h.Type, Filed: format.PlainFiled(h.Type), Flags: h.Flags}) {
		return fault.Corruptf("it is not as plain as its hint says")
	}
	if h.Filed != 0 {
		if _, filed := c.tx.read(format.AppendHintKey(nil, namespace, h.Filed, name)); !filed {
			return fault.Corruptf("it is missing from the expiry index")
		}
	}
	k := Key{c.tx, c.tx.overlay.open(key)}
	k.root.assume(root, true)
	if h.ID != 0 {
		if err := c.checkParts(k); err != nil {
			return err
		}
	}
	return cmp.Or(c.checkSlot(key), c.checkKey(k))
}

func (c *checker) checkParts(k Key) error {
	h := k.header()
	if _, shared := c.pages[h.ID]; shared || h.ID >= c.store.nextID.Load() {
		return fault.Corruptf("its id %d is another key's, or was never given out", h.ID)
	}
	c.pages[h.ID] = 0
	var reaches []format.Span
	for p := range k.parts {
		switch {
		case c.garbage.Contains(c.tx.pageKey(format.PageID{ID: h.ID, Number: p.number})):
			return fault.Corruptf("its page %d is in the garbage queue", p.number)
		case p.loose == nil:
			c.pages[h.ID]++
		case h.Flags&format.FlagLoose == 0:
			return fault.Corruptf("its root does not know of its loose leaves")
		default:
			c.members[h.ID] += p.loose.Entries
			reaches = append(reaches, p.loose.Reach(h.ID))
		}
	}
	// No member is then counted twice, so one that lies outside every leaf shows in the totals.
	slices.SortFunc(reaches, func(a, b format.Span) int { return bytes.Compare(a.Start, b.Start) })
	for i := 1; i < len(reaches); i++ {
		if reaches[i].Overlaps(reaches[i-1]) {
			return fault.Corruptf("two of its loose leaves overlap at %.100x", reaches[i].Start)
		}
	}
	return nil
}

func (c *checker) checkHint(key, _ []byte) error {
	namespace, at, name := format.SplitHintKey(key)
	root, exists := c.tx.read(c.store.appendRootKey(nil, namespace, name))
	if !c.flushed[namespace] && (!exists || format.DecodeRootHeader(root).Filed != at) {
		return fault.Corruptf("the expiry index has a stray hint for %.100q", name)
	}
	return nil
}

func (c *checker) checkPage(key, _ []byte) error {
	if id := format.SplitPageKey(key).ID; !c.doomed[id] && !c.garbage.Contains(key) {
		c.report.Pages++
		c.pages[id]--
	}
	return nil
}

func (c *checker) checkMember(key, _ []byte) error {
	if shelf, _ := format.SplitMemberKey(key); !c.doomed[shelf.ID] && !c.garbage.Contains(key) {
		c.members[shelf.ID]--
	}
	return nil
}

func (c *checker) checkStrays(kind string, balances map[uint64]int) {
	for _, id := range slices.Sorted(maps.Keys(balances)) {
		if stray := -balances[id]; stray != 0 {
			c.note(fault.Corruptf("collection %d stores %d more %s than its root reaches", id, stray, kind))
		}
	}
}

func (c *checker) checkTotals() {
	c.checkStrays("pages", c.pages)
	c.checkStrays("members", c.members)
	for db, namespace := range c.store.catalog.Namespaces {
		if want, found := c.store.catalog.Counts(namespace), c.counts[namespace]; want != found {
			c.note(fault.Corruptf("database %d counts %+v, but holds %+v", db, want, found))
		}
		delete(c.counts, namespace)
	}
	for namespace, found := range c.counts {
		c.note(fault.Corruptf("%d keys lie in namespace %d, which no database has", found.Keys, namespace))
	}
}

// checkSlot verifies where a root lies, and counts it.
func (c *checker) checkSlot(key []byte) error {
	namespace, name := format.SplitRootKey(key)
	if !bytes.Equal(key, c.store.appendRootKey(nil, namespace, name)) {
		return fault.Corruptf("it lies in the wrong slot")
	}
	if c.store.Mode() == format.Cluster {
		c.slots[catalog.Tally{Namespace: namespace, Slot: format.SlotOfRoot(key)}]++
	}
	return nil
}

func (c *checker) checkSlotTotals() {
	for db, namespace := range c.store.catalog.Namespaces {
		if counts := c.store.catalog.Slots(namespace); counts != nil {
			for slot, want := range counts {
				if found := c.slots[catalog.Tally{Namespace: namespace, Slot: slot}]; found != want {
					c.note(fault.Corruptf("slot %d of database %d counts %d keys, but holds %d", slot, db, want, found))
				}
			}
		}
	}
}
