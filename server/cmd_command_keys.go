package server

import (
	"cmp"
	"slices"
)

// keyFlagNames follow the order of the constants.
var keyFlagNames = []string{"RO", "RW", "OW", "RM", "access", "update", "insert", "delete", "not_key", "incomplete", "variable_flags"}

// keyRange is where a command's keys stand, as told to clients older than key specifications.
type keyRange struct {
	first, last, step int
	movable           bool // There are keys that the range leaves out.
}

// keyRange joins the specifications that have fixed places and follow each other.
func (c *command) keyRange() (r keyRange) {
	for _, actual := range c.keys {
		spec := cmp.Or(actual.listedAs, &actual)
		fixed := spec.find == nil && spec.keyword == "" && !spec.counted
		adjoins := (spec.step == 1 || len(c.keys) == 1) && (r.first == 0 || spec.index == r.last+1)
		r.movable = r.movable || !fixed || !adjoins || spec.flags&keyIncomplete != 0
		if !fixed || !adjoins {
			continue
		}
		if r.first == 0 {
			r.first, r.step = spec.index, spec.step
		}
		if r.last = spec.last; spec.last >= 0 {
			r.last += spec.index
		}
	}
	return r
}

func (c *call) describeKeySpec(spec *keySpec) {
	spec = cmp.Or(spec.listedAs, spec)
	c.out.Map(3)
	c.out.BulkString("flags")
	c.statuses(c.out.Set, bitNames(spec.flags, keyFlagNames))
	switch {
	case spec.find != nil:
		c.beginSearchStep("begin_search", "unknown", 0)
		c.beginSearchStep("find_keys", "unknown", 0)
		return
	case spec.keyword != "":
		c.beginSearchStep("begin_search", "keyword", 2)
		c.textField("keyword", spec.keyword)
		c.intField("startfrom", int64(spec.index))
	default:
		c.beginSearchStep("begin_search", "index", 1)
		c.intField("index", int64(spec.index))
	}
	if spec.counted {
		c.beginSearchStep("find_keys", "keynum", 3)
		c.intField("keynumidx", 0)
		c.intField("firstkey", 1)
		c.intField("keystep", int64(spec.step))
		return
	}
	c.beginSearchStep("find_keys", "range", 3)
	c.intField("lastkey", int64(spec.last))
	c.intField("keystep", int64(spec.step))
	c.intField("limit", int64(spec.share))
}

// beginSearchStep writes all but the step's own fields.
func (c *call) beginSearchStep(name, kind string, fields int) {
	c.out.BulkString(name)
	c.out.Map(2)
	c.textField("type", kind)
	c.out.BulkString("spec")
	c.out.Map(fields)
}

// variableKeyFlags tells, by command, what a key with keyVariableFlags is used for in one call.
var variableKeyFlags = map[string]func(args [][]byte) keyFlags{
	"set": func(args [][]byte) keyFlags {
		switch options := args[3:]; {
		case mentions(options, "GET"):
			return keyRW | keyAccess | keyUpdate
		case mentions(options, valueConditionWords...):
			return keyRW | keyUpdate
		}
		return keyOW | keyUpdate
	},
	"delex": func(args [][]byte) keyFlags {
		if mentions(args[2:], valueConditionWords...) {
			return keyRW | keyDelete
		}
		return keyRM | keyDelete
	},
}

var valueConditionWords = []string{"IFEQ", "IFNE", "IFDEQ", "IFDNE"}

// keyUse is a key that a call names, and what it does to it.
type keyUse struct {
	name  []byte
	flags keyFlags
}

// keyUses takes arguments of the right arity. It returns nothing if a list of keys is malformed.
func (c *command) keyUses(args [][]byte) (uses []keyUse) {
	for _, spec := range c.keys {
		if spec.flags&keyNotKey != 0 {
			continue
		}
		first, last, step, ok := spec.locate(args)
		if !ok || spec.counted && last < first {
			return nil
		}
		flags := spec.flags
		if actual := variableKeyFlags[c.fullName]; actual != nil && flags&keyVariableFlags != 0 {
			flags = actual(args)
		}
		for at := first; at <= last; at += step {
			uses = append(uses, keyUse{args[at], flags})
		}
	}
	return uses
}

func commandGetKeys(c *call) error {
	return c.listKeyUses(func(use keyUse) { c.out.Bulk(use.name) })
}

func commandGetKeysAndFlags(c *call) error {
	return c.listKeyUses(func(use keyUse) {
		c.out.Array(2)
		c.out.Bulk(use.name)
		c.statuses(c.out.Set, bitNames(use.flags, keyFlagNames))
	})
}

func (c *call) listKeyUses(write func(keyUse)) error {
	args := c.args[2:]
	row, err := findCommand(args)
	switch {
	case row == nil:
		return replyError("ERR Invalid command specified")
	case !slices.ContainsFunc(row.keys, func(spec keySpec) bool { return spec.flags&keyNotKey == 0 }):
		return replyError("ERR The command has no key arguments")
	case err != nil:
		return replyError("ERR Invalid number of arguments specified for command")
	}
	uses := row.keyUses(args)
	if len(uses) == 0 && row.flags&noMandatoryKeys == 0 {
		return replyError("ERR Invalid arguments specified for command")
	}
	c.out.Array(len(uses))
	for _, use := range uses {
		write(use)
	}
	return nil
}
