package server

import (
	"errors"
	"slices"

	"cairn/codec"
	"cairn/types"
)

func init() {
	const stores, reads = write | denyOOM, readonly | fast
	read, changed := firstKey(keyRO|keyAccess), firstKey(keyRW|keyAccess|keyUpdate)
	register("bloom", []command{
		{name: "bf.reserve", arity: -4, flags: stores, keys: changed, run: bfReserve,
			usage: "key error_rate capacity [EXPANSION expansion] [NONSCALING]", summary: "Creates an empty Bloom filter."},
		{name: "bf.add", arity: 3, flags: stores, keys: changed, run: bfAdd,
			usage: "key item", summary: "Adds an item to a Bloom filter."},
		{name: "bf.madd", arity: -3, flags: stores, keys: changed,
			run:   func(c *call) error { return c.addToBloom(c.args[2:], defaultBloom, true) },
			usage: "key item ...", summary: "Adds several items to a Bloom filter."},
		{name: "bf.insert", arity: -4, flags: stores, keys: changed, run: bfInsert,
			usage:   "key [CAPACITY capacity] [ERROR error] [EXPANSION expansion] [NOCREATE] [NONSCALING] ITEMS item ...",
			summary: "Adds several items to a Bloom filter, and says how to create it if it is missing."},
		{name: "bf.exists", arity: 3, flags: reads, keys: read, run: bfExists,
			usage: "key item", summary: "Tells whether an item may be in a Bloom filter."},
		{name: "bf.mexists", arity: -3, flags: reads, keys: read, run: bfMexists,
			usage: "key item ...", summary: "Tells for several items whether each may be in a Bloom filter."},
		{name: "bf.card", arity: 2, flags: reads, keys: read, run: bfCard,
			usage: "key", summary: "Returns how many items a Bloom filter took as new."},
		{name: "bf.info", arity: -2, flags: reads, keys: read, run: bfInfo,
			usage: "key [CAPACITY | SIZE | FILTERS | ITEMS | EXPANSION]", summary: "Describes a Bloom filter."},
		{name: "bf.scandump", arity: 3, flags: reads, keys: read, run: bfScandump,
			usage: "key iterator", summary: "Returns the next piece of a Bloom filter, for BF.LOADCHUNK on a cairn server."},
		{name: "bf.loadchunk", arity: 4, flags: stores, keys: changed, run: bfLoadchunk,
			usage: "key iterator data", summary: "Restores a piece of a Bloom filter that cairn's BF.SCANDUMP gave."},
	})
}

// Some errors below have no code, because they have none in Redis.

var defaultBloom = types.BloomOptions{ErrorRate: 0.01, Capacity: 100, Expansion: 2}

func isBloomErrorRate(rate float64) bool { return 0 < rate && rate < 1 }

func bfReserve(c *call) (err error) {
	if len(c.args) > 7 {
		return c.command.errArity()
	}
	var options types.BloomOptions
	var ok bool
	if options.ErrorRate, ok = codec.ParseFloat(c.args[2]); !ok {
		return replyError("ERR bad error rate")
	}
	if !isBloomErrorRate(options.ErrorRate) {
		return replyError("ERR error rate must be in the range (0.000000, 1.000000)")
	}
	if options.Capacity, err = parseIntOr(c.args[3], replyError("ERR bad capacity")); err != nil {
		return err
	}
	if options.Capacity < 1 || options.Capacity > types.MaxBloomCapacity {
		return errorf("ERR capacity must be in the range [1, %d]", types.MaxBloomCapacity)
	}
	if options.Expansion, err = parseReservedExpansion(c.args[4:]); err != nil {
		return err
	}
	filter, err := types.OpenBloom(c.tx, c.args[1])
	if err != nil {
		return err
	}
	c.out.OK()
	return filter.Reserve(options)
}

// parseReservedExpansion passes over unknown words, as Redis does.
func parseReservedExpansion(args [][]byte) (int64, error) {
	fixed := slices.ContainsFunc(args, func(arg []byte) bool { return is(arg, "NONSCALING") })
	at := slices.IndexFunc(args, func(arg []byte) bool { return is(arg, "EXPANSION") })
	switch {
	case at < 0 && fixed:
		return 0, nil
	case at < 0:
		return defaultBloom.Expansion, nil
	case at == len(args)-1:
		return 0, replyError("ERR no expansion")
	}
	switch expansion, ok := codec.ParseInt(args[at+1]); {
	case !ok:
		return 0, replyError("ERR bad expansion")
	case fixed && expansion != 0:
		return 0, replyError("Nonscaling filters cannot expand")
	case expansion < 0 || expansion > types.MaxBloomExpansion:
		return 0, errorf("ERR expansion must be in the range [0, %d]", types.MaxBloomExpansion)
	default:
		return expansion, nil
	}
}

