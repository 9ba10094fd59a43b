package describe

import (
	"cmp"
	"slices"

	"cairn/server/command"
)

// keyRange is where a command's keys stand, as told to clients older than key specifications.
type keyRange struct {
	first, last, step int
	movable           bool // There are keys that the range leaves out.
}

// keyRangeOf joins the specifications that have fixed places and follow each other.
func keyRangeOf(row *command.Spec) (r keyRange) {
	for _, actual := range row.Keys {
		spec := cmp.Or(actual.ListedAs, &actual)
		fixed := spec.Find == nil && spec.Keyword == "" && !spec.Counted
		adjoins := (spec.Step == 1 || len(row.Keys) == 1) && (r.first == 0 || spec.Index == r.last+1)
		r.movable = r.movable || !fixed || !adjoins || spec.Flags&command.KeyIncomplete != 0
		if !fixed || !adjoins {
			continue
		}
		if r.first == 0 {
			r.first, r.step = spec.Index, spec.Step
		}
		if r.last = spec.Last; spec.Last >= 0 {
			r.last += spec.Index
		}
	}
	return r
}

func describeKeySpec(c *command.Call, spec *command.KeySpec) {
	spec = cmp.Or(spec.ListedAs, spec)
	c.Out.Map(3)
	c.Out.BulkString("flags")
	c.Out.Statuses(c.Out.Set, spec.Flags.Names())
	switch {
	case spec.Find != nil:
		beginSearchStep(c, "begin_search", "unknown", 0)
		beginSearchStep(c, "find_keys", "unknown", 0)
		return
	case spec.Keyword != "":
		beginSearchStep(c, "begin_search", "keyword", 2)
		c.Out.TextField("keyword", spec.Keyword)
		c.Out.IntField("startfrom", int64(spec.Index))
	default:
		beginSearchStep(c, "begin_search", "index", 1)
		c.Out.IntField("index", int64(spec.Index))
	}
	if spec.Counted {
		beginSearchStep(c, "find_keys", "keynum", 3)
		c.Out.IntField("keynumidx", 0)
		c.Out.IntField("firstkey", 1)
		c.Out.IntField("keystep", int64(spec.Step))
		return
	}
	beginSearchStep(c, "find_keys", "range", 3)
	c.Out.IntField("lastkey", int64(spec.Last))
	c.Out.IntField("keystep", int64(spec.Step))
	c.Out.IntField("limit", int64(spec.Share))
}

// beginSearchStep writes all but the step's own fields.
func beginSearchStep(c *command.Call, name, kind string, fields int) {
	c.Out.BulkString(name)
	c.Out.Map(2)
	c.Out.TextField("type", kind)
	c.Out.BulkString("spec")
	c.Out.Map(fields)
}

func commandGetKeys(c *command.Call) error {
	return listKeyUses(c, func(use command.KeyUse) { c.Out.Bulk(use.Name) })
}

func commandGetKeysAndFlags(c *command.Call) error {
	return listKeyUses(c, func(use command.KeyUse) {
		c.Out.Array(2)
		c.Out.Bulk(use.Name)
		c.Out.Statuses(c.Out.Set, use.Flags.Names())
	})
}

func listKeyUses(c *command.Call, write func(command.KeyUse)) error {
	args := c.Args[2:]
	row, err := c.Table.Find(args)
	switch {
	case row == nil:
		return command.Error("ERR Invalid command specified")
	case !slices.ContainsFunc(row.Keys, func(spec command.KeySpec) bool { return spec.Flags&command.KeyNotKey == 0 }):
		return command.Error("ERR The command has no key arguments")
	case err != nil:
		return command.Error("ERR Invalid number of arguments specified for command")
	}
	uses := row.KeyUses(args)
	if len(uses) == 0 && row.Flags&command.NoMandatoryKeys == 0 {
		return command.Error("ERR Invalid arguments specified for command")
	}
	c.Out.Array(len(uses))
	for _, use := range uses {
		write(use)
	}
	return nil
}
