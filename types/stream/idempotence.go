package stream

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"cairn/storage"
)

// Idempotence is how a stream remembers the tokens that producers send with their
// entries, so that an entry sent twice is added once.
type Idempotence struct {
	// A token is kept for Seconds after the time in its entry's ID, while it is
	// among its producer's last MaxSize.
	Seconds, MaxSize int64
	// Added and Duplicates count over the stream's life.
	Added, Duplicates int64

	producers int64
	tickets   uint64
}

// The highest Seconds and MaxSize of an Idempotence.
const MaxTokenSeconds, MaxTokens = 86400, 10000

var defaultIdempotence = Idempotence{Seconds: 100, MaxSize: 100}

// Producers is the number of producers of which a token is kept.
func (i Idempotence) Producers() int64 { return i.producers }

// Idempotence reads the stream's settings and counts.
func (s Stream) Idempotence() Idempotence {
	r, found := s.record(idempotenceKey)
	if !found {
		return defaultIdempotence
	}
	return Idempotence{r.int(), r.int(), r.int(), r.int(), r.int(), r.next()}
}

// SetIdempotence writes what Idempotence returned. Other limits forget all tokens.
func (s Stream) SetIdempotence(to Idempotence) {
	if old := s.Idempotence(); old.Seconds != to.Seconds || old.MaxSize != to.MaxSize {
		for _, index := range [...]int{tokensTree, producerOrderTree, tokenAgesTree} {
			removePrefix(s.Key.Tree(index), nil)
		}
		to.producers = 0
	}
	s.setRecord(idempotenceKey, uint64(to.Seconds), uint64(to.MaxSize),
		uint64(to.Added), uint64(to.Duplicates), uint64(to.producers), to.tickets)
}

// TokenCount is the number of tokens kept.
func (s Stream) TokenCount() int { return s.Key.Tree(tokensTree).Len() }

// producerPrefix has the length first, so that no name's prefix begins another's.
func producerPrefix(room *stackRoom, producer []byte) []byte {
	return append(appendUvarints(room[:0], uint64(len(producer))), producer...)
}

func tokenAgeKey(room *stackRoom, id ID, ticket uint64) []byte {
	return ID{id.Millis, ticket}.appendKey(room[:0])
}

// EntryOf returns the ID that a producer's token was given, if that is kept.
func (s Stream) EntryOf(producer, token []byte) (ID, bool) {
	var room stackRoom
	value, found := s.Key.Tree(tokensTree).Get(append(producerPrefix(&room, producer), token...))
	r := uvarints{data: value}
	return r.id(), found
}

// Duplicate is EntryOf, and counts the repeat.
func (s Stream) Duplicate(producer, token []byte) (ID, bool) {
	id, found := s.EntryOf(producer, token)
	if found {
		s.Key.Tx().SetEvent(EventBookkeeping)
		counts := s.Idempotence()
		counts.Duplicates++
		s.SetIdempotence(counts)
	}
	return id, found
}

// Remember keeps a token that is not kept yet.
func (s Stream) Remember(producer, token []byte, id ID) {
	var room, other stackRoom
	prefix, order, state := producerPrefix(&room, producer), s.Key.Tree(producerOrderTree), s.Idempotence()
	oldest, kept := prefixRun(order, prefix)
	if kept == 0 {
		state.producers++
	} else if int64(kept) >= state.MaxSize {
		s.forget(prefix, oldest)
	}
	state.Added++
	state.tickets++
	s.Key.Tree(tokensTree).Put(append(prefix, token...), appendUvarints(other[:0], id.Millis, id.Sequence, state.tickets))
	order.Put(binary.BigEndian.AppendUint64(prefix, state.tickets), token)
	s.Key.Tree(tokenAgesTree).Put(tokenAgeKey(&other, id, state.tickets), producer)
	s.SetIdempotence(state)
	s.Key.Remind(state.lastMoment(id.Millis))
}

