package server

// illness says why /healthz fails, or is "". Anyone may ask, so it names no file or address: the log and INFO do.
func (s *Server) illness() string {
	switch {
	case s.stopping.Err() != nil || s.store.Err() != nil:
		return "unavailable"
	case s.store.Space().Low:
		return "the disk is nearly full: only reads and deletions are served"
	case damageStatus(s.store.Damage()) != "ok":
		return "stored data is damaged: see INFO storage"
	case s.replicationProblem() != nil:
		return "replication is failing: see INFO replication"
	case s.clusterProblem() != nil:
		return "this node cannot serve its part of the cluster: see CLUSTER INFO"
	}
	return ""
}
