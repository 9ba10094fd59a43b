package server

import (
	"bytes"
	"slices"

	"cairn/codec"
	"cairn/dump"
	"cairn/server/script"
)

func init() {
	register("scripting", append(scriptRunnerRows("fcall", "function", fcall, "Runs a function"),
		command{name: "function", arity: -2, summary: "Manages the libraries of functions.", subcommands: []command{
			{name: "load", arity: -3, flags: write | denyOOM | noScript, tips: onEveryShard, run: functionLoad,
				usage: "[REPLACE] function-code", summary: "Stores a library, and returns its name."},
			{name: "delete", arity: 3, flags: write | noScript, tips: onEveryShard, run: functionDelete,
				usage: "library-name", summary: "Deletes a library."},
			{name: "flush", arity: -2, flags: write | noScript, tips: onEveryShard, run: functionFlush,
				usage: "[ASYNC | SYNC]", summary: "Deletes every library."},
			{name: "list", arity: -2, flags: noScript, tips: []string{"nondeterministic_output_order"}, run: functionList,
				usage: "[LIBRARYNAME library-name-pattern] [WITHCODE]", summary: "Describes the libraries and their functions."},
			{name: "dump", arity: 2, flags: noScript, run: functionDump,
				summary: "Returns all libraries as a payload for FUNCTION RESTORE."},
			{name: "restore", arity: -3, flags: write | denyOOM | noScript, tips: onEveryShard, run: functionRestore,
				usage: "serialized-value [FLUSH | APPEND | REPLACE]", summary: "Stores the libraries of a payload."},
			{name: "stats", arity: 2, flags: noScript | allowBusy, run: functionStats,
				tips:    []string{"nondeterministic_output", "request_policy:all_shards", "response_policy:special"},
				summary: "Shows the function that has been running longest, and counts the libraries."},
			killRow(script.KindFunction, "Stops the functions that have run for too long, and drops their writes."),
			helpRow(),
		}},
	))
}

func fcall(c *call) error {
	registry, err := c.functions()
	if err != nil {
		return err
	}
	function := registry.Function(c.args[1])
	if function == nil {
		return replyError("ERR Function not found")
	}
	keyCount, err := parseIntOr(c.args[2], replyError("ERR Bad number of keys provided"))
	if err != nil {
		return err
	}
	request, err := c.scriptRequest(keyCount)
	if err != nil {
		return err
	}
	return c.runScript(function.Flags, func(engine *script.Engine) error { return engine.Call(registry, function, &request) })
}

func functionLoad(c *call) error {
	options, source := c.args[2:len(c.args)-1], c.args[len(c.args)-1]
	for _, option := range options {
		if !is(option, "REPLACE") {
			return errorf("ERR Unknown option given: %s", quoteArg(option, len(option)))
		}
	}
	return c.changeFunctions(func(current *script.Registry) (script.Change, error) {
		library, err := c.compileLibrary(string(source), func(name string) bool { return len(options) == 0 && current.Library(name) != nil })
		if err != nil {
			return script.Change{}, err
		}
		c.out.BulkString(library.Name)
		return script.Change{Added: []*script.Library{library}}, nil
	})
}

// compileLibrary compiles a client's library, unless its name is taken.
func (c *call) compileLibrary(source string, taken func(name string) bool) (*script.Library, error) {
	name, err := script.LibraryName(source)
	if err != nil {
		return nil, err
	}
	if taken(name) {
		return nil, errorf("ERR Library '%s' already exists", name)
	}
	return c.server.scriptEngine().NewLibrary(source, script.LoadTimeout)
}

func functionDelete(c *call) error {
	return c.changeFunctions(func(current *script.Registry) (script.Change, error) {
		doomed := current.Library(string(c.args[2]))
		if doomed == nil {
			return script.Change{}, replyError("ERR Library not found")
		}
		c.out.OK()
		return script.Change{Removed: []*script.Library{doomed}}, nil
	})
}

func functionFlush(c *call) error {
	switch {
	case len(c.args) > 3:
		return c.errSubcommandSyntax()
	case !isFlushMode(c.args[2:]):
		return replyError("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	c.out.OK()
	c.tx.LockStore()
	c.storeFunctions(&script.Registry{}, c.tx.GlobalNames(dump.LibraryPrefix))
	return nil
}

func functionList(c *call) error {
	var withCode, filtered bool
	pattern := []byte("*")
	for args := c.args[2:]; len(args) > 0; args = args[1:] {
		switch {
		case !withCode && is(args[0], "WITHCODE"):
			withCode = true
		case filtered || !is(args[0], "LIBRARYNAME"):
			return errorf("ERR Unknown argument %s", quoteArg(args[0], len(args[0])))
		case len(args) == 1:
			return replyError("ERR library name argument was not given")
		default:
			filtered, pattern, args = true, bytes.ToLower(args[1]), args[1:]
		}
	}
	registry, err := c.readFunctions()
	if err != nil {
		return err
	}
	libraries := slices.DeleteFunc(registry.Libraries(), func(library *script.Library) bool {
		return !codec.MatchGlob(pattern, bytes.ToLower([]byte(library.Name)))
	})
	c.out.Array(len(libraries))
	for _, library := range libraries {
		c.describeLibrary(library, withCode)
	}
	return nil
}

func (c *call) describeLibrary(library *script.Library, withCode bool) {
	if withCode {
		c.out.Map(4)
	} else {
		c.out.Map(3)
	}
	c.bulkStrings("library_name", library.Name, "engine", "LUA", "functions")
	c.out.Array(len(library.Functions))
	for _, function := range library.Functions {
		c.out.Map(3)
		c.bulkStrings("name", function.Name, "description")
		if function.Description != nil {
			c.out.BulkString(*function.Description)
		} else {
			c.out.Null()
		}
		c.out.BulkString("flags")
		c.statuses(c.out.Set, function.Flags.Names())
	}
	if withCode {
		c.bulkStrings("library_code", library.Source)
	}
}

func functionStats(c *call) (err error) {
	engine := &c.server.scripting.engine
	if err := engine.BusyWith(script.KindScript); err != nil {
		return err
	}
	c.out.Map(2)
	c.out.BulkString("running_script")
	var registry *script.Registry
	if running := engine.LongestCall(); running != nil {
		c.describeRunning(running)
		registry = c.server.scripting.functions.latest.Load().Registry // The function may hold the whole store.
	} else {
		c.out.Null()
		if registry, err = c.readFunctions(); err != nil {
			return err
		}
	}
	libraries, functions := registry.Counts()
	c.out.BulkString("engines")
	c.out.Map(1)
	c.out.BulkString("LUA")
	c.out.Map(2)
	c.out.BulkString("libraries_count")
	c.out.Int(libraries)
	c.out.BulkString("functions_count")
	c.out.Int(functions)
	return nil
}

func (c *call) describeRunning(running *script.Running) {
	c.out.Map(3)
	c.bulkStrings("name", running.Name, "command")
	c.out.Array(len(running.Command))
	for _, arg := range running.Command {
		c.out.Bulk(arg)
	}
	c.out.BulkString("duration_ms")
	c.out.Int64(running.Elapsed.Milliseconds())
}
