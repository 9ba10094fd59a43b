package format

import "cmp"

// Mode says how a store sorts its keys. A directory keeps the one that it was made in.
type Mode uint8

const (
	// AnyMode takes the mode of the data, and is Standalone where there is none.
	AnyMode Mode = iota
	// Standalone sorts keys by name.
	Standalone
	// Cluster sorts them by hash slot first, and has one database.
	Cluster
)

// String returns the mode's name, as the format file has it.
func (m Mode) String() string {
	return [...]string{Standalone: "standalone", Cluster: "cluster"}[cmp.Or(m, Standalone)]
}

// HiddenDatabases is how many databases a cluster's store has after database 0, the only one that
// its clients see. Their keys are logged like any other, but raise no events and are not exported.
const HiddenDatabases = 3

// Visible is how many of a store's databases are its clients'.
func (m Mode) Visible(databases int) int {
	if m == Cluster {
		return 1
	}
	return databases
}
