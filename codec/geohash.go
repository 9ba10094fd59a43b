package codec

// The limits of a position, in degrees. Those of latitude are Web Mercator's.
const (
	MaxLongitude = 180.0
	MaxLatitude  = 85.05112878
)

// GeoSteps is how often each axis is halved for a sorted set's score.
const GeoSteps = 26

// GeoPoint is a position in degrees.
type GeoPoint struct{ Longitude, Latitude float64 }

// GeoCell is one square of a grid that has 2^Steps columns and as many rows. A
// position on the eastern or northern limit lies in a cell just past the grid.
type GeoCell struct {
	column, row uint32
	Steps       int
}

// Valid reports whether a position lies within the limits.
func (p GeoPoint) Valid() bool {
	return max(p.Longitude, -p.Longitude) <= MaxLongitude && max(p.Latitude, -p.Latitude) <= MaxLatitude
}

// Cell returns the cell that holds a valid position.
func (p GeoPoint) Cell(steps int) GeoCell {
	return GeoCell{gridIndex(p.Longitude, MaxLongitude, steps), gridIndex(p.Latitude, MaxLatitude, steps), steps}
}

func gridIndex(degrees, limit float64, steps int) uint32 {
	return uint32((degrees + limit) / (2 * limit) * float64(int64(1)<<steps))
}

// gridLine is where a column or row begins. The conversion forbids a fused multiply-add.
func gridLine(index uint32, limit float64, steps int) float64 {
	return float64(float64(index)/float64(int64(1)<<steps)*(2*limit)) - limit
}

// Score is a valid position as a sorted set stores it.
func (p GeoPoint) Score() float64 { return float64(p.Cell(GeoSteps).bits()) }

// GeoPointOf returns the middle of a score's cell. Any score gives a valid position.
func GeoPointOf(score float64) GeoPoint {
	var bits uint64
	// Scores that GEOADD did not make convert as they do in C on x86-64.
	switch {
	case score < 0:
		bits = uint64(int64(max(score, -1<<63)))
	case score < 1<<64:
		bits = uint64(score)
	}
	low, high := GeoCell{evenBits(bits >> 1), evenBits(bits), GeoSteps}.Corners()
	return GeoPoint{
		max(-MaxLongitude, min((low.Longitude+high.Longitude)/2, MaxLongitude)),
		max(-MaxLatitude, min((low.Latitude+high.Latitude)/2, MaxLatitude)),
	}
}

// AppendGeohash writes a valid position as a standard geohash, whose latitudes
// reach the poles. Of its 11 characters, the last is always 0.
func (p GeoPoint) AppendGeohash(dst []byte) []byte {
	const digits = "0123456789bcdefghjkmnpqrstuvwxyz"
	cell := p.Cell(GeoSteps)
	cell.row = gridIndex(p.Latitude, 90, GeoSteps)
	for shift, bits := 2*GeoSteps-5, cell.bits(); shift >= 0; shift -= 5 {
		dst = append(dst, digits[bits>>shift&31])
	}
	return append(dst, '0')
}

// Corners returns a cell's south-western and north-eastern corners.
func (c GeoCell) Corners() (low, high GeoPoint) {
	return GeoPoint{gridLine(c.column, MaxLongitude, c.Steps), gridLine(c.row, MaxLatitude, c.Steps)},
		GeoPoint{gridLine(c.column+1, MaxLongitude, c.Steps), gridLine(c.row+1, MaxLatitude, c.Steps)}
}

// Neighbour moves by some cells to the east and the north, and wraps around.
func (c GeoCell) Neighbour(east, north int) GeoCell {
	last := uint32(1)<<c.Steps - 1
	if east != 0 {
		c.column = (c.column + uint32(east)) & last
	}
	if north != 0 {
		c.row = (c.row + uint32(north)) & last
	}
	return c
}

// Scores returns the lowest score within a cell, and the lowest above it.
func (c GeoCell) Scores() (from, to float64) {
	bits, shift := c.bits(), 2*(GeoSteps-c.Steps)
	return float64(bits << shift), float64((bits + 1) << shift)
}

func (c GeoCell) bits() uint64 { return spreadBits(c.column)<<1 | spreadBits(c.row) }

// spreadBits moves bit i to bit 2i.
func spreadBits(n uint32) uint64 {
	x := uint64(n)
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & 0x0f0f0f0f0f0f0f0f
	x = (x | x<<2) & 0x3333333333333333
	return (x | x<<1) & 0x5555555555555555
}

// evenBits is the inverse of spreadBits.
func evenBits(x uint64) uint32 {
	x &= 0x5555555555555555
	x = (x | x>>1) & 0x3333333333333333
	x = (x | x>>2) & 0x0f0f0f0f0f0f0f0f
	x = (x | x>>4) & 0x00ff00ff00ff00ff
	x = (x | x>>8) & 0x0000ffff0000ffff
	return uint32(x | x>>16)
}
