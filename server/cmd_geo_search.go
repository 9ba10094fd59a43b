package server

import (
	"cairn/codec"
	"cairn/types"
)

func init() {
	const (
		unit    = " <" + geoUnitUsage + ">"
		order   = " [ASC | DESC] [COUNT count [ANY]]"
		details = " [WITHCOORD] [WITHDIST] [WITHHASH]"
		stores  = " [STORE key | STOREDIST key]"
		area    = " <FROMMEMBER member | FROMLONLAT longitude latitude> <BYRADIUS radius" + unit + " | BYBOX width height" + unit + ">"

		aroundPosition = "key longitude latitude radius" + unit + details + order
		aroundMember   = "key member radius" + unit + details + order
	)
	read := firstKey(keyRO | keyAccess)
	storingFrom := func(index int) []keySpec {
		return []keySpec{
			read[0],
			{flags: keyOW | keyUpdate, index: index, keyword: "STORE", step: 1},
			{flags: keyOW | keyUpdate, index: index, keyword: "STOREDIST", step: 1},
		}
	}
	register("geo", []command{
		{name: "geosearch", arity: -7, flags: readonly, keys: read, run: geosearch,
			usage: "key" + area + order + details, summary: "Finds the members within a circle or a box."},
		{name: "geosearchstore", arity: -8, flags: write | denyOOM, keys: []keySpec{keyAt(1, keyOW|keyUpdate), keyAt(2, keyRO|keyAccess)}, run: geosearch,
			usage: "destination source" + area + order + " [STOREDIST]", summary: "Stores the members within a circle or a box."},
		{name: "georadius", arity: -6, flags: write | denyOOM, keys: storingFrom(6), event: "georadiusstore", run: georadius,
			usage: aroundPosition + stores, summary: "Finds or stores the members near a position."},
		{name: "georadius_ro", arity: -6, flags: readonly, keys: read, run: georadius,
			usage: aroundPosition, summary: "Finds the members near a position."},
		{name: "georadiusbymember", arity: -5, flags: write | denyOOM, keys: storingFrom(5), event: "georadiusstore", run: georadiusbymember,
			usage: aroundMember + stores, summary: "Finds or stores the members near a member."},
		{name: "georadiusbymember_ro", arity: -5, flags: readonly, keys: read, run: georadiusbymember,
			usage: aroundMember, summary: "Finds the members near a member."},
	})
}

// geoRequest is the arguments of any search by area.
type geoRequest struct {
	types.GeoSearch
	set types.SortedSet
	// namedArea is set for GEOSEARCH(STORE), where options give the area. The other four say which did.
	namedArea                                 bool
	fromMember, fromPosition, byRadius, byBox bool

	withDistance, withScore, withPosition bool
	stores, storesDistance                bool
	destination                           []byte
}

func geosearch(c *call) (err error) {
	r, args := geoRequest{namedArea: true}, c.args[1:]
	if c.command.flags&write != 0 {
		r.stores, r.destination, args = true, args[0], args[1:]
	}
	if r.set, err = types.OpenSortedSet(c.tx, args[0]); err != nil {
		return err
	}
	return r.run(c, args[1:])
}

func georadius(c *call) (err error) {
	var r geoRequest
	if r.set, err = types.OpenSortedSet(c.tx, c.args[1]); err != nil {
		return err
	}
	if r.Center, err = parsePosition(c.args[2:]); err != nil {
		return err
	}
	if err := r.parseCircle(c.args[4:]); err != nil {
		return err
	}
	return r.run(c, c.args[6:])
}

func georadiusbymember(c *call) (err error) {
	var r geoRequest
	if r.set, err = types.OpenSortedSet(c.tx, c.args[1]); err != nil {
		return err
	}
	if err = r.centerOn(c.args[2]); err == nil && r.set.Key.Exists() { // Redis does not read the radius for a missing key.
		err = r.parseCircle(c.args[3:])
	}
	if err != nil {
		return err
	}
	return r.run(c, c.args[5:])
}

func (r *geoRequest) centerOn(member []byte) error {
	var found bool
	if r.Center, found = r.set.Position(member); !found && r.set.Key.Exists() {
		return replyError("ERR could not decode requested zset member")
	}
	return nil
}

func (r *geoRequest) parseCircle(args [][]byte) (err error) {
	radius, ok := codec.ParseFloat(args[0])
	switch {
	case !ok:
		return replyError("ERR need numeric radius")
	case radius < 0:
		return replyError("ERR radius cannot be negative")
	}
	r.HalfWidth, r.HalfHeight = radius, radius
	r.Unit, err = parseGeoUnit(args[1])
	return err
}

