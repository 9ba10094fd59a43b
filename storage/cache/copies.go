package cache

// slabBytes holds the roots' headers for a short scan.
const slabBytes = 4 << 10

// Copies makes short-lived records without an allocation for each. The zero value is ready for use.
type Copies struct{ slab []byte }

func (c *Copies) add(key, value []byte, exists bool) *Record {
	size := recordBytes(len(key) + len(value))
	if size > slabBytes {
		return NewRecord(key, value, exists)
	}
	if size > cap(c.slab)-len(c.slab) {
		c.slab = make([]byte, 0, slabBytes)
	}
	at := len(c.slab)
	c.slab = c.slab[:at+size]
	return recordIn(c.slab[at:at+size:at+size], key, value, exists)
}

// Reset ends the life of all its records.
func (c *Copies) Reset() {
	clear(c.slab)
	c.slab = c.slab[:0]
}