// Record makes a token stand for the entry that a primary has added with it. If the
// token is kept for an earlier one, the primary has forgotten that sooner.
func (s Stream) Record(producer, token []byte, id ID) {
	var room stackRoom
	prefix := producerPrefix(&room, producer)
	s.Key.Tx().SetEvent(EventBookkeeping)
	if value, found := s.Key.Tree(tokensTree).Get(append(prefix, token...)); found {
		r := uvarints{data: value}
		if r.id() == id {
			return
		}
		s.forgetTicket(prefix, r.next())
	}
	s.Remember(producer, token, id)
}

// forgetTicket drops a producer's token, and with its last one the producer.
func (s Stream) forgetTicket(prefix []byte, ticket uint64) {
	order := s.Key.Tree(producerOrderTree)
	rank, _ := order.Rank(binary.BigEndian.AppendUint64(prefix, ticket))
	s.forget(prefix, rank)
	if countPrefix(order, prefix) == 0 {
		state := s.Idempotence()
		state.producers--
		s.SetIdempotence(state)
	}
}

// lastMoment is the last millisecond in which a token is kept.
func (i Idempotence) lastMoment(millis uint64) int64 {
	return int64(min(millis, math.MaxInt64/2)) + 1000*i.Seconds - 1
}

// forget drops a producer's token by its rank in producerOrderTree.
func (s Stream) forget(prefix []byte, rank int) {
	var room stackRoom
	order, tokens := s.Key.Tree(producerOrderTree), s.Key.Tree(tokensTree)
	key := append(append(room[:0], prefix...), order.At(rank).Value()...)
	value, _ := tokens.Get(key)
	r := uvarints{data: value}
	id, ticket := r.id(), r.next()
	tokens.Delete(key)
	order.RemoveRange(rank, 1)
	s.Key.Tree(tokenAgesTree).Delete(tokenAgeKey(&room, id, ticket))
}

// Tokens visits the tokens by producer, oldest first. The stream must not change meanwhile.
func (s Stream) Tokens(visit func(producer, token []byte, id ID)) {
	var room stackRoom
	for entry := range s.Key.Tree(producerOrderTree).Ascend(0) {
		prefix, token := entry.Key[:len(entry.Key)-8], entry.Value()
		_, lengthBytes := binary.Uvarint(prefix)
		value, _ := s.Key.Tree(tokensTree).Get(append(append(room[:0], prefix...), token...))
		r := uvarints{data: value}
		visit(prefix[lengthBytes:], token, r.id())
	}
}

// sweep forgets tokens whose time is over, a bounded number at a time.
func sweep(key storage.Key) (next int64) {
	const batch = 1000
	s, ages := Stream{key}, key.Tree(tokenAgesTree)
	key.Tx().SetEvent(EventBookkeeping)
	for swept := 0; ages.Len() > 0; swept++ {
		oldest, state := ages.At(0), s.Idempotence()
		age := trailingID(oldest.Key)
		if last := state.lastMoment(age.Millis); last >= key.Tx().Now() || swept == batch {
			return last
		}
		var room stackRoom
		s.forgetTicket(producerPrefix(&room, oldest.Value()), age.Sequence)
	}
	return 0
}

// AppendContentToken appends the token that stands for an entry's fields and values,
// whatever the order of the pairs. It is Redis's, since snapshots hold it.
func AppendContentToken(dst []byte, fields [][]byte) []byte {
	var sum, mix xxh3.Uint128
	var room [512]byte
	for i := 0; i < len(fields); i += 2 {
		pair := binary.LittleEndian.AppendUint64(append(room[:0], fields[i]...), uint64(len(fields[i])))
		hash := xxh3.Hash128(append(pair, fields[i+1]...))
		sum.Lo, sum.Hi, mix.Lo, mix.Hi = sum.Lo+hash.Lo, sum.Hi+hash.Hi, mix.Lo^hash.Lo, mix.Hi^hash.Hi
	}
	dst = binary.LittleEndian.AppendUint64(dst, sum.Lo^bits.RotateLeft64(mix.Hi, 1))
	return binary.LittleEndian.AppendUint64(dst, sum.Hi^bits.RotateLeft64(mix.Lo, 1))
}
