package remains

import (
	"errors"
	"fmt"
	"slices"

	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/loss"
	"cairn/storage/pile"
)

// followEffects keeps the catalog up to date. Each event also shows which namespace its
// database had, which makes up for a FLUSHDB or SWAPDB in log that is lost.
func (r *Store) followEffects(f *redone) {
	c := &r.catalog
	c.Apply(f.update, c.Time, c.Position)
	if r.bindingsHold || len(f.update.Bindings) > 0 {
		return
	}
	for _, event := range f.events {
		c.Grow(event.db + 1)
		namespace, _ := format.SplitRootKey(event.root)
		switch old, other := c.Namespaces[event.db], slices.Index(c.Namespaces, namespace); {
		case other == event.db:
		case other >= 0:
			c.Rebind([]catalog.Binding{{DB: event.db, Namespace: namespace}, {DB: other, Namespace: old}})
		default:
			c.Rebind([]catalog.Binding{{DB: event.db, Namespace: namespace}})
		}
	}
}

// wasFlushed holds in any era, since a namespace is never used again.
func (r *Store) wasFlushed(namespace uint64) bool {
	_, known := r.get(r.pile.View, format.Garbage{Kind: format.GarbageNamespace, PageID: format.PageID{ID: namespace}}.Key())
	return known
}

// firstRoot returns the namespace of the first root within keys.
func (r *Store) firstRoot(keys format.Span) (namespace uint64, found bool) {
	errFound := errors.New("found")
	err := r.pile.Walk(keys.Start, keys.End, func(key []byte, record pile.Record) error {
		namespace, _ = format.SplitRootKey(key)
		if record.Exists {
			return errFound
		}
		return nil
	})
	found = errors.Is(err, errFound)
	if !found {
		fault.Must(err)
	}
	return namespace, found
}

func (r *Store) hasRoots(namespace uint64) bool {
	_, found := r.firstRoot(format.NamespaceSpan(format.TagRoot, namespace))
	return found
}

// settleDatabases finds a database for keys whose own is not known.
func (r *Store) settleDatabases() error {
	c := &r.catalog
	for rest := format.TagSpan(format.TagRoot); !r.bindingsHold; {
		namespace, found := r.firstRoot(rest)
		if !found {
			break
		}
		rest.Start = format.NamespaceSpan(format.TagRoot, namespace).End
		if namespace < format.FirstID {
			c.Grow(int(namespace) + 1)
		}
		if r.wasFlushed(namespace) || slices.Contains(c.Namespaces, namespace) {
			continue
		}
		db := slices.IndexFunc(c.Namespaces[:r.Databases()], func(bound uint64) bool { return r.wasFlushed(bound) || !r.hasRoots(bound) })
		if db < 0 {
			r.notice("some keys are left out, since their database is not known and none is empty")
			continue
		}
		r.notice(fmt.Sprintf("the keys that are now in database %d may belong in another, or have been flushed", db))
		c.Rebind([]catalog.Binding{{DB: db, Namespace: namespace}})
	}
	return nil
}

// Keys visits what is left of each key of a database, until visit fails. The key is valid only during the call.
func (r *Store) Keys(db int, visit func(*Key) error) (missing Missing, err error) {
	namespace := r.catalog.Namespaces[db]
	roots, found, allRight := format.NamespaceSpan(format.TagRoot, namespace), int64(0), true
	err = fault.Guard(r.options.Log, func() error {
		if r.wasFlushed(namespace) {
			return nil
		}
		r.walk(r.pile.View, roots, func(key []byte, root pile.Record) {
			if root.Exists {
				found, allRight = found+1, allRight && r.pile.IsRight(root)
			}
			if root.Exists || root.Trust != pile.Sure {
				fault.Must(visit(r.remnant(key, root)))
			}
		})
		return nil
	})
	lacking := r.catalog.Counts(namespace).Keys - found
	if r.countsHold && lacking == 0 && allRight {
		return missing, err
	}
	if r.countsHold && !r.countsMayBeHigh {
		missing.AtLeast = max(lacking, 0)
	}
	for _, keys := range r.losses.Within(roots) {
		missing.Ranges = append(missing.Ranges, loss.RangeOf(db, keys, roots))
	}
	return missing, err
}

// Missing tells of the keys of a database that are lost with their names.
type Missing struct {
	AtLeast int64
	Ranges  []loss.Item
}
