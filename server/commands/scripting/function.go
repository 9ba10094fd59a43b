package scripting

import (
	"bytes"
	"slices"

	"cairn/codec"
	"cairn/dump"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/script"
)

func (f *family) functionRows() []command.Spec {
	return command.Group("scripting", append(scriptRunnerRows("fcall", "function", executor.Bind(f.fcall), f.flagsOfFunction, "Runs a function"),
		command.Spec{Name: "function", Arity: -2, Summary: "Manages the libraries of functions.", Subcommands: []command.Spec{
			{Name: "load", Arity: -3, Flags: command.Write | command.DenyOOM | command.NoScript, Tips: command.OnEveryShard, Run: executor.Bind(f.functionLoad),
				Usage: "[REPLACE] function-code", Summary: "Stores a library, and returns its name."},
			{Name: "delete", Arity: 3, Flags: command.Write | command.NoScript, Tips: command.OnEveryShard, Run: executor.Bind(f.functionDelete),
				Usage: "library-name", Summary: "Deletes a library."},
			{Name: "flush", Arity: -2, Flags: command.Write | command.NoScript, Tips: command.OnEveryShard, Run: executor.Bind(f.functionFlush),
				Usage: "[ASYNC | SYNC]", Summary: "Deletes every library."},
			{Name: "list", Arity: -2, Flags: command.NoScript, Tips: []string{"nondeterministic_output_order"}, Run: executor.Bind(f.functionList),
				Usage: "[LIBRARYNAME library-name-pattern] [WITHCODE]", Summary: "Describes the libraries and their functions."},
			{Name: "dump", Arity: 2, Flags: command.NoScript, Run: executor.Bind(f.functionDump),
				Summary: "Returns all libraries as a payload for FUNCTION RESTORE."},
			{Name: "restore", Arity: -3, Flags: command.Write | command.DenyOOM | command.NoScript, Tips: command.OnEveryShard,
				Run:  executor.Bind(f.functionRestore),
				Echo: command.EchoToRedis, Usage: "serialized-value [FLUSH | APPEND | REPLACE]", Summary: "Stores the libraries of a payload."},
			{Name: "stats", Arity: 2, Flags: command.NoScript | command.AllowBusy, Run: executor.Bind(f.functionStats),
				Tips:    []string{"nondeterministic_output", "request_policy:all_shards", "response_policy:special"},
				Summary: "Shows the function that has been running longest, and counts the libraries."},
			killRow(script.KindFunction, "Stops the functions that have run for too long, and drops their writes."),
			command.HelpRow(),
		}},
	))
}

func (f *family) flagsOfFunction(args [][]byte) (script.Flags, bool) {
	if latest := f.latest.Load(); latest != nil {
		if function := latest.Function(args[1]); function != nil {
			return function.Flags, true
		}
	}
	return 0, false
}

func (f *family) fcall(c *executor.Call) error {
	registry, err := f.functions(c)
	if err != nil {
		return err
	}
	function := registry.Function(c.Args[1])
	if function == nil {
		return command.Error("ERR Function not found")
	}
	keyCount, err := command.ParseIntOr(c.Args[2], command.Error("ERR Bad number of keys provided"))
	if err != nil {
		return err
	}
	request, err := scriptRequest(c, keyCount)
	if err != nil {
		return err
	}
	return c.RunScript(function.Flags, &request, func(engine *script.Engine) error { return engine.Call(registry, function, &request) })
}

func (f *family) functionLoad(c *executor.Call) error {
	options, source := c.Args[2:len(c.Args)-1], c.Args[len(c.Args)-1]
	for _, option := range options {
		if !command.Is(option, "REPLACE") {
			return command.Errorf("ERR Unknown option given: %s", command.QuoteArg(option, len(option)))
		}
	}
	return f.changeFunctions(c, func(current *script.Registry) (script.Change, error) {
		library, err := compileLibrary(c, string(source), func(name string) bool { return len(options) == 0 && current.Library(name) != nil })
		if err != nil {
			return script.Change{}, err
		}
		c.Out.BulkString(library.Name)
		return script.Change{Added: []*script.Library{library}}, nil
	})
}

