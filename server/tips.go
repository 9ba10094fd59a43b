package server

// These tips have a cluster's client send a command to each node or primary, and fail if one does.
var (
	onEveryNode  = []string{"request_policy:all_nodes", "response_policy:all_succeeded"}
	onEveryShard = []string{"request_policy:all_shards", "response_policy:all_succeeded"}
)
