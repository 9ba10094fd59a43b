package workload

import (
	"flag"

	"cairn/tests/harness"
)

// These flags belong to every suite that imports this package.
var (
	CommandCount = flag.Int("commands", harness.FewerUnderRace(30_000, 4000), "how many random commands each differential run sends")
	Seed         = flag.Uint64("seed", 1, "seed of the random tests")
	OnlyGrammars = flag.String("grammars", "", "comma-separated grammar files to draw from, without .txt; the default is all")
)
