package geo

import (
	"math"

	"cairn/codec"
)

// polygon is its vertices in order. Its edges are straight in longitude and latitude, as in Valkey.
type polygon []codec.GeoPoint

// PolygonArea is the area within some vertices. Distances are in meters, from the vertices' mean on the globe.
func PolygonArea(vertices []codec.GeoPoint) Area {
	var x, y, z float64
	for _, v := range vertices {
		longitude, latitude := radians(v.Longitude), radians(v.Latitude)
		x += float64(math.Cos(latitude) * math.Cos(longitude))
		y += float64(math.Cos(latitude) * math.Sin(longitude))
		z += math.Sin(latitude)
	}
	a := Area{polygon: vertices, Unit: 1, Center: codec.GeoPoint{
		Longitude: math.Atan2(y, x) / radiansPerDegree,
		Latitude:  math.Atan2(z, math.Sqrt(float64(x*x)+float64(y*y))) / radiansPerDegree,
	}}
	low, high := a.polygon.bounds()
	for _, corner := range []codec.GeoPoint{low, high, {Longitude: low.Longitude, Latitude: high.Latitude}, {Longitude: high.Longitude, Latitude: low.Latitude}} {
		a.HalfWidth = max(a.HalfWidth, Distance(a.Center, corner))
	}
	a.HalfHeight = a.HalfWidth
	return a
}

func (g polygon) bounds() (low, high codec.GeoPoint) {
	low, high = g[0], g[0]
	for _, v := range g {
		low = codec.GeoPoint{Longitude: min(low.Longitude, v.Longitude), Latitude: min(low.Latitude, v.Latitude)}
		high = codec.GeoPoint{Longitude: max(high.Longitude, v.Longitude), Latitude: max(high.Latitude, v.Latitude)}
	}
	return low, high
}

// contains reports whether an odd number of edges cross a position's parallel to the east of it.
func (g polygon) contains(p codec.GeoPoint) bool {
	crossings, previous := 0, g[len(g)-1]
	for _, v := range g {
		if (v.Latitude > p.Latitude) != (previous.Latitude > p.Latitude) {
			east := (previous.Longitude - v.Longitude) * (p.Latitude - v.Latitude) / (previous.Latitude - v.Latitude)
			if p.Longitude < v.Longitude+east {
				crossings++
			}
		}
		previous = v
	}
	return crossings%2 == 1
}
