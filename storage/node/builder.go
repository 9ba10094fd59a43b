package node

// Builder puts a node together from items that come in order.
type Builder struct {
	items []byte
	ends  []byte
}

// Count is how many items have been added.
func (n *Builder) Count() int { return len(n.ends) / ItemEndBytes }

func (n *Builder) size() int { return headerBytes + len(n.ends) + len(n.items) }

func (n *Builder) lastStart() int {
	if n.Count() == 1 {
		return 0
	}
	return int(le.Uint32(n.ends[len(n.ends)-2*ItemEndBytes:]))
}

// Add appends a copy of an item.
func (n *Builder) Add(item []byte) {
	n.items = append(n.items, item...)
	n.ends = le.AppendUint32(n.ends, uint32(len(n.items)))
}

// Node returns a new node with the items so far.
func (n *Builder) Node(height int) Node {
	header := le.AppendUint16(append(make([]byte, 0, n.size()), byte(height)), uint16(n.Count()))
	return append(append(header, n.ends...), n.items...)
}

// Fits reports whether the node would stay within its size with one more item.
func (n *Builder) Fits(item []byte) bool { return n.size()+ItemEndBytes+len(item) <= MaxBytes }

// LastKey returns the key of the item that was added last.
func (n *Builder) LastKey() []byte {
	key, _, _ := SplitItem(n.items[n.lastStart():])
	return key
}

// Reset empties the builder, and keeps its memory.
func (n *Builder) Reset() { n.items, n.ends = n.items[:0], n.ends[:0] }

// IsTooLarge reports whether the node has passed MaxBytes.
func (n *Builder) IsTooLarge() bool { return n.size() > MaxBytes }
