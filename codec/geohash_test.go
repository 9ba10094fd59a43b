package codec

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestGeoScoresKeepPositionAndNestInCells(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		p := GeoPoint{(2*rng.Float64() - 1) * MaxLongitude, (2*rng.Float64() - 1) * MaxLatitude}
		score := p.Score()
		q := GeoPointOf(score)
		if q.Score() != score || math.Hypot(p.Longitude-q.Longitude, p.Latitude-q.Latitude) > 3e-6 {
			t.Fatalf("%v came back as %v", p, q)
		}
		cell := p.Cell(1 + rng.IntN(GeoSteps))
		if from, to := cell.Scores(); score < from || score >= to {
			t.Fatalf("%v lies outside the scores of %v", p, cell)
		}
		if stray := math.Float64frombits(rng.Uint64()); !GeoPointOf(stray).Valid() {
			t.Fatalf("the score %v gives no valid position", stray)
		}
	}
}
