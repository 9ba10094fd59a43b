package dump

import (
	"fmt"
	"math"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
)

// UnsupportedError is returned for sound data that cairn cannot hold. It names that data.
type UnsupportedError string

func (e UnsupportedError) Error() string { return "cairn does not support " + string(e) }

const errKeyMetadata UnsupportedError = "a module's metadata on a key"

// maxFieldDeadline is the latest that Redis loads.
const maxFieldDeadline = 1<<48 - 1

// decoder reads values into keys. Its buffers serve one value after another.
type decoder struct {
	*rdb.Reader
	valkey bool

	name, text []byte
	loader     types.Loader
	stream     streamDecoder
}

func (d *decoder) malformed(reason string) { d.Fail(rdb.Malformed(reason)) }

// reject fails if package types found a value unsound.
func (d *decoder) reject(err error) {
	if err != nil {
		d.malformed(err.Error())
	}
}

// encodings has those of the types that pack their elements. The others' are Plain.
var encodings = [256]rdb.Encoding{
	rdb.TypeHashZipmap: rdb.Zipmap, rdb.TypeSetIntset: rdb.Intset,

	rdb.TypeListZiplist: rdb.Ziplist, rdb.TypeListZiplists: rdb.Ziplist,
	rdb.TypeSortedSetZiplist: rdb.Ziplist, rdb.TypeHashZiplist: rdb.Ziplist,

	rdb.TypeListListpacks: rdb.Listpack, rdb.TypeSetListpack: rdb.Listpack,
	rdb.TypeSortedSetListpack: rdb.Listpack, rdb.TypeHashListpack: rdb.Listpack,
	rdb.TypeTimedHashListpack: rdb.Listpack, rdb.TypePrereleaseTimedHashListpack: rdb.Listpack,
}

// value fills a key that does not exist, unless it reports a collection without elements.
func (d *decoder) value(valueType byte, key storage.Key) (empty bool) {
	if d.valkey && valueType > rdb.TypeValkeyTimedHash {
		d.Fail(UnsupportedError(fmt.Sprintf("Valkey's RDB type %d", valueType)))
	}
	if d.Err() != nil {
		return false
	}
	switch valueType {
	case rdb.TypeString:
		d.string(key)
	case rdb.TypeList, rdb.TypeListZiplist, rdb.TypeListZiplists, rdb.TypeListListpacks:
		return d.list(valueType, key)
	case rdb.TypeSet, rdb.TypeSetIntset, rdb.TypeSetListpack:
		return d.collection(valueType, key, types.TypeSet, 0)
	case rdb.TypeSortedSet, rdb.TypeSortedSetText, rdb.TypeSortedSetZiplist, rdb.TypeSortedSetListpack:
		return d.collection(valueType, key, types.TypeSortedSet, 0)
	case rdb.TypeHash, rdb.TypeHashZipmap, rdb.TypeHashZiplist, rdb.TypeHashListpack,
		rdb.TypePrereleaseTimedHash, rdb.TypePrereleaseTimedHashListpack:
		return d.collection(valueType, key, types.TypeHash, 0)
	case rdb.TypeTimedHash, rdb.TypeTimedHashListpack:
		return d.collection(valueType, key, types.TypeHash, d.Uint64())
	case rdb.TypeStream1, rdb.TypeStream2, rdb.TypeStream3, rdb.TypeStream4, rdb.TypeStream5:
		d.stream.read(d, valueType, key)
	case rdb.TypeModule, rdb.TypePrereleaseModule:
		d.module(valueType, key)
	case rdb.TypeArray:
		d.Fail(UnsupportedError("the type array"))
	case rdb.OpKeyMetadata:
		d.Fail(errKeyMetadata)
	default:
		d.Fail(unknownTypeError(valueType))
	}
	return false
}

// isValueType leaves room for newer types below the opcodes, which count down.
func isValueType(b byte) bool { return b < 128 }

// unknownTypeError may stand for damage, or for something newer than this program.
type unknownTypeError byte

