package geo

import (
	"math"
	"strconv"

	"cairn/codec"
	"cairn/server/command"
	"cairn/types/geo"
	"cairn/types/zset"
)

const unitUsage = "M | KM | FT | MI"

func geoRows() []command.Spec {
	read := command.FirstKey(command.KeyRO | command.KeyAccess)
	return command.Group("geo", []command.Spec{
		{Name: "geoadd", Arity: -5, Flags: command.Write | command.DenyOOM, Keys: command.FirstKey(command.KeyRW | command.KeyUpdate), Event: "zadd",
			Run:  geoadd,
			Echo: command.EchoInDecimal(2), Usage: "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
			Summary: "Adds members to a sorted set, with their positions as scores."},
		{Name: "geopos", Arity: -2, Flags: command.ReadOnly, Keys: read, Run: onEachPosition(geopos),
			Usage: "key [member ...]", Summary: "Returns the longitudes and latitudes of members."},
		{Name: "geohash", Arity: -2, Flags: command.ReadOnly, Keys: read, Run: onEachPosition(geohash),
			Usage: "key [member ...]", Summary: "Returns the positions of members as standard geohashes."},
		{Name: "geodist", Arity: -4, Flags: command.ReadOnly, Keys: read, Run: geodist,
			Usage: "key member1 member2 [" + unitUsage + "]", Summary: "Returns the distance between two members."},
	})
}

// parsePosition reads a longitude and a latitude.
func parsePosition(args [][]byte) (p codec.GeoPoint, err error) {
	if p.Longitude, err = command.ParseFloat(args[0]); err == nil {
		p.Latitude, err = command.ParseFloat(args[1])
	}
	if err == nil && !p.Valid() {
		err = command.Errorf("ERR invalid longitude,latitude pair %s,%s", formatDegrees(p.Longitude), formatDegrees(p.Latitude))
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

func parseUnit(arg []byte) (meters float64, err error) {
	switch {
	case command.Is(arg, "M"):
		return 1, nil
	case command.Is(arg, "KM"):
		return 1000, nil
	case command.Is(arg, "FT"):
		return 0.3048, nil
	case command.Is(arg, "MI"):
		return 1609.34, nil
	}
	return 0, command.Error("ERR unsupported unit provided. please use M, KM, FT, MI")
}

func replyPosition(c *command.Call, p codec.GeoPoint) {
	c.Out.Array(2)
	c.Out.Double(p.Longitude)
	c.Out.Double(p.Latitude)
}

// replyDistance writes a string with four decimals.
func replyDistance(c *command.Call, distance float64) {
	const scale = 10_000
	var room [32]byte
	scaled := int64(math.RoundToEven(distance * scale))
	text := strconv.AppendInt(room[:0], scaled/scale, 10)
	point := len(text)
	text = strconv.AppendInt(text, scale+scaled%scale, 10) // Its leading 1 keeps the zeros, and makes way for the point.
	text[point] = '.'
	c.Out.Bulk(text)
}

// parseAddOptions reads NX, XX and CH, and returns what follows them.
func parseAddOptions(args [][]byte) (options zset.AddOptions, countChanged bool, rest [][]byte) {
	for ; len(args) > 0; args = args[1:] {
		switch {
		case command.Is(args[0], "NX"):
			options.OnlyNew = true
		case command.Is(args[0], "XX"):
			options.OnlyExisting = true
		case command.Is(args[0], "CH"):
			countChanged = true
		default:
			return options, countChanged, args
		}
	}
	return options, countChanged, nil
}

func geoadd(c *command.Call) error {
	options, countChanged, triples := parseAddOptions(c.Args[2:])
	if len(triples) == 0 || len(triples)%3 != 0 || options.OnlyNew && options.OnlyExisting {
		return command.ErrSyntax
	}
	set, wrongType := zset.Open(c.Tx, c.Args[1])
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
		_, outcome, _ := set.Add(triples[2], position.Score(), options) // Only an increment can fail.
		if outcome == zset.MemberAdded || outcome == zset.MemberRescored && countChanged {
			count++
		}
	}
	c.Out.Int(count)
	return wrongType
}

func onEachPosition(answer func(c *command.Call, p codec.GeoPoint, found bool)) func(*command.Call) error {
	return func(c *command.Call) error {
		set, err := zset.Open(c.Tx, c.Args[1])
		if err != nil {
			return err
		}
		c.Out.Array(len(c.Args) - 2)
		for _, member := range c.Args[2:] {
			position, found := geo.Position(set, member)
			answer(c, position, found)
		}
		return nil
	}
}

func geopos(c *command.Call, p codec.GeoPoint, found bool) {
	if found {
		replyPosition(c, p)
	} else {
		c.Out.NullArray()
	}
}

func geohash(c *command.Call, p codec.GeoPoint, found bool) {
	var room [16]byte
	c.Out.BulkOrNull(p.AppendGeohash(room[:0]), found)
}

func geodist(c *command.Call) (err error) {
	unit := 1.0
	if len(c.Args) > 5 {
		return command.ErrSyntax
	}
	if len(c.Args) == 5 {
		if unit, err = parseUnit(c.Args[4]); err != nil {
			return err
		}
	}
	set, err := zset.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	from, foundFrom := geo.Position(set, c.Args[2])
	if to, found := geo.Position(set, c.Args[3]); found && foundFrom {
		replyDistance(c, geo.Distance(from, to)/unit)
	} else {
		c.Out.Null()
	}
	return nil
}
