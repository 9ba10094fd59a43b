package server

import (
	"bytes"
	"math"

	"cairn/storage"
	"cairn/types"
)

func init() {
	const (
		stores       = write | denyOOM
		valueTests   = "IFEQ value | IFNE value | IFDEQ digest | IFDNE digest"
		keepOrExpire = " [" + expiryUsage + " | KEEPTTL]"
	)
	overwritten := firstKey(keyOW | keyUpdate)
	sharded := []string{"request_policy:multi_shard", "response_policy:all_succeeded"}
	register("string", []command{
		{name: "set", arity: -3, flags: stores, keys: firstKey(keyRW | keyAccess | keyUpdate | keyVariableFlags), run: set,
			usage: "key value [NX | XX | " + valueTests + "] [GET]" + keepOrExpire, summary: "Makes a key a string, whatever it held."},
		{name: "setnx", arity: 3, flags: stores | fast, keys: firstKey(keyOW | keyInsert), event: "set", run: msetnx,
			usage: "key value", summary: "Makes a key a string, unless it exists."},
		{name: "setex", arity: 4, flags: stores, keys: overwritten, event: "set", run: setExpiring(inSeconds),
			usage: "key seconds value", summary: "Makes a key a string that expires after some seconds."},
		{name: "psetex", arity: 4, flags: stores, keys: overwritten, event: "set", run: setExpiring(inMilliseconds),
			usage: "key milliseconds value", summary: "Makes a key a string that expires after some milliseconds."},
		{name: "getset", arity: 3, flags: stores | fast, keys: firstKey(keyRW | keyAccess | keyUpdate), event: "set", run: getset,
			usage: "key value", summary: "Replaces a key's string and returns the old one."},
		{name: "mset", arity: -3, flags: stores, keys: []keySpec{keysFrom(1, 2, keyOW|keyUpdate)}, tips: sharded, event: "set", run: mset,
			usage: "key value [key value ...]", summary: "Makes several keys strings."},
		{name: "msetnx", arity: -3, flags: stores, keys: []keySpec{keysFrom(1, 2, keyOW|keyInsert)}, event: "set", run: msetnx,
			usage: "key value [key value ...]", summary: "Makes several keys strings, unless one of them exists."},
		{name: "msetex", arity: -4, flags: stores, keys: []keySpec{{flags: keyOW | keyUpdate, index: 1, counted: true, step: 2}},
			tips: sharded, event: "set", run: msetex,
			usage: "numkeys key value [key value ...] [NX | XX]" + keepOrExpire, summary: "Makes several keys strings with one deadline."},
		{name: "delex", arity: -2, flags: write | fast, keys: firstKey(keyRW | keyDelete | keyVariableFlags), run: delex,
			usage: "key [" + valueTests + "]", summary: "Deletes a key, if its string passes a test."},
	})
}

// valueTest compares a string, or its digest, with an operand.
type valueTest struct {
	option        string
	digest, equal bool
}

func findValueTest(option []byte) (test valueTest, found bool) {
	for _, test := range [...]valueTest{{"IFEQ", false, true}, {"IFNE", false, false}, {"IFDEQ", true, true}, {"IFDNE", true, false}} {
		if is(option, test.option) {
			return test, true
		}
	}
	return test, false
}

func (t valueTest) passes(s types.String, operand []byte) (bool, error) {
	switch {
	case !t.digest:
		return s.Equal(operand) == t.equal, nil
	case len(operand) != types.DigestBytes:
		return false, errorf("ERR must be exactly %d hexadecimal characters", types.DigestBytes)
	}
	return bytes.EqualFold(s.Digest(), operand) == t.equal, nil
}

// setOptions are those of SET, of which MSETEX has some.
type setOptions struct {
	nx, xx, get bool
	test        valueTest
	operand     []byte
	expiry      expiryOption
	deadline    int64
}

func (o *setOptions) parse(c *call, args [][]byte, forOneKey bool) (err error) {
	for len(args) > 0 {
		used := 1
		switch test, isTest := findValueTest(args[0]); {
		case is(args[0], "NX") && !o.xx:
			o.nx = true
		case is(args[0], "XX") && !o.nx:
			o.xx = true
		case is(args[0], "GET") && forOneKey:
			o.get = true
		// Redis refuses a test after NX or XX, but not before them.
		case isTest && forOneKey && len(args) > 1 && !o.nx && !o.xx && (o.test.option == "" || o.test == test):
			o.test, o.operand, used = test, args[1], 2
		default:
			if used = o.expiry.take(args, "KEEPTTL"); used == 0 {
				return errSyntax
			}
		}
		args = args[used:]
	}
	o.deadline, err = o.expiry.deadline(c)
	return err
}

