package command

// These tips have a cluster's client send a command to each node or primary, and fail if one does.
var (
	OnEveryNode  = []string{"request_policy:all_nodes", "response_policy:all_succeeded"}
	OnEveryShard = []string{"request_policy:all_shards", "response_policy:all_succeeded"}
)