// compileLibrary compiles a client's library, unless its name is taken.
func compileLibrary(c *executor.Call, source string, taken func(name string) bool) (*script.Library, error) {
	name, err := script.LibraryName(source)
	if err != nil {
		return nil, err
	}
	if taken(name) {
		return nil, command.Errorf("ERR Library '%s' already exists", name)
	}
	return c.Executor.Scripts.NewLibrary(source, script.LoadTimeout)
}

func (f *family) functionDelete(c *executor.Call) error {
	return f.changeFunctions(c, func(current *script.Registry) (script.Change, error) {
		doomed := current.Library(string(c.Args[2]))
		if doomed == nil {
			return script.Change{}, command.Error("ERR Library not found")
		}
		c.Out.OK()
		return script.Change{Removed: []*script.Library{doomed}}, nil
	})
}

func (f *family) functionFlush(c *executor.Call) error {
	switch {
	case len(c.Args) > 3:
		return c.ErrSubcommandSyntax()
	case !command.IsFlushMode(c.Args[2:]):
		return command.Error("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	c.Out.OK()
	c.Tx.LockStore()
	f.storeFunctions(c, &script.Registry{}, c.Tx.GlobalNames(dump.LibraryPrefix))
	return nil
}

func (f *family) functionList(c *executor.Call) error {
	var withCode, filtered bool
	pattern := []byte("*")
	for args := c.Args[2:]; len(args) > 0; args = args[1:] {
		switch {
		case !withCode && command.Is(args[0], "WITHCODE"):
			withCode = true
		case filtered || !command.Is(args[0], "LIBRARYNAME"):
			return command.Errorf("ERR Unknown argument %s", command.QuoteArg(args[0], len(args[0])))
		case len(args) == 1:
			return command.Error("ERR library name argument was not given")
		default:
			filtered, pattern, args = true, bytes.ToLower(args[1]), args[1:]
		}
	}
	registry, err := f.readFunctions(c)
	if err != nil {
		return err
	}
	libraries := slices.DeleteFunc(registry.Libraries(), func(library *script.Library) bool {
		return !codec.MatchGlob(pattern, bytes.ToLower([]byte(library.Name)))
	})
	c.Out.Array(len(libraries))
	for _, library := range libraries {
		describeLibrary(c, library, withCode)
	}
	return nil
}

func describeLibrary(c *executor.Call, library *script.Library, withCode bool) {
	if withCode {
		c.Out.Map(4)
	} else {
		c.Out.Map(3)
	}
	c.Out.BulkStrings("library_name", library.Name, "engine", "LUA", "functions")
	c.Out.Array(len(library.Functions))
	for _, function := range library.Functions {
		c.Out.Map(3)
		c.Out.BulkStrings("name", function.Name, "description")
		if function.Description != nil {
			c.Out.BulkString(*function.Description)
		} else {
			c.Out.Null()
		}
		c.Out.BulkString("flags")
		c.Out.Statuses(c.Out.Set, function.Flags.Names())
	}
	if withCode {
		c.Out.BulkStrings("library_code", library.Source)
	}
}

func (f *family) functionStats(c *executor.Call) (err error) {
	engine := &c.Executor.Scripts
	if err := engine.BusyWith(script.KindScript); err != nil {
		return err
	}
	c.Out.Map(2)
	c.Out.BulkString("running_script")
	var registry *script.Registry
	if running := engine.LongestCall(); running != nil {
		describeRunning(c, running)
		registry = f.latest.Load().Registry // The function may hold the whole store.
	} else {
		c.Out.Null()
		if registry, err = f.readFunctions(c); err != nil {
			return err
		}
	}
	libraries, functions := registry.Counts()
	c.Out.BulkString("engines")
	c.Out.Map(1)
	c.Out.BulkString("LUA")
	c.Out.Map(2)
	c.Out.BulkString("libraries_count")
	c.Out.Int(libraries)
	c.Out.BulkString("functions_count")
	c.Out.Int(functions)
	return nil
}

func describeRunning(c *executor.Call, running *script.Running) {
	c.Out.Map(3)
	c.Out.BulkStrings("name", running.Name, "command")
	c.Out.Array(len(running.Command))
	for _, arg := range running.Command {
		c.Out.Bulk(arg)
	}
	c.Out.BulkString("duration_ms")
	c.Out.Int64(running.Elapsed.Milliseconds())
}
