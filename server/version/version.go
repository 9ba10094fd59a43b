// Package version says which cairn this is, and which Redis it behaves as.
package version

// Cairn is cairn's own version. A release build sets it through the linker.
var Cairn = "0.2.0-dev"

// Redis is the version whose behaviour cairn has. Clients choose features by it.
const Redis = "8.8.0"
