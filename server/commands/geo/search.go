package geo

import (
	"cairn/codec"
	"cairn/server/command"
	"cairn/types/geo"
	"cairn/types/zset"
)

func searchRows() []command.Spec {
	const (
		unit    = " <" + unitUsage + ">"
		order   = " [ASC | DESC] [COUNT count [ANY]]"
		details = " [WITHCOORD] [WITHDIST] [WITHHASH]"
		stores  = " [STORE key | STOREDIST key]"
		area    = " <FROMMEMBER member | FROMLONLAT longitude latitude> <BYRADIUS radius" + unit + " | BYBOX width height" + unit + ">"

		aroundPosition = "key longitude latitude radius" + unit + details + order
		aroundMember   = "key member radius" + unit + details + order
	)
	read := command.FirstKey(command.KeyRO | command.KeyAccess)
	storingFrom := func(index int) []command.KeySpec {
		return []command.KeySpec{
			read[0],
			{Flags: command.KeyOW | command.KeyUpdate, Index: index, Keyword: "STORE", Repeats: true, Step: 1},
			{Flags: command.KeyOW | command.KeyUpdate, Index: index, Keyword: "STOREDIST", Repeats: true, Step: 1},
		}
	}
	return command.Group("geo", []command.Spec{
		{Name: "geosearch", Arity: -7, Flags: command.ReadOnly, Keys: read, Run: geosearch,
			Usage: "key" + area + order + details, Summary: "Finds the members within a circle or a box."},
		{Name: "geosearchstore", Arity: -8, Flags: command.Write | command.DenyOOM,
			Keys: []command.KeySpec{command.KeyAt(1, command.KeyOW|command.KeyUpdate), command.KeyAt(2, command.KeyRO|command.KeyAccess)}, Run: geosearch,
			Echo: command.EchoedWithin, Usage: "destination source" + area + order + " [STOREDIST]", Summary: "Stores the members within a circle or a box."},
		{Name: "georadius", Arity: -6, Flags: command.Write | command.DenyOOM, Keys: storingFrom(6), Event: "georadiusstore", Run: georadius,
			Echo: command.EchoedWithin, Usage: aroundPosition + stores, Summary: "Finds or stores the members near a position."},
		{Name: "georadius_ro", Arity: -6, Flags: command.ReadOnly, Keys: read, Run: georadius,
			Usage: aroundPosition, Summary: "Finds the members near a position."},
		{Name: "georadiusbymember", Arity: -5, Flags: command.Write | command.DenyOOM, Keys: storingFrom(5), Event: "georadiusstore", Run: georadiusbymember,
			Echo: command.EchoedWithin, Usage: aroundMember + stores, Summary: "Finds or stores the members near a member."},
		{Name: "georadiusbymember_ro", Arity: -5, Flags: command.ReadOnly, Keys: read, Run: georadiusbymember,
			Usage: aroundMember, Summary: "Finds the members near a member."},
	})
}

// searchRequest is the arguments of any search by area.
type searchRequest struct {
	geo.Query
	set zset.SortedSet
	// namedArea is set for GEOSEARCH(STORE), where options give the area. The others say which did.
	namedArea                                            bool
	fromMember, fromPosition, byRadius, byBox, byPolygon bool

	withDistance, withScore, withPosition bool
	stores, storesDistance                bool
	destination                           []byte
}

func geosearch(c *command.Call) (err error) {
	r, args := searchRequest{namedArea: true}, c.Args[1:]
	if c.Spec.Has(command.Write) {
		r.stores, r.destination, args = true, args[0], args[1:]
	}
	if r.set, err = zset.Open(c.Tx, args[0]); err != nil {
		return err
	}
	return r.run(c, args[1:])
}

func georadius(c *command.Call) (err error) {
	var r searchRequest
	if r.set, err = zset.Open(c.Tx, c.Args[1]); err != nil {
		return err
	}
	if r.Center, err = parsePosition(c.Args[2:]); err != nil {
		return err
	}
	if err := r.parseCircle(c.Args[4:]); err != nil {
		return err
	}
	return r.run(c, c.Args[6:])
}

func georadiusbymember(c *command.Call) (err error) {
	var r searchRequest
	if r.set, err = zset.Open(c.Tx, c.Args[1]); err != nil {
		return err
	}
	if err = r.centerOn(c.Args[2]); err == nil && r.set.Key.Exists() { // Redis does not read the radius for a missing key.
		err = r.parseCircle(c.Args[3:])
	}
	if err != nil {
		return err
	}
	return r.run(c, c.Args[5:])
}

func (r *searchRequest) centerOn(member []byte) error {
	var found bool
	if r.Center, found = geo.Position(r.set, member); !found && r.set.Key.Exists() {
		return command.Error("ERR could not decode requested zset member")
	}
	return nil
}

func (r *searchRequest) parseCircle(args [][]byte) (err error) {
	radius, ok := codec.ParseFloat(args[0])
	switch {
	case !ok:
		return command.Error("ERR need numeric radius")
	case radius < 0:
		return command.Error("ERR radius cannot be negative")
	}
	r.HalfWidth, r.HalfHeight = radius, radius
	r.Unit, err = parseUnit(args[1])
	return err
}

func (r *searchRequest) parseBox(args [][]byte) (err error) {
	width, widthOK := codec.ParseFloat(args[0])
	height, heightOK := codec.ParseFloat(args[1])
	switch {
	case !widthOK:
		return command.Error("ERR need numeric width")
	case !heightOK:
		return command.Error("ERR need numeric height")
	case width < 0 || height < 0:
		return command.Error("ERR height or width cannot be negative")
	}
	r.Box, r.HalfWidth, r.HalfHeight = true, width/2, height/2
	r.Unit, err = parseUnit(args[2])
	return err
}

