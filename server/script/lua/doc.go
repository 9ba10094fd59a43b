// Package luavm is a sandboxed Lua 5.1 that gives the results of the Lua within
// Redis. It knows nothing of Redis's commands.
//
// It runs on gopher-lua's compiler and virtual machine, and mends what they get
// wrong: the parser builds only trees that compile correctly (mend.go), errors are
// reworded as they are raised (reword.go), and the standard libraries are replaced.
//
// Host functions are plain lua.LGFunctions. The *lua.LState that one receives is
// valid for that call only. They should use this package's Check*, Opt*, Raise*,
// ToString, ToNumber, Contents, Metatable, Length, Item, Next and Protect, and not
// their namesakes in gopher-lua, which treat numbers as Go does, have other words for
// errors, and know nothing of read-only tables. LState.PCall must never be used.
//
// # Differences from Redis
//
//   - pairs visits the fields that are not in a list in the order of their making.
//   - The length of a table with holes may be another of those that Lua allows.
//   - The operators +, -, * and / give 0 where C gives -0. Trigonometry, logarithms
//     and fractional powers are Go's, and may differ in the last bit.
//   - xpcall's handler runs after the stack has unwound. A coroutine may yield
//     within a metamethod, and is dead once the State's call returns.
//   - math.randomseed holds for one call. string.dump is an error. collectgarbage
//     only reports, and on the whole process.
//   - The limits in limits.go, compile.go, parser.go and pattern.go give errors where
//     Redis would go on or crash. A function has 200 registers, not 250.
package luavm
