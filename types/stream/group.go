package stream

import (
	"iter"

	"cairn/storage/tree"
)

// UnknownEntriesRead stands for a group's count of entries read when it cannot be told.
const UnknownEntriesRead = -1

// Group is a consumer group. A change to its fields, which SetPending and
// NewConsumer make too, lasts only after Save.
type Group struct {
	Stream Stream
	Name   []byte
	// LastID is that of the last entry delivered.
	LastID ID
	// EntriesRead counts all entries ever added up to LastID, or is UnknownEntriesRead.
	EntriesRead int64

	number uint64
	// tickets and consumers are the last of each that were given out.
	tickets, consumers uint64
	// queued says that queueTree lists the pending entries. Only XREADGROUP's CLAIM
	// needs that order, so other groups are spared its upkeep.
	queued bool
}

func (s Stream) decodeGroup(name, value []byte) Group {
	r := uvarints{data: value}
	return Group{s, name, r.id(), r.int(), r.next(), r.next(), r.next(), r.next() != 0}
}

// Save writes the group's fields.
func (g *Group) Save() {
	var queued uint64
	if g.queued {
		queued = 1
	}
	var room stackRoom
	g.tree(groupsTree).Put(g.Name, appendUvarints(room[:0],
		g.LastID.Millis, g.LastID.Sequence, uint64(g.EntriesRead), g.number, g.tickets, g.consumers, queued))
}

func (g *Group) tree(index int) tree.Tree { return g.Stream.Key.Tree(index) }

// prefix begins the group's keys in the trees that all groups share.
func (g *Group) prefix(room *stackRoom) []byte { return appendUvarints(room[:0], g.number) }

// GroupCount is the number of groups.
func (s Stream) GroupCount() int { return s.Key.Tree(groupsTree).Len() }

// Group finds a group by its name.
func (s Stream) Group(name []byte) (Group, bool) {
	value, found := s.Key.Tree(groupsTree).Get(name)
	return s.decodeGroup(name, value), found
}

// GroupAt returns a group by its rank among the names. Its name is valid until the next write.
func (s Stream) GroupAt(rank int) Group {
	entry := s.Key.Tree(groupsTree).At(rank)
	return s.decodeGroup(entry.Key, entry.Value())
}

// NewGroup returns a group, for a name that is not in use, and creates the stream if need be.
func (s Stream) NewGroup(name []byte) Group {
	s.Ensure()
	last, _ := s.record(groupNumberKey)
	g := Group{Stream: s, Name: name, number: last.next() + 1}
	s.setRecord(groupNumberKey, g.number)
	return g
}

// Destroy deletes the group with its consumers and pending entries.
func (g *Group) Destroy() {
	var room stackRoom
	for _, index := range [...]int{consumersTree, consumerNamesTree, pendingTree, ownedTree, queueTree} {
		removePrefix(g.tree(index), g.prefix(&room))
	}
	g.tree(groupsTree).Delete(g.Name)
}

// extent is what tells how far into a stream's history an ID lies.
type extent struct {
	State
	firstID ID
	length  int64
}

func (s Stream) extent() extent { return extent{s.State(), s.FirstID(), int64(s.Len())} }

// hasGapFrom reports whether an entry from id on was deleted.
func (x *extent) hasGapFrom(id ID) bool {
	return x.MaxDeletedID != ID{} && !x.MaxDeletedID.Before(id)
}

// addedUpTo counts the entries ever added up to id, in the cases in which Redis can.
// The stream must have entries.
func (x *extent) addedUpTo(id ID) int64 {
	switch {
	case id != ID{} && id.Before(x.MaxDeletedID):
		return UnknownEntriesRead
	case id == x.LastID:
		return x.EntriesAdded
	case x.hasGapFrom(x.firstID) || x.firstID.Before(id):
		return UnknownEntriesRead
	case id == x.firstID:
		return x.EntriesAdded - x.length + 1
	}
	return x.EntriesAdded - x.length
}

