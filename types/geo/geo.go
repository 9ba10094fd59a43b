// Package geo keeps positions on the earth as the scores of a sorted set, and searches them by area.
package geo

import (
	"bytes"
	"encoding/binary"
	"math"

	"cairn/codec"
	"cairn/types/topn"
	"cairn/types/zset"
)

// Position returns where a member lies.
func Position(z zset.SortedSet, member []byte) (position codec.GeoPoint, found bool) {
	score, found := z.Score(member)
	return codec.GeoPointOf(score), found
}

// Query asks for the members within an area.
type Query struct {
	Area
	// Sorted orders them by distance. Equal ones stay in the order of finding.
	Sorted, Descending bool
	// Count is the most to give, or 0 for all. They are the nearest, or with
	// Descending the farthest, or with Any the first that are found.
	Count int64
	Any   bool
}

// Match is a member that a search found. Member is valid only until the next.
type Match struct {
	Member   []byte
	Score    float64
	Distance float64 // In the area's unit.
}

// Search shows each match.
func Search(z zset.SortedSet, q *Query, visit func(Match)) {
	show := func(found zset.Scored, meters float64) {
		visit(Match{found.Member(), found.Score(), meters / q.Unit})
	}
	if !q.Sorted && (q.Count == 0 || q.Any) {
		scanArea(z, q, show)
		return
	}
	keep := z.Len()
	if q.Count > 0 {
		keep = int(min(q.Count, int64(keep)))
	}
	matches := topn.New(z.Key.Tx(), keep, q.Descending)
	defer matches.Release()
	scanArea(z, q, func(found zset.Scored, meters float64) { matches.Add(math.Float64bits(meters), nil, found) })
	matches.Visit(0, func(meters uint64, found []byte) { show(found, math.Float64frombits(meters)) })
}

// scanArea reads only the scores of the cells that cover the area.
func scanArea(z zset.SortedSet, q *Query, visit func(found zset.Scored, meters float64)) {
	if q.polygon != nil && !q.Center.Valid() { // It lies beyond the grid, near a pole. Valkey then finds nothing.
		return
	}
	var room [len(directions)]codec.GeoCell
	center, found := newOrigin(q.Center), int64(0)
	for _, cell := range q.appendCells(room[:0]) {
		from, to := cell.Scores()
		for candidate := range z.ScoredFrom(from) {
			score := candidate.Score()
			if score >= to {
				break
			}
			if meters, within := q.measure(center, codec.GeoPointOf(score)); within {
				visit(candidate, meters)
				found++
				if q.Any && found == q.Count {
					return
				}
			}
		}
	}
}

// Collect returns the matches with their scores, or else with their distances as scores.
func Collect(z zset.SortedSet, q Query, distances bool) zset.Combination {
	matches := z.Key.Tx().NewSorter()
	q.Sorted = false // Order matters only in choosing Count of them, which sorts anyway.
	Search(z, &q, func(match Match) {
		if distances {
			match.Score = match.Distance
		}
		var score [8]byte
		binary.BigEndian.PutUint64(score[:], math.Float64bits(match.Score))
		matches.Add(match.Member, score[:])
	})
	return func(yield func([]byte, float64) bool) {
		var last []byte // The cells of a very large area can repeat.
		for member, score := range matches.All() {
			if (last == nil || !bytes.Equal(member, last)) && !yield(member, math.Float64frombits(binary.BigEndian.Uint64(score))) {
				return
			}
			last = bytes.Clone(member)
		}
	}
}
