package migrate

// A cluster's clients have only database 0. Its store's hidden databases hold the keys
// that are on their way between nodes. The numbers are part of the storage format.
const (
	// StagedDB has the values that have arrived, and await their commit.
	StagedDB = 1 + iota
	// TicketDB has the tokens that commit them.
	TicketDB
	// DepartureDB has a mark for each key of which another node may have a copy.
	DepartureDB
)
