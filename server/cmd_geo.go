package server

import (
	"math"
	"strconv"

	"cairn/codec"
	"cairn/types"
)

const geoUnitUsage = "M | KM | FT | MI"

func init() {
	read := firstKey(keyRO | keyAccess)
	register("geo", []command{
		{name: "geoadd", arity: -5, flags: write | denyOOM, keys: firstKey(keyRW | keyUpdate), event: "zadd", run: geoadd,
			usage:   "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
			summary: "Adds members to a sorted set, with their positions as scores."},
		{name: "geopos", arity: -2, flags: readonly, keys: read, run: onEachPosition(geopos),
			usage: "key [member ...]", summary: "Returns the longitudes and latitudes of members."},
		{name: "geohash", arity: -2, flags: readonly, keys: read, run: onEachPosition(geohash),
			usage: "key [member ...]", summary: "Returns the positions of members as standard geohashes."},
		{name: "geodist", arity: -4, flags: readonly, keys: read, run: geodist,
			usage: "key member1 member2 [" + geoUnitUsage + "]", summary: "Returns the distance between two members."},
	})
}

// parsePosition reads a longitude and a latitude.
func parsePosition(args [][]byte) (p codec.GeoPoint, err error) {
	if p.Longitude, err = parseFloat(args[0]); err == nil {
		p.Latitude, err = parseFloat(args[1])
	}
	if err == nil && !p.Valid() {
		err = errorf("ERR invalid longitude,latitude pair %s,%s", formatDegrees(p.Longitude), formatDegrees(p.Latitude))
	}
	return p, err
}

// formatDegrees is C's %f.
func formatDegrees(degrees float64) []byte {
	if math.IsInf(degrees, 0) {
		return codec.AppendFloat(nil, degrees)
	}
	return strconv.AppendFloat(nil, degrees, 'f', 6, 64)
}

func parseGeoUnit(arg []byte) (meters float64, err error) {
	switch {
	case is(arg, "M"):
		return 1, nil
	case is(arg, "KM"):
		return 1000, nil
	case is(arg, "FT"):
		return 0.3048, nil
	case is(arg, "MI"):
		return 1609.34, nil
	}
	return 0, replyError("ERR unsupported unit provided. please use M, KM, FT, MI")
}

func (c *call) replyPosition(p codec.GeoPoint) {
	c.out.Array(2)
	c.out.Double(p.Longitude)
	c.out.Double(p.Latitude)
}

// replyDistance writes a string with four decimals.
func (c *call) replyDistance(distance float64) {
	const scale = 10_000
	var room [32]byte
	scaled := int64(math.RoundToEven(distance * scale))
	text := strconv.AppendInt(room[:0], scaled/scale, 10)
	point := len(text)
	text = strconv.AppendInt(text, scale+scaled%scale, 10) // Its leading 1 keeps the zeros, and makes way for the point.
	text[point] = '.'
	c.out.Bulk(text)
}

func geoadd(c *call) error {
	var request zaddRequest
	triples := c.args[2:]
	for len(triples) > 0 && (is(triples[0], "NX") || is(triples[0], "XX") || is(triples[0], "CH")) {
		request.takeOption(triples[0])
		triples = triples[1:]
	}
	if len(triples) == 0 || len(triples)%3 != 0 || request.OnlyNew && request.OnlyExisting {
		return errSyntax
	}
	set, wrongType := types.OpenSortedSet(c.tx, c.args[1])
	count := 0
	for ; len(triples) > 0; triples = triples[3:] {
		// A bad position undoes the members before it, and is reported before a wrong type.
		position, err := parsePosition(triples)
		if err != nil {
			return err
		}
		if wrongType != nil {
			continue
		}
		_, outcome, _ := set.Add(triples[2], position.Score(), request.AddOptions) // Only an increment can fail.
		if outcome == types.MemberAdded || outcome == types.MemberRescored && request.countChanged {
			count++
		}
	}
	c.out.Int(count)
	return wrongType
}

func onEachPosition(answer func(c *call, p codec.GeoPoint, found bool)) func(*call) error {
	return func(c *call) error {
		set, err := types.OpenSortedSet(c.tx, c.args[1])
		if err != nil {
			return err
		}
		c.out.Array(len(c.args) - 2)
		for _, member := range c.args[2:] {
			position, found := set.Position(member)
			answer(c, position, found)
		}
		return nil
	}
}

func geopos(c *call, p codec.GeoPoint, found bool) {
	if found {
		c.replyPosition(p)
	} else {
		c.out.NullArray()
	}
}

func geohash(c *call, p codec.GeoPoint, found bool) {
	var room [16]byte
	c.out.BulkOrNull(p.AppendGeohash(room[:0]), found)
}

func geodist(c *call) (err error) {
	unit := 1.0
	if len(c.args) > 5 {
		return errSyntax
	}
	if len(c.args) == 5 {
		if unit, err = parseGeoUnit(c.args[4]); err != nil {
			return err
		}
	}
	set, err := types.OpenSortedSet(c.tx, c.args[1])
	if err != nil {
		return err
	}
	from, foundFrom := set.Position(c.args[2])
	if to, found := set.Position(c.args[3]); found && foundFrom {
		c.replyDistance(types.GeoDistance(from, to) / unit)
	} else {
		c.out.Null()
	}
	return nil
}
