package server

import (
	"errors"
	"fmt"
)

// replicationProblem says why replication is unhealthy, or is nil. A replica that
// makes its first attempt, or is receiving a full sync, has no problem.
func (s *Server) replicationProblem() error {
	status := s.replication.node.Status()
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
