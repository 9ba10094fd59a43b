package str

import (
	"cairn/storage"
	"cairn/types"
)

// LCS finds the longest common subsequence of two strings.
//
// It fills the usual table one row at a time, with a row for each byte of the
// longer string. Of a finished row it keeps at most a bit for each cell.
type LCS struct {
	tx      *storage.Tx
	long    String
	short   []byte
	swapped bool // Whether long is the second string.
}

// Match is a stretch of the subsequence that is unbroken in both strings.
type Match struct {
	InFirst, InSecond int // Where it starts.
	Text              []byte
}

// NewLCS refuses the strings that Redis does: those whose table of 32-bit cells
// would take more than limit bytes. That also bounds the time.
func NewLCS(tx *storage.Tx, first, second String, limit int64) (LCS, error) {
	if int64(first.Len()+1) > limit/4/int64(second.Len()+1) {
		return LCS{}, types.Error("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	if first.Len() < second.Len() {
		return LCS{tx, second, first.Slice(0, first.Len()), true}, nil
	}
	return LCS{tx, first, second.Slice(0, second.Len()), false}, nil
}

// Len is the subsequence's length.
func (l LCS) Len() int { return l.fill(nil) }

// fill returns the table's last cell. Unless fromAbove is nil, it sets the bit
// of each cell whose bytes differ and whose value comes from the row above.
func (l LCS) fill(fromAbove []byte) int {
	var tieBreak int32 // On a tie Redis drops a byte of the second string.
	if l.swapped {
		tieBreak = 1
	}
	row, cell := make([]int32, len(l.short)), 0
	var left int32
	for piece := range l.long.Pieces(0, l.long.Len()) {
		for _, c := range piece {
			var diagonal int32
			left = 0
			for column, above := range row {
				if c == l.short[column] {
					left = diagonal + 1
				} else if above+tieBreak > left {
					left = above
					if fromAbove != nil {
						fromAbove[cell>>3] |= 1 << (cell & 7)
					}
				}
				row[column], diagonal = left, above
				cell++
			}
		}
	}
	return int(left)
}

// Matches returns the subsequence's stretches from last to first, and its length.
func (l LCS) Matches() (matches []Match, length int) {
	tableBytes := l.long.Len()*len(l.short)/8 + 1
	l.tx.NeedBuffer(tableBytes)
	fromAbove := make([]byte, tableBytes)
	length = l.fill(fromAbove)
	long := backwardReader{source: l.long.Bytes, start: l.long.Len()}
	for row, column := l.long.Len()-1, len(l.short)-1; row >= 0 && column >= 0; {
		last := column
		for row >= 0 && column >= 0 && long.at(row) == l.short[column] {
			row, column = row-1, column-1
		}
		switch cell := row*len(l.short) + column; {
		case column < last && l.swapped:
			matches = append(matches, Match{column + 1, row + 1, l.short[column+1 : last+1]})
		case column < last:
			matches = append(matches, Match{row + 1, column + 1, l.short[column+1 : last+1]})
		case fromAbove[cell>>3]&(1<<(cell&7)) != 0:
			row--
		default:
			column--
		}
	}
	return matches, length
}

// backwardReader reads a string at offsets that never rise, a chunk at a time.
type backwardReader struct {
	source storage.Bytes
	start  int // Of window.
	window []byte
}

func (r *backwardReader) at(offset int) byte {
	if offset < r.start {
		r.start = offset - offset%storage.ChunkBytes
		r.window = r.source.Slice(r.start, offset+1)
	}
	return r.window[offset-r.start]
}
