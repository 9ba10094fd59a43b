package status

import (
	"errors"
	"fmt"
)

// illness says why /healthz fails, or is "". Anyone may ask, so it names no file or address: the log and INFO do.
func (s *Reporter) illness() string {
	switch {
	case s.Executor.Life.Stopping.Err() != nil || s.Executor.Store.Err() != nil:
		return "unavailable"
	case s.Executor.Loading.Load():
		return "loading: Redis's data is being imported, see INFO persistence"
	case s.Executor.Store.Space().Low:
		return "the disk is nearly full: only reads and deletions are served"
	case damageStatus(s.Executor.Store.Damage()) != "ok":
		return "stored data is damaged: see INFO storage"
	case s.replicationProblem() != nil:
		return "replication is failing: see INFO replication"
	case s.Executor.Router != nil && s.Executor.Router.Node.Problem() != nil:
		return "this node cannot serve its part of the cluster: see CLUSTER INFO"
	}
	return ""
}

// replicationProblem says why replication is unhealthy, or is nil. A replica that
// makes its first attempt, or is receiving a full sync, has no problem.
func (s *Reporter) replicationProblem() error {
	status := s.Executor.Node.Status()
	switch u := status.Upstream; {
	case status.Refusing:
		return errors.New("the primary refuses writes with NOREPLICAS")
	case u.Halted != "":
		return fmt.Errorf("the replica has stopped following: %s", u.Halted)
	case u.KeepsData:
		return fmt.Errorf("the replica refuses a full sync: %s", u.Failure)
	case u.Failure != "":
		return fmt.Errorf("the link to the primary is down: %s", u.Failure)
	}
	return nil
}
