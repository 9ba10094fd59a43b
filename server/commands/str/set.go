package str

import (
	"bytes"
	"math"

	"cairn/server/command"
	"cairn/storage"
	"cairn/types"
	"cairn/types/str"
)

func setRows() []command.Spec {
	const (
		stores       = command.Write | command.DenyOOM
		valueTests   = "IFEQ value | IFNE value | IFDEQ digest | IFDNE digest"
		keepOrExpire = " [" + command.ExpiryUsage + " | KEEPTTL]"
	)
	overwritten := command.FirstKey(command.KeyOW | command.KeyUpdate)
	sharded := []string{"request_policy:multi_shard", "response_policy:all_succeeded"}
	return command.Group("string", []command.Spec{
		{Name: "set", Arity: -3, Flags: stores, Keys: command.VariableFirstKey(command.KeyRW|command.KeyAccess|command.KeyUpdate, setKeyFlags),
			Lookups: command.LooksUpFirstIf(setReads), Run: set,
			Echo: echoSetCommand, Usage: "key value [NX | XX | " + valueTests + "] [GET]" + keepOrExpire, Summary: "Makes a key a string, whatever it held."},
		{Name: "setnx", Arity: 3, Flags: stores | command.Fast, Keys: command.FirstKey(command.KeyOW | command.KeyInsert), Event: "set", Run: msetnx,
			Usage: "key value", Summary: "Makes a key a string, unless it exists."},
		{Name: "setex", Arity: 4, Flags: stores, Keys: overwritten, Event: "set", Run: setExpiring(command.InSeconds),
			Echo: echoValueAt(3), Usage: "key seconds value", Summary: "Makes a key a string that expires after some seconds."},
		{Name: "psetex", Arity: 4, Flags: stores, Keys: overwritten, Event: "set", Run: setExpiring(command.InMilliseconds),
			Echo: echoValueAt(3), Usage: "key milliseconds value", Summary: "Makes a key a string that expires after some milliseconds."},
		{Name: "getset", Arity: 3, Flags: stores | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyAccess | command.KeyUpdate), Event: "set",
			Lookups: command.LooksUpFirst, Run: getset,
			Echo: echoValueAt(2), Usage: "key value", Summary: "Replaces a key's string and returns the old one."},
		{Name: "mset", Arity: -3, Flags: stores, Keys: []command.KeySpec{command.KeysFrom(1, 2, command.KeyOW|command.KeyUpdate)}, Tips: sharded,
			Event: "set", Run: mset,
			Usage: "key value [key value ...]", Summary: "Makes several keys strings."},
		{Name: "msetnx", Arity: -3, Flags: stores, Keys: []command.KeySpec{command.KeysFrom(1, 2, command.KeyOW|command.KeyInsert)}, Event: "set", Run: msetnx,
			Usage: "key value [key value ...]", Summary: "Makes several keys strings, unless one of them exists."},
		{Name: "msetex", Arity: -4, Flags: stores, Keys: []command.KeySpec{{Flags: command.KeyOW | command.KeyUpdate, Index: 1, Counted: true, Step: 2}},
			Tips: sharded, Event: "set", Run: msetex,
			Echo: command.EchoedWithin, Usage: "numkeys key value [key value ...] [NX | XX]" + keepOrExpire, Summary: "Makes several keys strings with one deadline."},
		{Name: "delex", Arity: -2, Flags: command.Write | command.Fast, Keys: command.VariableFirstKey(command.KeyRW|command.KeyDelete, delexKeyFlags),
			Lookups: command.LooksUpFirstIf(func(args [][]byte) bool { return len(args) > 2 }), Run: delex,
			Echo: command.EchoDel, Usage: "key [" + valueTests + "]", Summary: "Deletes a key, if its string passes a test."},
	})
}

// valueTest compares a string, or its digest, with an operand.
type valueTest struct {
	option        string
	digest, equal bool
}

func findValueTest(option []byte) (test valueTest, found bool) {
	for _, test := range [...]valueTest{{"IFEQ", false, true}, {"IFNE", false, false}, {"IFDEQ", true, true}, {"IFDNE", true, false}} {
		if command.Is(option, test.option) {
			return test, true
		}
	}
	return test, false
}

func (t valueTest) passes(s str.String, operand []byte) (bool, error) {
	switch {
	case !t.digest:
		return s.Equal(operand) == t.equal, nil
	case len(operand) != str.DigestBytes:
		return false, command.Errorf("ERR must be exactly %d hexadecimal characters", str.DigestBytes)
	}
	return bytes.EqualFold(s.Digest(), operand) == t.equal, nil
}

// setOptions are those of SET, of which MSETEX has some.
type setOptions struct {
	nx, xx, get bool
	test        valueTest
	operand     []byte
	expiry      command.ExpiryOption
	deadline    int64
}

func (o *setOptions) parse(c *command.Call, args [][]byte, forOneKey bool) (err error) {
	for len(args) > 0 {
		used := 1
		switch test, isTest := findValueTest(args[0]); {
		case command.Is(args[0], "NX") && !o.xx:
			o.nx = true
		case command.Is(args[0], "XX") && !o.nx:
			o.xx = true
		case command.Is(args[0], "GET") && forOneKey:
			o.get = true
		// Redis refuses a test after NX or XX, but not before them.
		case isTest && forOneKey && len(args) > 1 && !o.nx && !o.xx && (o.test.option == "" || o.test == test):
			o.test, o.operand, used = test, args[1], 2
		default:
			used = o.expiry.Take(args, "KEEPTTL")
			if used == 0 {
				return command.ErrSyntax
			}
		}
		args = args[used:]
	}
	o.deadline, err = o.expiry.Deadline(c)
	return err
}

