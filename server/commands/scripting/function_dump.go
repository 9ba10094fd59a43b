package scripting

import (
	"bytes"

	"cairn/codec/rdb"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/script"
)

func (f *family) functionDump(c *executor.Call) error {
	registry, err := f.readFunctions(c)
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
	c.Out.Bulk(payload.Bytes())
	return err
}

func (f *family) functionRestore(c *executor.Call) error {
	var replace, flush bool
	if len(c.Args) > 4 {
		return c.ErrSubcommandSyntax()
	} else if len(c.Args) == 4 {
		policy := c.Args[3]
		if replace, flush = command.Is(policy, "REPLACE"), command.Is(policy, "FLUSH"); !replace && !flush && !command.Is(policy, "APPEND") {
			return command.Error("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
		}
	}
	body, err := rdb.Body(c.Args[2])
	if err != nil {
		return err
	}
	c.Out.OK()
	return f.changeFunctions(c, func(current *script.Registry) (script.Change, error) {
		restored, err := readLibraries(c, rdb.NewReader(bytes.NewReader(body)))
		if err != nil || flush {
			return script.Change{Removed: current.Libraries(), Added: restored}, err
		}
		for _, library := range restored {
			if !replace && current.Library(library.Name) != nil {
				return script.Change{}, command.Errorf("ERR Library %s already exists", library.Name)
			}
		}
		return script.Change{Added: restored}, nil
	})
}

func readLibraries(c *executor.Call, r *rdb.Reader) (libraries []*script.Library, err error) {
	names := map[string]bool{}
	taken := func(name string) bool { return names[name] }
	room := uint64(maxLibraryBytes(c))
	for {
		switch opcode, end := r.Byte(); {
		case end != nil:
			return libraries, nil
		case opcode == rdb.OpPrereleaseFunction:
			return nil, command.Error("ERR Pre-GA function format not supported")
		case opcode != rdb.OpFunction:
			return nil, command.Error("ERR given type is not a function")
		}
		source, err := r.AppendString(nil, room)
		if err != nil {
			return nil, command.Error("ERR Failed loading library payload")
		}
		library, err := compileLibrary(c, string(source), taken)
		if err != nil {
			return nil, err
		}
		libraries, room, names[library.Name] = append(libraries, library), room-uint64(len(source)), true
	}
}
