package geo

import (
	"math"
	"slices"

	"cairn/codec"
)

// In this file, a conversion around a product forbids a fused multiply-add, so
// that every processor rounds alike.

const (
	earthRadiusMeters = 6372797.560856
	halfEquatorMeters = 20037726.37
	radiansPerDegree  = math.Pi / 180
)

func radians(degrees float64) float64 { return float64(degrees * radiansPerDegree) }

// Distance is the great-circle distance in meters.
func Distance(a, b codec.GeoPoint) float64 { return newOrigin(a).distanceTo(b) }

// origin is a position from which to measure many distances.
type origin struct {
	codec.GeoPoint
	cosLatitude float64
}

func newOrigin(p codec.GeoPoint) origin { return origin{p, math.Cos(radians(p.Latitude))} }

// northSouthTo is the distance to a position's parallel.
func (o origin) northSouthTo(p codec.GeoPoint) float64 {
	return earthRadiusMeters * math.Abs(radians(p.Latitude)-radians(o.Latitude))
}

func (o origin) distanceTo(p codec.GeoPoint) float64 {
	across := math.Sin((radians(p.Longitude) - radians(o.Longitude)) / 2)
	if across == 0 {
		return o.northSouthTo(p)
	}
	along := math.Sin((radians(p.Latitude) - radians(o.Latitude)) / 2)
	haversine := float64(along*along) + float64(o.cosLatitude*math.Cos(radians(p.Latitude))*across*across)
	sine := min(1, math.Sqrt(haversine))
	// This is the arcsine. math.Asin loses digits near 1, on the far side of the earth.
	return 2 * earthRadiusMeters * math.Atan(sine/math.Sqrt((1-sine)*(1+sine)))
}

// Area is a circle or a box around a position, or what PolygonArea returns.
type Area struct {
	Center codec.GeoPoint
	Box    bool
	// HalfWidth and HalfHeight are in units. For a circle, both are its radius.
	HalfWidth, HalfHeight float64
	// Unit is in meters.
	Unit float64
	// polygon, if set, is the area itself. The circle then only encloses it.
	polygon polygon
}

// measure returns a position's distance from the center in meters, if it lies within the area.
func (a *Area) measure(center origin, p codec.GeoPoint) (meters float64, within bool) {
	if a.polygon != nil {
		return center.distanceTo(p), a.polygon.contains(p)
	}
	width, height := a.HalfWidth*a.Unit, a.HalfHeight*a.Unit
	if !a.Box {
		// This spares most misses the trigonometry, with a margin for its rounding.
		if center.northSouthTo(p) > height*(1+1e-6) {
			return 0, false
		}
		meters = center.distanceTo(p)
		return meters, meters <= width
	}
	if center.northSouthTo(p) > height || Distance(p, codec.GeoPoint{Longitude: center.Longitude, Latitude: p.Latitude}) > width {
		return 0, false
	}
	return center.distanceTo(p), true
}

// bounds returns the south-western and north-eastern corners of a box around the area.
func (a *Area) bounds() (low, high codec.GeoPoint) {
	if a.polygon != nil {
		return a.polygon.bounds()
	}
	p := a.Center
	north := a.HalfHeight * a.Unit / earthRadiusMeters / radiansPerDegree
	poleward := p.Latitude + north
	if p.Latitude < 0 {
		poleward = p.Latitude - north
	}
	east := a.HalfWidth * a.Unit / earthRadiusMeters / math.Cos(radians(poleward)) / radiansPerDegree
	return codec.GeoPoint{Longitude: p.Longitude - east, Latitude: p.Latitude - north},
		codec.GeoPoint{Longitude: p.Longitude + east, Latitude: p.Latitude + north}
}

// gridSteps estimates the finest grid in which nine cells cover the area.
func (a *Area) gridSteps() int {
	reach := a.HalfWidth
	if a.Box {
		reach = math.Sqrt(float64(a.HalfWidth*a.HalfWidth) + float64(a.HalfHeight*a.HalfHeight))
	}
	reach *= a.Unit
	if reach == 0 {
		return codec.GeoSteps
	}
	steps := -1
	for ; reach < halfEquatorMeters; reach *= 2 {
		steps++
	}
	for _, narrowing := range [...]float64{66, 80} { // Cells get narrow towards the poles.
		if math.Abs(a.Center.Latitude) > narrowing {
			steps--
		}
	}
	return max(1, min(steps, codec.GeoSteps))
}

// directions is the order in which Redis searches cells. Unsorted results show it.
var directions = [...]struct{ east, north int }{{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}}

// appendCells appends the cells that cover the area, each once.
func (a *Area) appendCells(cells []codec.GeoCell) []codec.GeoCell {
	low, high := a.bounds()
	middle := a.Center.Cell(a.gridSteps())
	southWest, _ := middle.Neighbour(-1, -1).Corners()
	_, northEast := middle.Neighbour(1, 1).Corners()
	if middle.Steps > 1 && (southWest.Longitude > low.Longitude || southWest.Latitude > low.Latitude ||
		northEast.Longitude < high.Longitude || northEast.Latitude < high.Latitude) {
		middle = a.Center.Cell(middle.Steps - 1)
	}
	southWest, northEast = middle.Corners()
	for _, to := range directions {
		needless := to.east < 0 && southWest.Longitude < low.Longitude || to.east > 0 && northEast.Longitude > high.Longitude ||
			to.north < 0 && southWest.Latitude < low.Latitude || to.north > 0 && northEast.Latitude > high.Latitude
		if cell := middle.Neighbour(to.east, to.north); (!needless || middle.Steps == 1) && !slices.Contains(cells, cell) {
			cells = append(cells, cell)
		}
	}
	return cells
}