func (r *geoRequest) parseBox(args [][]byte) (err error) {
	width, widthOK := codec.ParseFloat(args[0])
	height, heightOK := codec.ParseFloat(args[1])
	switch {
	case !widthOK:
		return replyError("ERR need numeric width")
	case !heightOK:
		return replyError("ERR need numeric height")
	case width < 0 || height < 0:
		return replyError("ERR height or width cannot be negative")
	}
	r.Box, r.HalfWidth, r.HalfHeight = true, width/2, height/2
	r.Unit, err = parseGeoUnit(args[2])
	return err
}

// take reads the option that args begin with, and returns how many of them it used.
func (r *geoRequest) take(c *call, args [][]byte) (used int, err error) {
	switch word := args[0]; {
	case is(word, "WITHDIST"):
		r.withDistance = true
	case is(word, "WITHHASH"):
		r.withScore = true
	case is(word, "WITHCOORD"):
		r.withPosition = true
	case is(word, "ANY"):
		r.Any = true
	case is(word, "ASC"), is(word, "DESC"):
		r.Sorted, r.Descending = true, is(word, "DESC")
	case is(word, "COUNT") && len(args) > 1:
		if r.Count, err = parseInt(args[1]); err == nil && r.Count <= 0 {
			err = replyError("ERR COUNT must be > 0")
		}
		return 2, err
	case r.namedArea && r.stores && is(word, "STOREDIST"):
		r.storesDistance = true
	case r.namedArea:
		return r.takeArea(args)
	case (is(word, "STORE") || is(word, "STOREDIST")) && len(args) > 1 && c.command.flags&write != 0:
		r.stores, r.storesDistance, r.destination = true, is(word, "STOREDIST"), args[1]
		return 2, nil
	default:
		return 0, errSyntax
	}
	return 1, nil
}

func (r *geoRequest) takeArea(args [][]byte) (used int, err error) {
	switch word := args[0]; {
	case is(word, "FROMMEMBER") && len(args) > 1 && !r.fromPosition:
		r.fromMember = true
		return 2, r.centerOn(args[1])
	case is(word, "FROMLONLAT") && len(args) > 2 && !r.fromMember:
		r.fromPosition = true
		r.Center, err = parsePosition(args[1:])
		return 3, err
	case is(word, "BYRADIUS") && len(args) > 2 && !r.byBox:
		r.byRadius = true
		return 3, r.parseCircle(args[1:])
	case is(word, "BYBOX") && len(args) > 3 && !r.byRadius:
		r.byBox = true
		return 4, r.parseBox(args[1:])
	}
	return 0, errSyntax
}

func (r *geoRequest) parse(c *call, options [][]byte) error {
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
		return replyError("ERR GEOSEARCHSTORE" + noDetails)
	case r.stores && r.details() > 0:
		return replyError("ERR STORE option in GEORADIUS" + noDetails)
	case r.namedArea && !r.fromMember && !r.fromPosition:
		return errorf("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", c.args[0])
	case r.namedArea && !r.byRadius && !r.byBox:
		return errorf("ERR exactly one of BYRADIUS and BYBOX can be specified for %s", c.args[0])
	case r.Any && r.Count == 0:
		return replyError("ERR the ANY argument requires COUNT argument")
	}
	return nil
}

// details counts what a reply shows of each member besides its name.
func (r *geoRequest) details() (count int) {
	for _, wanted := range [...]bool{r.withDistance, r.withScore, r.withPosition} {
		if wanted {
			count++
		}
	}
	return count
}

func (r *geoRequest) run(c *call, options [][]byte) error {
	if err := r.parse(c, options); err != nil {
		return err
	}
	if r.stores {
		c.out.Int(r.set.CollectSearch(r.GeoSearch, r.storesDistance).StoreAt(c.tx.Key(r.destination)))
		return nil
	}
	start, matches, details := c.out.Mark(), 0, r.details()
	r.set.Search(&r.GeoSearch, func(match types.GeoMatch) {
		if matches++; details > 0 {
			c.out.Array(1 + details)
		}
		c.out.Bulk(match.Member)
		if r.withDistance {
			c.replyDistance(match.Distance)
		}
		if r.withScore {
			c.out.Int64(int64(match.Score))
		}
		if r.withPosition {
			c.replyPosition(codec.GeoPointOf(match.Score))
		}
	})
	c.out.Enclose(start, codec.Array, matches)
	return nil
}
