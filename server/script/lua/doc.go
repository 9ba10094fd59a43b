// Package luavm is a sandboxed Lua 5.1 that gives the results of the Lua within
// Redis. It knows nothing of Redis's commands.
//
// It runs on gopher-lua's compiler and virtual machine, and mends what they get
// wrong: the parser builds only trees that compile correctly (mend.go), errors are
// reworded as they are raised (reword.go), and the standard libraries are replaced.
//
// Host functions are plain lua.LGFunctions. The *lua.LState that one receives is
// valid for that call only. They should use this package's Check*, Opt*, Raise*,
// ToString, ToNumber, Contents, Metatable and Protect, and not their namesakes in
// gopher-lua, which treat numbers as Go does, have other words for errors, and
// know nothing of read-only tables. LState.PCall must never be used.
package luavm
