package types

import (
	"bytes"
	"math"

	"cairn/codec"
	"cairn/storage"
)

// Position returns where a member lies.
func (z SortedSet) Position(member []byte) (position codec.GeoPoint, found bool) {
	score, found := z.Score(member)
	return codec.GeoPointOf(score), found
}

// GeoSearch asks for the members within an area.
type GeoSearch struct {
	GeoArea
	// Sorted orders them by distance. Equal ones stay in the order of finding.
	Sorted, Descending bool
	// Count is the most to give, or 0 for all. They are the nearest, or with
	// Descending the farthest, or with Any the first that are found.
	Count int64
	Any   bool
}

// GeoMatch is a member that a search found. Member is valid only until the next.
type GeoMatch struct {
	Member   []byte
	Score    float64
	Distance float64 // In the area's unit.
}

// Search shows each match.
func (z SortedSet) Search(s *GeoSearch, visit func(GeoMatch)) {
	show := func(indexKey []byte, meters float64) {
		visit(GeoMatch{indexKey[scoreBytes:], decodeScore(indexKey), meters / s.Unit})
	}
	if !s.Sorted && (s.Count == 0 || s.Any) {
		z.scanArea(s, show)
		return
	}
	keep := z.Len()
	if s.Count > 0 {
		keep = int(min(s.Count, int64(keep)))
	}
	matches := newSorter(z.Key.Tx(), keep, s.Descending)
	defer matches.release()
	z.scanArea(s, func(indexKey []byte, meters float64) { matches.add(math.Float64bits(meters), nil, indexKey) })
	matches.visit(0, func(meters uint64, indexKey []byte) { show(indexKey, math.Float64frombits(meters)) })
}

// scanArea reads only the scores of the cells that cover the area.
func (z SortedSet) scanArea(s *GeoSearch, visit func(indexKey []byte, meters float64)) {
	var room [len(geoDirections)]codec.GeoCell
	var cursor storage.Cursor
	center, found := newGeoOrigin(s.Center), int64(0)
	for _, cell := range s.appendCells(room[:0]) {
		from, to := cell.Scores()
		first := encodeScore(from)
		for cursor.Seek(z.index(), first[:]); cursor.Valid(); cursor.Next() {
			key := cursor.Key()
			score := decodeScore(key)
			if score >= to {
				break
			}
			if meters, within := s.measure(center, codec.GeoPointOf(score)); within {
				visit(key, meters)
				if found++; s.Any && found == s.Count {
					return
				}
			}
		}
	}
}

// CollectSearch returns the matches with their scores, or else with their distances as scores.
func (z SortedSet) CollectSearch(s GeoSearch, distances bool) Combination {
	matches := z.Key.Tx().NewSorter()
	s.Sorted = false // Order matters only in choosing Count of them, which sorts anyway.
	z.Search(&s, func(match GeoMatch) {
		if distances {
			match.Score = match.Distance
		}
		score := encodeScore(match.Score)
		matches.Add(match.Member, score[:])
	})
	return func(yield func([]byte, float64) bool) {
		var last []byte // The cells of a very large area can repeat.
		for member, score := range matches.All() {
			if (last == nil || !bytes.Equal(member, last)) && !yield(member, decodeScore(score)) {
				return
			}
			last = bytes.Clone(member)
		}
	}
}
