package server

import (
	"bytes"

	"cairn/codec/rdb"
	"cairn/server/script"
)

func functionDump(c *call) error {
	registry, err := c.readFunctions()
	if err != nil {
		return err
	}
	var payload bytes.Buffer
	w := rdb.NewWriter(&payload)
	for _, library := range registry.Libraries() {
		w.Byte(rdb.OpFunction)
		w.String([]byte(library.Source))
	}
	err = w.Footer()
	c.out.Bulk(payload.Bytes())
	return err
}

func functionRestore(c *call) error {
	var replace, flush bool
	if len(c.args) > 4 {
		return c.errSubcommandSyntax()
	} else if len(c.args) == 4 {
		policy := c.args[3]
		if replace, flush = is(policy, "REPLACE"), is(policy, "FLUSH"); !replace && !flush && !is(policy, "APPEND") {
			return replyError("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
		}
	}
	body, err := rdb.Body(c.args[2])
	if err != nil {
		return err
	}
	c.out.OK()
	return c.changeFunctions(func(current *script.Registry) (script.Change, error) {
		restored, err := c.readLibraries(rdb.NewReader(bytes.NewReader(body)))
		if err != nil || flush {
			return script.Change{Removed: current.Libraries(), Added: restored}, err
		}
		for _, library := range restored {
			if !replace && current.Library(library.Name) != nil {
				return script.Change{}, errorf("ERR Library %s already exists", library.Name)
			}
		}
		return script.Change{Added: restored}, nil
	})
}

func (c *call) readLibraries(r *rdb.Reader) (libraries []*script.Library, err error) {
	names := map[string]bool{}
	taken := func(name string) bool { return names[name] }
	room := uint64(c.maxLibraryBytes())
	for {
		switch opcode, end := r.Byte(); {
		case end != nil:
			return libraries, nil
		case opcode == rdb.OpPrereleaseFunction:
			return nil, replyError("ERR Pre-GA function format not supported")
		case opcode != rdb.OpFunction:
			return nil, replyError("ERR given type is not a function")
		}
		source, err := r.AppendString(nil, room)
		if err != nil {
			return nil, replyError("ERR Failed loading library payload")
		}
		library, err := c.compileLibrary(string(source), taken)
		if err != nil {
			return nil, err
		}
		libraries, room, names[library.Name] = append(libraries, library), room-uint64(len(source)), true
	}
}
