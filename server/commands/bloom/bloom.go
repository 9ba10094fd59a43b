// Package bloom has the commands of Bloom filters. Some of their errors have no code, because they have none in Redis.
package bloom

import (
	"errors"
	"slices"

	"cairn/codec"
	"cairn/server/command"
	"cairn/types/bloom"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec {
	const stores, reads = command.Write | command.DenyOOM, command.ReadOnly | command.Fast
	read, changed := command.FirstKey(command.KeyRO|command.KeyAccess), command.FirstKey(command.KeyRW|command.KeyAccess|command.KeyUpdate)
	return command.Group("bloom", []command.Spec{
		{Name: "bf.reserve", Arity: -4, Flags: stores, Keys: changed, Echo: command.EchoToTools, Run: bfReserve,
			Usage: "key error_rate capacity [EXPANSION expansion] [NONSCALING]", Summary: "Creates an empty Bloom filter."},
		{Name: "bf.add", Arity: 3, Flags: stores, Keys: changed, Echo: command.EchoToTools, Run: bfAdd,
			Usage: "key item", Summary: "Adds an item to a Bloom filter."},
		{Name: "bf.madd", Arity: -3, Flags: stores, Keys: changed, Echo: command.EchoToTools,
			Run:   func(c *command.Call) error { return addItems(c, c.Args[2:], defaultOptions(c), true) },
			Usage: "key item ...", Summary: "Adds several items to a Bloom filter."},
		{Name: "bf.insert", Arity: -4, Flags: stores, Keys: changed, Echo: command.EchoToTools, Run: bfInsert,
			Usage:   "key [CAPACITY capacity] [ERROR error] [EXPANSION expansion] [NOCREATE] [NONSCALING] ITEMS item ...",
			Summary: "Adds several items to a Bloom filter, and says how to create it if it is missing."},
		{Name: "bf.exists", Arity: 3, Flags: reads, Keys: read, Run: bfExists,
			Usage: "key item", Summary: "Tells whether an item may be in a Bloom filter."},
		{Name: "bf.mexists", Arity: -3, Flags: reads, Keys: read, Run: bfMexists,
			Usage: "key item ...", Summary: "Tells for several items whether each may be in a Bloom filter."},
		{Name: "bf.card", Arity: 2, Flags: reads, Keys: read, Run: bfCard,
			Usage: "key", Summary: "Returns how many items a Bloom filter took as new."},
		{Name: "bf.info", Arity: -2, Flags: reads, Keys: read, Run: bfInfo,
			Usage: "key [CAPACITY | SIZE | FILTERS | ITEMS | EXPANSION]", Summary: "Describes a Bloom filter."},
		{Name: "bf.scandump", Arity: 3, Flags: reads, Keys: read, Run: bfScandump,
			Usage: "key iterator", Summary: "Returns the next piece of a Bloom filter, for BF.LOADCHUNK on a cairn server."},
		{Name: "bf.loadchunk", Arity: 4, Flags: stores, Keys: changed, Echo: command.EchoToTools, Run: bfLoadchunk,
			Usage: "key iterator data", Summary: "Restores a piece of a Bloom filter that cairn's BF.SCANDUMP gave."},
	})
}

// defaultOptions shape a filter that is created by adding to it.
func defaultOptions(c *command.Call) bloom.Options {
	d := c.Config().Bloom
	return bloom.Options{ErrorRate: d.ErrorRate, Capacity: d.Capacity, Expansion: d.Expansion}
}

func isErrorRate(rate float64) bool { return 0 < rate && rate < 1 }

func bfReserve(c *command.Call) (err error) {
	if len(c.Args) > 7 {
		return c.Spec.ErrArity()
	}
	var options bloom.Options
	var ok bool
	if options.ErrorRate, ok = codec.ParseFloat(c.Args[2]); !ok {
		return command.Error("ERR bad error rate")
	}
	if !isErrorRate(options.ErrorRate) {
		return command.Error("ERR error rate must be in the range (0.000000, 1.000000)")
	}
	if options.Capacity, err = command.ParseIntOr(c.Args[3], command.Error("ERR bad capacity")); err != nil {
		return err
	}
	if options.Capacity < 1 || options.Capacity > bloom.MaxCapacity {
		return command.Errorf("ERR capacity must be in the range [1, %d]", bloom.MaxCapacity)
	}
	if options.Expansion, err = parseReservedExpansion(c.Args[4:], defaultOptions(c).Expansion); err != nil {
		return err
	}
	filter, err := bloom.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	c.Out.OK()
	return filter.Reserve(options)
}

// parseReservedExpansion passes over unknown words, as Redis does.
func parseReservedExpansion(args [][]byte, usual int64) (int64, error) {
	fixed := slices.ContainsFunc(args, func(arg []byte) bool { return command.Is(arg, "NONSCALING") })
	at := slices.IndexFunc(args, func(arg []byte) bool { return command.Is(arg, "EXPANSION") })
	switch {
	case at < 0 && fixed:
		return 0, nil
	case at < 0:
		return usual, nil
	case at == len(args)-1:
		return 0, command.Error("ERR no expansion")
	}
	switch expansion, ok := codec.ParseInt(args[at+1]); {
	case !ok:
		return 0, command.Error("ERR bad expansion")
	case fixed && expansion != 0:
		return 0, command.Error("Nonscaling filters cannot expand")
	case expansion < 0 || expansion > bloom.MaxExpansion:
		return 0, command.Errorf("ERR expansion must be in the range [0, %d]", bloom.MaxExpansion)
	default:
		return expansion, nil
	}
}

// openFilter returns the command's filter. It creates a missing one with options, or else fails.
func openFilter(c *command.Call, options bloom.Options, create bool) (bloom.Filter, error) {
	switch filter, err := bloom.Open(c.Tx, c.Args[1]); {
	case err != nil || filter.Exists():
		return filter, err
	case create:
		return filter, filter.Reserve(options)
	default:
		return filter, bloom.ErrNotFound
	}
}

func bfAdd(c *command.Call) error {
	filter, err := openFilter(c, defaultOptions(c), true)
	if err != nil {
		return err
	}
	added, err := filter.Add(c.Args[2])
	c.Out.Bool(added)
	return err
}

// addItems gives an item's error as its element of the reply, and stops once a fixed filter is full.
func addItems(c *command.Call, items [][]byte, options bloom.Options, create bool) error {
	filter, err := openFilter(c, options, create)
	if err != nil {
		return err
	}
	start, count := c.Out.Mark(), 0
	for ; count < len(items) && !errors.Is(err, bloom.ErrFull); count++ {
		var added bool
		if added, err = filter.Add(items[count]); err != nil {
			c.Out.Error(command.ErrorText(err))
		} else {
			c.Out.Bool(added)
		}
	}
	c.Out.Enclose(start, codec.Array, count)
	return nil
}

func bfInsert(c *command.Call) (err error) {
	options, create, fixed, args := defaultOptions(c), true, false, c.Args[2:]
	for len(args) > 1 && !command.Is(args[0], "ITEMS") {
		used := 2
		switch option, value := args[0], args[1]; {
		case command.Is(option, "ERROR"):
			var ok bool
			if options.ErrorRate, ok = codec.ParseFloat(value); !ok || !isErrorRate(options.ErrorRate) {
				err = command.Error("Bad error rate")
			}
		case command.Is(option, "CAPACITY"):
			options.Capacity, err = command.ParseIntBetween(value, 1, bloom.MaxCapacity, command.Error("Bad capacity"))
		case command.Is(option, "EXPANSION"):
			options.Expansion, err = command.ParseIntBetween(value, 0, bloom.MaxExpansion, command.Error("Bad expansion"))
		case command.Is(option, "NOCREATE"):
			create, used = false, 1
		case command.Is(option, "NONSCALING"):
			fixed, used = true, 1
		default:
			err = command.Error("Unknown argument received")
		}
		args = args[used:]
		if err != nil {
			return err
		}
	}
	if len(args) < 2 {
		return c.Spec.ErrArity()
	}
	if fixed {
		options.Expansion = 0
	}
	return addItems(c, args[1:], options, create)
}

func bfExists(c *command.Call) error {
	filter, _ := bloom.Open(c.Tx, c.Args[1]) // To Redis, a key of another type just has no items.
	for _, item := range c.Args[2:] {
		c.Out.Bool(filter.Has(item))
	}
	return nil
}

func bfMexists(c *command.Call) error {
	c.Out.Array(len(c.Args) - 2)
	return bfExists(c)
}

func bfCard(c *command.Call) error {
	filter, err := bloom.Open(c.Tx, c.Args[1])
	c.Out.Int64(filter.Info().Items)
	return err
}

func bfInfo(c *command.Call) error {
	if len(c.Args) > 3 {
		return c.Spec.ErrArity()
	}
	filter, err := openFilter(c, defaultOptions(c), false)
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
	if len(c.Args) == 3 {
		facts = slices.DeleteFunc(facts, func(f fact) bool { return !command.Is(c.Args[2], f.option) })
		if len(facts) == 0 {
			return command.Error("Invalid information value")
		}
	}
	titled := len(facts) > 1 || c.Out.RESP3
	if titled {
		c.Out.Map(len(facts))
	} else {
		c.Out.Array(1)
	}
	for _, f := range facts {
		if titled {
			c.Out.Status(f.title)
		}
		if f.option == "EXPANSION" && f.value == 0 {
			c.Out.Null()
		} else {
			c.Out.Int64(f.value)
		}
	}
	return nil
}

func bfScandump(c *command.Call) error {
	filter, err := openFilter(c, defaultOptions(c), false)
	if err != nil {
		return err
	}
	cursor, err := command.ParseIntOr(c.Args[2], command.Error("Second argument must be numeric"))
	if err != nil {
		return err
	}
	piece, next := filter.Dump(cursor)
	c.Out.Array(2)
	c.Out.Int64(next)
	c.Out.Bulk(piece)
	return nil
}

func bfLoadchunk(c *command.Call) error {
	cursor, err := command.ParseIntOr(c.Args[2], command.Error("ERR Second argument must be numeric"))
	if err != nil {
		return err
	}
	filter, err := bloom.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	c.Out.OK()
	return filter.Load(cursor, c.Args[3])
}