// take reads the option that args begin with, and returns how many of them it used.
func (r *searchRequest) take(c *command.Call, args [][]byte) (used int, err error) {
	switch word := args[0]; {
	case command.Is(word, "WITHDIST"):
		r.withDistance = true
	case command.Is(word, "WITHHASH"):
		r.withScore = true
	case command.Is(word, "WITHCOORD"):
		r.withPosition = true
	case command.Is(word, "ANY"):
		r.Any = true
	case command.Is(word, "ASC"), command.Is(word, "DESC"):
		r.Sorted, r.Descending = true, command.Is(word, "DESC")
	case command.Is(word, "COUNT") && len(args) > 1:
		if r.Count, err = command.ParseInt(args[1]); err == nil && r.Count <= 0 {
			err = command.Error("ERR COUNT must be > 0")
		}
		return 2, err
	case r.namedArea && r.stores && command.Is(word, "STOREDIST"):
		r.storesDistance = true
	case r.namedArea && c.Within == command.WithinReplay && command.Is(word, "BYPOLYGON") && len(args) > 1:
		return r.takePolygon(args)
	case r.namedArea:
		return r.takeArea(args)
	case (command.Is(word, "STORE") || command.Is(word, "STOREDIST")) && len(args) > 1 && c.Spec.Has(command.Write):
		r.stores, r.storesDistance, r.destination = true, command.Is(word, "STOREDIST"), args[1]
		return 2, nil
	default:
		return 0, command.ErrSyntax
	}
	return 1, nil
}

func (r *searchRequest) takeArea(args [][]byte) (used int, err error) {
	switch word := args[0]; {
	case command.Is(word, "FROMMEMBER") && len(args) > 1 && !r.fromPosition:
		r.fromMember = true
		return 2, r.centerOn(args[1])
	case command.Is(word, "FROMLONLAT") && len(args) > 2 && !r.fromMember:
		r.fromPosition = true
		r.Center, err = parsePosition(args[1:])
		return 3, err
	case command.Is(word, "BYRADIUS") && len(args) > 2 && !r.byBox:
		r.byRadius = true
		return 3, r.parseCircle(args[1:])
	case command.Is(word, "BYBOX") && len(args) > 3 && !r.byRadius:
		r.byBox = true
		return 4, r.parseBox(args[1:])
	}
	return 0, command.ErrSyntax
}

// takePolygon reads an option that Valkey has and Redis lacks. So cairn accepts it from a Valkey, but not from a client.
func (r *searchRequest) takePolygon(args [][]byte) (used int, err error) {
	count, err := command.ParseIntBetween(args[1], 3, int64(len(args)-2)/2, command.ErrSyntax)
	if err != nil {
		return 0, err
	}
	vertices := make([]codec.GeoPoint, count)
	for i := range vertices {
		if vertices[i], err = parsePosition(args[2+2*i:]); err != nil {
			return 0, err
		}
	}
	r.byPolygon, r.Area = true, geo.PolygonArea(vertices)
	return 2 + 2*len(vertices), nil
}

func (r *searchRequest) parse(c *command.Call, options [][]byte) error {
	for len(options) > 0 {
		used, err := r.take(c, options)
		if err != nil {
			return err
		}
		options = options[used:]
	}
	const noDetails = " is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
	switch {
	case r.stores && r.details() > 0 && r.namedArea:
		return command.Error("ERR GEOSEARCHSTORE" + noDetails)
	case r.stores && r.details() > 0:
		return command.Error("ERR STORE option in GEORADIUS" + noDetails)
	case r.namedArea && !r.byPolygon && !r.fromMember && !r.fromPosition:
		return command.Errorf("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", c.Args[0])
	case r.namedArea && !r.byPolygon && !r.byRadius && !r.byBox:
		return command.Errorf("ERR exactly one of BYRADIUS and BYBOX can be specified for %s", c.Args[0])
	case r.Any && r.Count == 0:
		return command.Error("ERR the ANY argument requires COUNT argument")
	}
	return nil
}

// details counts what a reply shows of each member besides its name.
func (r *searchRequest) details() (count int) {
	for _, wanted := range [...]bool{r.withDistance, r.withScore, r.withPosition} {
		if wanted {
			count++
		}
	}
	return count
}

func (r *searchRequest) run(c *command.Call, options [][]byte) error {
	if err := r.parse(c, options); err != nil {
		return err
	}
	if r.stores {
		result := geo.Collect(r.set, r.Query, r.storesDistance)
		key := c.Tx.Key(r.destination)
		c.Out.Int(result.StoreAt(key))
		command.EchoValue(key) // Ties and the last digit of a distance may differ in Redis.
		return nil
	}
	start, matches, details := c.Out.Mark(), 0, r.details()
	geo.Search(r.set, &r.Query, func(match geo.Match) {
		matches++
		if details > 0 {
			c.Out.Array(1 + details)
		}
		c.Out.Bulk(match.Member)
		if r.withDistance {
			replyDistance(c, match.Distance)
		}
		if r.withScore {
			c.Out.Int64(int64(match.Score))
		}
		if r.withPosition {
			replyPosition(c, codec.GeoPointOf(match.Score))
		}
	})
	c.Out.Enclose(start, codec.Array, matches)
	return nil
}