// open opens a key to be set. One that damage has cost will do, unless an option asks what it holds.
func (o *setOptions) open(c *command.Call, name, value []byte) storage.Key {
	replaced := !o.nx && !o.xx && o.test.option == "" && !o.expiry.Timeless
	if replaced {
		c.Tx.WillReplace(name, str.Type, len(value))
	}
	return c.OpenTarget(c.Tx.DB(), name, replaced)
}

// admits applies NX and XX.
func (o *setOptions) admits(key storage.Key) bool {
	if key.Exists() {
		return !o.nx
	}
	return !o.xx
}

// passes applies the test of the key's value, if there is one.
func (o *setOptions) passes(key storage.Key) (bool, error) {
	switch {
	case o.test.option == "" || !key.Exists():
		return !o.test.equal, nil
	case key.Type() != str.Type:
		return false, types.ErrWrongType
	}
	return o.test.passes(str.Of(key), o.operand)
}

func set(c *command.Call) (err error) {
	var options setOptions
	if err := options.parse(c, c.Args[3:], true); err != nil {
		return err
	}
	if options.get {
		if _, err := getString(c); err != nil {
			return err
		}
	}
	key := options.open(c, c.Args[1], c.Args[2])
	allowed := options.admits(key)
	if allowed {
		if allowed, err = options.passes(key); err != nil {
			return err
		}
	}
	if allowed && options.expiry.Timeless {
		str.Replace(key, c.Args[2])
	} else if allowed {
		str.Set(key, c.Args[2], options.deadline)
	}
	if allowed && !options.get {
		c.Out.OK()
	} else if !options.get {
		c.Out.Null()
	}
	return nil
}

func setExpiring(form command.TimeForm) func(*command.Call) error {
	return func(c *command.Call) error {
		deadline, err := c.ParseDeadline(c.Args[2], form, 1)
		if err != nil {
			return err
		}
		str.Set(c.OpenTarget(c.Tx.DB(), c.Args[1], true), c.Args[3], deadline)
		c.Out.OK()
		return nil
	}
}

func getset(c *command.Call) error {
	key, err := getString(c)
	if err == nil {
		str.Set(key, c.Args[2], 0)
	}
	return err
}

func mset(c *command.Call) error {
	if len(c.Args)%2 == 0 {
		return c.Spec.ErrArity()
	}
	setPairs(c, c.Args[1:], &setOptions{})
	c.Out.OK()
	return nil
}

func msetnx(c *command.Call) error {
	if len(c.Args)%2 == 0 {
		return c.Spec.ErrArity()
	}
	c.Out.Flag(setPairs(c, c.Args[1:], &setOptions{nx: true}))
	return nil
}

func msetex(c *command.Call) error {
	count, err := command.ParseIntBetween(c.Args[1], 1, math.MaxInt32, command.Error("ERR invalid numkeys value"))
	if err != nil {
		return err
	}
	rest := c.Args[2:]
	if 2*count > int64(len(rest)) {
		return command.Error("ERR wrong number of key-value pairs")
	}
	var options setOptions
	if err := options.parse(c, rest[2*count:], false); err != nil {
		return err
	}
	pairs := rest[:2*count]
	allowed := setPairs(c, pairs, &options)
	for i := 0; i < len(pairs) && allowed && c.Tx.Echo() != nil; i += 2 {
		options.echoPair(c, pairs[i], pairs[i+1])
	}
	c.Out.Flag(allowed)
	return nil
}

// setPairs sets all of the keys or, if the options do not admit one, none.
func setPairs(c *command.Call, pairs [][]byte, options *setOptions) bool {
	for i := 0; i < len(pairs) && (options.nx || options.xx); i += 2 {
		if !options.admits(c.Tx.Key(pairs[i])) {
			return false
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		switch key, value := options.open(c, pairs[i], pairs[i+1]), pairs[i+1]; {
		case options.expiry.Timeless:
			str.Replace(key, value)
		case options.deadline == 0:
			str.Set(key, value, 0)
		default:
			// Unlike SET, this stores even a deadline that has passed, and announces it first.
			c.Tx.SetEvent("expire")
			key.SetBytes(str.Type, value, options.deadline)
			key.Raise("set")
		}
	}
	return true
}

func delex(c *command.Call) error {
	if len(c.Args) != 2 && len(c.Args) != 4 {
		return c.Spec.ErrArity()
	}
	s, err := str.Open(c.Tx, c.Args[1])
	allowed := true
	if len(c.Args) == 4 && s.Key.Exists() {
		if err != nil {
			return command.Error("ERR Key should be of string type if conditions are specified")
		}
		test, found := findValueTest(c.Args[2])
		if !found {
			return command.Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
		}
		if allowed, err = test.passes(s, c.Args[3]); err != nil {
			return err
		}
	}
	c.Out.Flag(allowed && s.Key.Delete())
	return nil
}

var valueConditionWords = []string{"IFEQ", "IFNE", "IFDEQ", "IFDNE"}

func setReads(args [][]byte) bool { return command.Mentions(args[3:], "GET") }

func setKeyFlags(args [][]byte) command.KeyFlags {
	switch {
	case setReads(args):
		return command.KeyRW | command.KeyAccess | command.KeyUpdate
	case command.Mentions(args[3:], valueConditionWords...):
		return command.KeyRW | command.KeyUpdate
	}
	return command.KeyOW | command.KeyUpdate
}

func delexKeyFlags(args [][]byte) command.KeyFlags {
	if command.Mentions(args[2:], valueConditionWords...) {
		return command.KeyRW | command.KeyDelete
	}
	return command.KeyRM | command.KeyDelete
}