// openBloom returns the command's filter. It creates a missing one with options, or else fails.
func (c *call) openBloom(options types.BloomOptions, create bool) (types.Bloom, error) {
	switch filter, err := types.OpenBloom(c.tx, c.args[1]); {
	case err != nil || filter.Exists():
		return filter, err
	case create:
		return filter, filter.Reserve(options)
	default:
		return filter, types.ErrBloomNotFound
	}
}

func bfAdd(c *call) error {
	filter, err := c.openBloom(defaultBloom, true)
	if err != nil {
		return err
	}
	added, err := filter.Add(c.args[2])
	c.out.Bool(added)
	return err
}

// addToBloom gives an item's error as its element of the reply, and stops once a fixed filter is full.
func (c *call) addToBloom(items [][]byte, options types.BloomOptions, create bool) error {
	filter, err := c.openBloom(options, create)
	if err != nil {
		return err
	}
	start, count := c.out.Mark(), 0
	for ; count < len(items) && !errors.Is(err, types.ErrBloomFull); count++ {
		var added bool
		if added, err = filter.Add(items[count]); err != nil {
			c.out.Error(errorText(err))
		} else {
			c.out.Bool(added)
		}
	}
	c.out.Enclose(start, codec.Array, count)
	return nil
}

func bfInsert(c *call) (err error) {
	options, create, fixed, args := defaultBloom, true, false, c.args[2:]
	for len(args) > 1 && !is(args[0], "ITEMS") {
		used := 2
		switch option, value := args[0], args[1]; {
		case is(option, "ERROR"):
			var ok bool
			if options.ErrorRate, ok = codec.ParseFloat(value); !ok || !isBloomErrorRate(options.ErrorRate) {
				err = replyError("Bad error rate")
			}
		case is(option, "CAPACITY"):
			options.Capacity, err = parseIntBetween(value, 1, types.MaxBloomCapacity, replyError("Bad capacity"))
		case is(option, "EXPANSION"):
			options.Expansion, err = parseIntBetween(value, 0, types.MaxBloomExpansion, replyError("Bad expansion"))
		case is(option, "NOCREATE"):
			create, used = false, 1
		case is(option, "NONSCALING"):
			fixed, used = true, 1
		default:
			err = replyError("Unknown argument received")
		}
		if args = args[used:]; err != nil {
			return err
		}
	}
	if len(args) < 2 {
		return c.command.errArity()
	}
	if fixed {
		options.Expansion = 0
	}
	return c.addToBloom(args[1:], options, create)
}

func bfExists(c *call) error {
	filter, _ := types.OpenBloom(c.tx, c.args[1]) // To Redis, a key of another type just has no items.
	for _, item := range c.args[2:] {
		c.out.Bool(filter.Has(item))
	}
	return nil
}

func bfMexists(c *call) error {
	c.out.Array(len(c.args) - 2)
	return bfExists(c)
}

func bfCard(c *call) error {
	filter, err := types.OpenBloom(c.tx, c.args[1])
	c.out.Int64(filter.Info().Items)
	return err
}

func bfInfo(c *call) error {
	if len(c.args) > 3 {
		return c.command.errArity()
	}
	filter, err := c.openBloom(defaultBloom, false)
	if err != nil {
		return err
	}
	type fact struct {
		option, title string
		value         int64
	}
	info := filter.Info()
	facts := []fact{
		{"CAPACITY", "Capacity", info.Capacity}, {"SIZE", "Size", info.Bytes}, {"FILTERS", "Number of filters", info.Layers},
		{"ITEMS", "Number of items inserted", info.Items}, {"EXPANSION", "Expansion rate", info.Expansion},
	}
	if len(c.args) == 3 {
		if facts = slices.DeleteFunc(facts, func(f fact) bool { return !is(c.args[2], f.option) }); len(facts) == 0 {
			return replyError("Invalid information value")
		}
	}
	titled := len(facts) > 1 || c.out.RESP3
	if titled {
		c.out.Map(len(facts))
	} else {
		c.out.Array(1)
	}
	for _, f := range facts {
		if titled {
			c.out.Status(f.title)
		}
		if f.option == "EXPANSION" && f.value == 0 {
			c.out.Null()
		} else {
			c.out.Int64(f.value)
		}
	}
	return nil
}

func bfScandump(c *call) error {
	filter, err := c.openBloom(defaultBloom, false)
	if err != nil {
		return err
	}
	cursor, err := parseIntOr(c.args[2], replyError("Second argument must be numeric"))
	if err != nil {
		return err
	}
	piece, next := filter.Dump(cursor)
	c.out.Array(2)
	c.out.Int64(next)
	c.out.Bulk(piece)
	return nil
}

func bfLoadchunk(c *call) error {
	cursor, err := parseIntOr(c.args[2], replyError("ERR Second argument must be numeric"))
	if err != nil {
		return err
	}
	filter, err := types.OpenBloom(c.tx, c.args[1])
	if err != nil {
		return err
	}
	c.out.OK()
	return filter.Load(cursor, c.args[3])
}
