package status

import (
	"bytes"
	"fmt"
	"math/bits"
	"strings"
	"sync"
	"time"

	"cairn/storage"
	"cairn/types/hash"
	"cairn/types/list"
	"cairn/types/set"
	"cairn/types/str"
	"cairn/types/zset"
)

const (
	// censusPatience is how long INFO waits for a new count, before it gives the old one.
	censusPatience = time.Second
	// A count that outlasts censusPatience is followed by censusRest times as long without one.
	censusRest = 10
	// censusPageKeys are listed at a time.
	censusPageKeys = 128
)

// sizeCensus counts the keys by type and size. It reads them all when INFO asks, so that writes need keep no sums.
type sizeCensus struct {
	mu        sync.Mutex
	latest    string        // INFO's lines.
	running   chan struct{} // It closes when the count under way ends. Nil if there is none.
	restUntil time.Time
}

// sizedTypes are those that Redis counts, in its order.
var sizedTypes = [...]struct {
	stored storage.Type
	field  string
	size   func(storage.Key) int
}{
	{str.Type, "strings_sizes", func(key storage.Key) int { return str.Of(key).Len() }},
	{list.Type, "lists_items", func(key storage.Key) int { return list.List{Key: key}.Len() }},
	{set.Type, "sets_items", func(key storage.Key) int { return set.Of(key).Len() }},
	{zset.Type, "zsets_items", func(key storage.Key) int { return zset.SortedSet{Key: key}.Len() }},
	{hash.Type, "hashes_items", func(key storage.Key) int { return hash.Of(key).StoredLen() }},
}

// sizeHistogram counts keys by how many bits their size has.
type sizeHistogram [bits.UintSize]int64

func keySizesInfo(r *report) {
	if done := r.beginCensus(); done != nil {
		select {
		case <-done:
		case <-time.After(censusPatience):
		}
	}
	r.sizes.mu.Lock()
	defer r.sizes.mu.Unlock()
	r.lines.WriteString(r.sizes.latest)
}

// beginCensus returns a channel that closes when the count under way ends, or nil during a rest.
func (s *Reporter) beginCensus() <-chan struct{} {
	c := &s.sizes
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running != nil || time.Now().Before(c.restUntil) {
		return c.running
	}
	c.running = make(chan struct{})
	s.Executor.Life.Tasks.Go(func() {
		began, fields := time.Now(), Fields{}
		for db, counts := range s.Executor.Store.Stats().Databases {
			if counts.Keys > 0 {
				s.countSizes(db, &fields)
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if took := time.Since(began); took > censusPatience {
			c.restUntil = time.Now().Add(censusRest * took)
		}
		close(c.running)
		c.latest, c.running = fields.String(), nil
	})
	return c.running
}

// countSizes writes a database's fields, or none if it cannot read every key.
func (s *Reporter) countSizes(db int, fields *Fields) {
	var histograms [len(sizedTypes)]sizeHistogram
	tx := s.Executor.Store.NewTx()
	tx.SuspendExpiry() // As in Redis, a key counts until it is deleted.
	err := s.eachKey(tx, db, func(key storage.Key) {
		for i, sized := range sizedTypes {
			if key.Type() == sized.stored {
				histograms[i][bits.Len(uint(sized.size(key)))]++
			}
		}
	})
	for i, sized := range sizedTypes {
		if bins := histograms[i].String(); bins != "" && err == nil {
			fields.Text(fmt.Sprintf("db%d_distrib_%s", db, sized.field), bins)
		}
	}
}

// eachKey visits a database's keys as a client of SCAN would, and so holds nobody up for long.
func (s *Reporter) eachKey(tx *storage.Tx, db int, visit func(storage.Key)) error {
	var next []byte
	for more := true; more; {
		from := next
		var names [][]byte
		err := tx.Run(storage.Read, db, nil, func() error {
			names = nil
			next, more = tx.Scan(nil, from, censusPageKeys, func(name []byte, _ storage.Type) { names = append(names, bytes.Clone(name)) })
			return s.Executor.Life.Stopping.Err()
		})
		for i := 0; i < len(names) && err == nil; i++ {
			err = tx.Run(storage.Read, db, names[i:i+1], func() error {
				visit(tx.Key(names[i]))
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// String lists the bins that have keys, each under its least size, such as "0=2,512=1,4K=7".
func (h *sizeHistogram) String() string {
	units := [...]string{"", "K", "M", "G", "T", "P", "E"}
	var bins []string
	for bin, keys := range h {
		if exponent := bin - 1; keys > 0 && bin == 0 {
			bins = append(bins, fmt.Sprintf("0=%d", keys))
		} else if keys > 0 {
			bins = append(bins, fmt.Sprintf("%d%s=%d", 1<<(exponent%10), units[exponent/10], keys))
		}
	}
	return strings.Join(bins, ",")
}