// open opens a key to be set. One that damage has cost will do, unless an option asks what it holds.
func (o *setOptions) open(c *call, name []byte) storage.Key {
	return c.openTarget(c.tx.DB(), name, !o.nx && !o.xx && o.test.option == "" && !o.expiry.timeless)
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
	case key.Type() != types.TypeString:
		return false, types.ErrWrongType
	}
	return o.test.passes(types.String{Bytes: key.Bytes(), Key: key}, o.operand)
}

func set(c *call) (err error) {
	var options setOptions
	if err := options.parse(c, c.args[3:], true); err != nil {
		return err
	}
	if options.get {
		if _, err := c.getString(); err != nil {
			return err
		}
	}
	key := options.open(c, c.args[1])
	allowed := options.admits(key)
	if allowed {
		if allowed, err = options.passes(key); err != nil {
			return err
		}
	}
	if allowed && options.expiry.timeless {
		types.ReplaceString(key, c.args[2])
	} else if allowed {
		types.SetString(key, c.args[2], options.deadline)
	}
	if allowed && !options.get {
		c.out.OK()
	} else if !options.get {
		c.out.Null()
	}
	return nil
}

func setExpiring(form timeForm) func(*call) error {
	return func(c *call) error {
		deadline, err := c.parseDeadline(c.args[2], form, 1)
		if err != nil {
			return err
		}
		types.SetString(c.openTarget(c.tx.DB(), c.args[1], true), c.args[3], deadline)
		c.out.OK()
		return nil
	}
}

func getset(c *call) error {
	key, err := c.getString()
	if err == nil {
		types.SetString(key, c.args[2], 0)
	}
	return err
}

func mset(c *call) error {
	if len(c.args)%2 == 0 {
		return c.command.errArity()
	}
	c.setPairs(c.args[1:], &setOptions{})
	c.out.OK()
	return nil
}

func msetnx(c *call) error {
	if len(c.args)%2 == 0 {
		return c.command.errArity()
	}
	c.out.Flag(c.setPairs(c.args[1:], &setOptions{nx: true}))
	return nil
}

func msetex(c *call) error {
	count, err := parseIntBetween(c.args[1], 1, math.MaxInt32, replyError("ERR invalid numkeys value"))
	if err != nil {
		return err
	}
	rest := c.args[2:]
	if 2*count > int64(len(rest)) {
		return replyError("ERR wrong number of key-value pairs")
	}
	var options setOptions
	if err := options.parse(c, rest[2*count:], false); err != nil {
		return err
	}
	c.out.Flag(c.setPairs(rest[:2*count], &options))
	return nil
}

// setPairs sets all of the keys or, if the options do not admit one, none.
func (c *call) setPairs(pairs [][]byte, options *setOptions) bool {
	for i := 0; i < len(pairs) && (options.nx || options.xx); i += 2 {
		if !options.admits(c.tx.Key(pairs[i])) {
			return false
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		switch key, value := options.open(c, pairs[i]), pairs[i+1]; {
		case options.expiry.timeless:
			types.ReplaceString(key, value)
		case options.deadline == 0:
			types.SetString(key, value, 0)
		default:
			// Unlike SET, this stores even a deadline that has passed, and announces it first.
			c.tx.SetEvent("expire")
			key.SetBytes(types.TypeString, value, options.deadline)
			key.Raise("set")
		}
	}
	return true
}

func delex(c *call) error {
	if len(c.args) != 2 && len(c.args) != 4 {
		return c.command.errArity()
	}
	s, err := types.OpenString(c.tx, c.args[1])
	allowed := true
	if len(c.args) == 4 && s.Key.Exists() {
		if err != nil {
			return replyError("ERR Key should be of string type if conditions are specified")
		}
		test, found := findValueTest(c.args[2])
		if !found {
			return replyError("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
		}
		if allowed, err = test.passes(s, c.args[3]); err != nil {
			return err
		}
	}
	c.out.Flag(allowed && s.Key.Delete())
	return nil
}