func (e unknownTypeError) Error() string {
	return fmt.Sprintf("unknown RDB type or opcode %d", byte(e))
}

func (e unknownTypeError) Unwrap() error { return rdb.ErrFormat }

// string writes a long one in whole chunks, as those are the cheapest to write.
func (d *decoder) string(key storage.Key) {
	const writeBytes = 8 * storage.ChunkBytes
	d.BeginString()
	d.text = d.text[:0]
	for offset, more := 0, true; more; {
		piece := d.Piece()
		d.text, more = append(d.text, piece...), len(piece) > 0
		n := len(d.text)
		if more {
			n -= n % writeBytes
		}
		switch {
		case more && n == 0:
			continue
		case offset == 0:
			key.SetBytes(types.TypeString, d.text[:n], 0)
		default:
			key.Bytes().WriteAt(offset, d.text[:n])
		}
		offset, d.text = offset+n, d.text[:copy(d.text, d.text[n:])]
	}
}

// The kinds of node in a TypeListListpacks.
const (
	nodeOfOneElement = 1
	nodeOfListpack   = 2
)

func (d *decoder) list(valueType byte, key storage.Key) (empty bool) {
	key.Create(types.TypeList)
	list := key.Tree(0).Appender()
	addAll := func() {
		for elements := d.Elements(encodings[valueType]); elements.More(); {
			d.text = elements.String(d.text[:0])
			list.Add(nil, d.text)
		}
	}
	switch valueType {
	case rdb.TypeListZiplists:
		for range d.Counted {
			addAll()
		}
	case rdb.TypeListListpacks:
		for range d.Counted {
			switch d.Length() {
			case nodeOfListpack:
				addAll()
			case nodeOfOneElement:
				d.text = d.String(d.text[:0])
				list.Add(nil, d.text)
			default:
				d.malformed("a list has an unknown kind of node")
			}
		}
	default:
		addAll()
	}
	list.Finish()
	return key.Tree(0).Len() == 0 && key.Delete()
}

// collection reads a set, a sorted set or a hash. The deadlines of a TypeTimedHash count from base.
func (d *decoder) collection(valueType byte, key storage.Key, kind storage.Type, base uint64) (empty bool) {
	d.loader.Begin(key, kind)
	empty = true
	for elements := d.Elements(encodings[valueType]); elements.More(); empty = false {
		if kind == types.TypeHash {
			d.field(valueType, elements, base)
		} else if d.name = elements.String(d.name[:0]); kind == types.TypeSet {
			d.loader.Member(d.name)
		} else {
			d.loader.Scored(d.name, d.score(valueType, elements))
		}
	}
	if d.Err() == nil {
		d.reject(d.loader.Finish())
	}
	return empty
}

func (d *decoder) score(valueType byte, elements *rdb.Elements) float64 {
	switch valueType {
	case rdb.TypeSortedSet:
		return math.Float64frombits(d.Uint64())
	case rdb.TypeSortedSetText:
		return d.TextDouble()
	}
	return elements.Double()
}

func (d *decoder) field(valueType byte, elements *rdb.Elements, base uint64) {
	var deadline uint64
	if valueType == rdb.TypeTimedHash {
		if deadline = d.Length(); deadline != 0 {
			deadline += base - 1
		}
	} else if valueType == rdb.TypePrereleaseTimedHash && !d.valkey {
		deadline = d.Length()
	}
	d.name = elements.String(d.name[:0])
	d.text = elements.String(d.text[:0])
	if valueType == rdb.TypeTimedHashListpack || valueType == rdb.TypePrereleaseTimedHashListpack {
		deadline = uint64(elements.Int())
	} else if valueType == rdb.TypeValkeyTimedHash && d.valkey {
		if at := d.Signed(8); at != -1 {
			deadline = uint64(min(max(at, 1), maxFieldDeadline))
		}
	}
	if deadline > maxFieldDeadline {
		d.malformed("a field's deadline is out of range")
	}
	d.loader.Field(d.name, d.text, int64(deadline))
}
