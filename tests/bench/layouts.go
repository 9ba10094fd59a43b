package main

import (
	"cmp"
	"fmt"
	"strings"
)

// layout is items of one size, laid out in keys of one type. An item's size is that of its name
// and its value, which are random bytes. In the templates, ITEM stands for the pick of an item.
type layout struct {
	name                     string
	size, items              int
	load, write, read, slice string // A slice is a range read.
	affirms                  bool   // A read that misses replies 0.
	// walks makes the slice a scan that goes on from its last cursor, since it cannot begin at a random place.
	walks bool
}

// nameBytes is the share of an item that names it, if it has a value too.
const nameBytes = 16

// collections is the keys that hold a layout's items.
type collections struct {
	key         string // A template.
	size, items int
	many        bool
}

func oneCollection(size, megabytes int) collections {
	return collections{key: "ITEMkey", size: size, items: megabytes * megabyte / size}
}

func manyCollections(size, megabytes int) collections {
	items := newSizeSpread(megabytes * megabyte / size).items()
	return collections{key: fmt.Sprintf("ITEMkey:{k%d}", items), size: size, items: items, many: true}
}

// layout fills in KEY, and an item as a member's NAME, a NEW member, or a FIELD and its VALUE.
func (c collections) layout(one, many string, l layout) layout {
	fill := strings.NewReplacer("KEY", c.key, "NAME", fmt.Sprintf("{m%d}", c.size), "NEW", fmt.Sprintf("{?%d}", c.size),
		"FIELD", fmt.Sprintf("{m%d}", nameBytes), "VALUE", fmt.Sprintf("{?%d}", c.size-nameBytes)).Replace
	l.name, l.size, l.items = "one "+one, c.size, c.items
	if c.many {
		l.name = "many " + many
	}
	l.load, l.write, l.read, l.slice = fill(l.load), fill(cmp.Or(l.write, l.load)), fill(l.read), fill(l.slice)
	return l
}

func (c collections) ofHashes() layout {
	return c.layout("hash", "hashes", layout{load: "HSET KEY FIELD VALUE", read: "HGET KEY FIELD", slice: "HSCAN KEY 0 COUNT 20", walks: !c.many})
}

// ofSets adds new members in its later writes, so that every loaded one can still be read.
func (c collections) ofSets() layout {
	return c.layout("set", "sets", layout{load: "SADD KEY NAME", write: "SADD KEY NEW", read: "SISMEMBER KEY NAME", affirms: true,
		slice: "SSCAN KEY 0 COUNT 20", walks: !c.many})
}

func (c collections) ofSortedSets() layout {
	slice := "ZRANGEBYSCORE KEY {900000000} +inf WITHSCORES LIMIT 0 20"
	if c.many {
		slice = "ZREVRANGE KEY 0 19 WITHSCORES"
	}
	return c.layout("zset", "zsets", layout{load: "ZADD KEY {1000000000} NAME", read: "ZSCORE KEY NAME", slice: slice})
}

func stringsLayout(size, megabytes int) layout {
	key := fmt.Sprintf("ITEM{m%d}", nameBytes)
	set := fmt.Sprintf("SET %s {?%d}", key, size-nameBytes)
	return layout{name: "strings", size: size, items: megabytes * megabyte / size, load: set, write: set, read: "GET " + key}
}

// appended lays items out in keys that are appended to in turn. It fills in the NEXT key, ANY key, and a key's LENGTH after the load.
func appended(size, megabytes int, l layout) layout {
	const mostKeys, leastLength = 100_000, 10
	items := megabytes * megabyte / size
	keys := max(1, min(mostKeys, items/leastLength))
	fill := strings.NewReplacer("NEXT", fmt.Sprintf("key:{#%d}", keys), "ANY", fmt.Sprintf("key:{%d}", keys), "LENGTH", fmt.Sprint(items/keys)).Replace
	l.size, l.items = size, items-items%keys
	l.load, l.write, l.read, l.slice = fill(l.load), fill(l.load), fill(l.read), fill(l.slice)
	return l
}

func listsLayout(size, megabytes int) layout {
	return appended(size, megabytes, layout{name: "many lists", load: fmt.Sprintf("RPUSH NEXT {?%d}", size),
		read: "LINDEX ANY {iLENGTH}", slice: "LRANGE ANY -10 -1"})
}

// streamsLayout has the server count each stream's ids up from 1-0, so that reads know them.
func streamsLayout(size, megabytes int) layout {
	return appended(size, megabytes, layout{name: "many streams", load: fmt.Sprintf("XADD NEXT 1-* f {?%d}", size-len("f")),
		read: "XRANGE ANY 1-{LENGTH} 1-{=LENGTH}", slice: "XREVRANGE ANY + - COUNT 10"})
}

// step is a row that runs a template on items that are picked in some order.
func (l layout) step(name, template, order string) step {
	size := fmt.Sprint(l.size, " B")
	if l.size%1024 == 0 {
		size = fmt.Sprint(l.size/1024, " KB")
	}
	return step{name: l.name + ", " + size + ", " + name, hits: true, metered: true,
		operation: strings.ReplaceAll(template, "ITEM", fmt.Sprintf("{~%s%d}", order, l.items)),
		affirms:   l.affirms && strings.HasPrefix(template, l.read)}
}

// writing is a step with an operation for every so many items. Counted like this, it causes compactions at any size and rate.
func (l layout) writing(name, template, order string, every int) step {
	s := l.step(name, template, order)
	s.operations, s.division, s.pays = l.items/every, totalled, true
	return s
}

func (l layout) loading() step { return l.writing("load", l.load, eachOnce, 1) }