// advance moves the group on to the entry after its last.
func (g *Group) advance(to ID, x *extent) {
	if g.EntriesRead != UnknownEntriesRead && !g.LastID.Before(x.firstID) && !x.hasGapFrom(g.LastID) {
		g.EntriesRead++
	} else {
		g.EntriesRead = x.addedUpTo(to)
	}
	g.LastID = to
}

// Lag is how many entries the group has yet to read, where Redis can tell.
func (g *Group) Lag() (lag int64, known bool) {
	x, read := g.Stream.extent(), g.EntriesRead
	if x.length == 0 || g.LastID.Before(x.firstID) && !x.hasGapFrom(x.firstID) {
		return x.length, true
	}
	if read == UnknownEntriesRead || x.hasGapFrom(g.LastID) {
		read = x.addedUpTo(g.LastID)
	}
	return x.EntriesAdded - read, read != UnknownEntriesRead
}

// NeverActive is the ActiveAt of a consumer that was never given an entry.
const NeverActive = -1

// ConsumerNumber stands for a consumer within its group. 0 is nobody.
type ConsumerNumber uint64

// Consumer is a member of a group.
type Consumer struct {
	Name   []byte
	Number ConsumerNumber
	// SeenAt is when it last asked for entries, and ActiveAt when it last got some.
	SeenAt, ActiveAt int64
}

func decodeConsumer(name, value []byte) Consumer {
	r := uvarints{data: value}
	return Consumer{name, ConsumerNumber(r.next()), r.int(), r.int()}
}

func (g *Group) ownerPrefix(room *stackRoom, owner ConsumerNumber) []byte {
	return appendUvarints(g.prefix(room), uint64(owner))
}

// Consumer finds a consumer by its name.
func (g *Group) Consumer(name []byte) (Consumer, bool) {
	var room stackRoom
	value, found := g.tree(consumersTree).Get(append(g.prefix(&room), name...))
	return decodeConsumer(name, value), found
}

// NewConsumer returns a consumer, for a name that is not in use. SaveConsumer must follow.
func (g *Group) NewConsumer(name []byte) Consumer {
	g.consumers++
	c := Consumer{name, ConsumerNumber(g.consumers), g.Stream.Key.Tx().Now(), NeverActive}
	var room stackRoom
	g.tree(consumerNamesTree).Put(g.ownerPrefix(&room, c.Number), name)
	g.Stream.Key.Raise("xgroup-createconsumer")
	return c
}

// SaveConsumer writes a consumer's fields.
func (g *Group) SaveConsumer(c Consumer) {
	var key, value stackRoom
	g.tree(consumersTree).Put(append(g.prefix(&key), c.Name...),
		appendUvarints(value[:0], uint64(c.Number), uint64(c.SeenAt), uint64(c.ActiveAt)))
}

// DeleteConsumer deletes a consumer and its pending entries, and returns how many those were.
func (g *Group) DeleteConsumer(c Consumer) (pending int) {
	for p := range g.OwnedFrom(c.Number, ID{}) {
		g.Acknowledge(p.ID)
		pending++
	}
	var room stackRoom
	g.tree(consumerNamesTree).Delete(g.ownerPrefix(&room, c.Number))
	g.tree(consumersTree).Delete(append(g.prefix(&room), c.Name...))
	return pending
}

// ConsumerName returns a consumer's name. Nobody's is empty.
func (g *Group) ConsumerName(number ConsumerNumber) []byte {
	var room stackRoom
	name, _ := g.tree(consumerNamesTree).Get(g.ownerPrefix(&room, number))
	return name
}

// ConsumerCount is the number of consumers.
func (g *Group) ConsumerCount() int {
	var room stackRoom
	return countPrefix(g.tree(consumersTree), g.prefix(&room))
}

// Consumers yields the consumers in the order of their names. The stream must not change meanwhile.
func (g *Group) Consumers() iter.Seq[Consumer] {
	return func(yield func(Consumer) bool) {
		var room stackRoom
		prefix := g.prefix(&room)
		rank, left := prefixRun(g.tree(consumersTree), prefix)
		for entry := range g.tree(consumersTree).Ascend(rank) {
			left--
			if left < 0 || !yield(decodeConsumer(entry.Key[len(prefix):], entry.Value())) {
				return
			}
		}
	}
}
