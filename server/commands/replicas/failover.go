package replicas

import (
	"net"
	"strconv"

	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/role"
)

func parseFailover(args [][]byte) (r role.FailoverRequest, err error) {
	for ; len(args) > 0; args = args[1:] {
		switch {
		case command.Is(args[0], "TIMEOUT") && len(args) > 1 && r.Timeout == 0:
			milliseconds, err := command.ParseInt(args[1])
			if err != nil {
				return r, err
			}
			if milliseconds <= 0 {
				return r, command.Error("ERR FAILOVER timeout must be greater than 0")
			}
			r.Timeout, _ = command.TimeoutFrom(0, milliseconds) // It takes every positive number.
			args = args[1:]
		case command.Is(args[0], "TO") && len(args) > 2 && r.Target == "":
			port, err := command.ParseInt(args[2])
			if err != nil {
				return r, err
			}
			r.Target, args = net.JoinHostPort(string(args[1]), strconv.FormatInt(port, 10)), args[2:]
		case command.Is(args[0], "FORCE") && !r.Force:
			r.Force = true
		default:
			return r, command.ErrSyntax
		}
	}
	return r, nil
}

func (f *family) failover(c *executor.Call) error {
	if c.InCluster() {
		return command.Error("ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead.")
	}
	c.Out.OK()
	if len(c.Args) == 2 && command.Is(c.Args[1], "ABORT") {
		ended, err := f.role.AbortFailover()
		if err == nil {
			c.AfterRequest(func() { <-ended })
		}
		return err
	}
	request, err := parseFailover(c.Args[1:])
	if err != nil {
		return err
	}
	return f.role.BeginFailover(request)
}
