package executor

import (
	"bytes"
	"cmp"
	"errors"

	"cairn/replication"
	"cairn/server/command"
	"cairn/server/script"
	"cairn/storage"
)

// check returns why a request may not run, or nil.
type check func(*Call, *command.Request) error

// source is a set of places that commands come from.
type source uint8

const (
	fromClient source = 1 << iota
	// fromQueue is a command that EXEC runs. It has passed as fromClient before.
	fromQueue
	fromScript
	fromReplay
)

// admission is the checks for each source, in order.
type admission struct{ client, queue, script, replay []check }

// newAdmission has the one list of checks. Their order is Redis's, since it decides which error a client sees.
func newAdmission(inCluster bool) (a admission) {
	for _, entry := range []struct {
		sources     source
		check       check
		onlyCluster bool
	}{
		{sources: fromReplay, check: checkReplayable},
		{sources: fromClient, check: checkLoggedIn},
		{sources: fromClient, check: checkAllowedInMulti},
		{sources: fromScript, check: checkAllowedInScript},
		{sources: fromClient | fromQueue | fromScript, check: checkPermitted},
		{sources: fromClient, check: checkRouted, onlyCluster: true},
		{sources: fromScript, check: checkScriptMayWrite},
		{sources: fromScript, check: checkRoomForScript},
		{sources: fromClient, check: checkRole},
		{sources: fromScript, check: checkRoleInScript},
		{sources: fromScript, check: checkRoutedInScript, onlyCluster: true},
		{sources: fromClient, check: checkRoom},
		{sources: fromClient, check: checkNotSubscribed},
		{sources: fromClient, check: checkNotLoading},
		{sources: fromClient, check: checkNoBusyScript},
		{sources: fromClient, check: checkNotMonitoring},
		{sources: fromClient, check: checkNotPaused},
	} {
		for from, checks := range map[source]*[]check{fromClient: &a.client, fromQueue: &a.queue, fromScript: &a.script, fromReplay: &a.replay} {
			if entry.sources&from != 0 && (inCluster || !entry.onlyCluster) {
				*checks = append(*checks, entry.check)
			}
		}
	}
	return a
}

func (c *Call) admit(checks []check, request *command.Request) error {
	for _, check := range checks {
		if err := check(c, request); err != nil {
			return err
		}
	}
	return nil
}

const (
	// errLowSpace has the code by which clients know that they may still delete.
	errLowSpace       command.Error = "OOM command not allowed when the disk is nearly full. Delete keys or free space."
	errTooFewReplicas command.Error = "NOREPLICAS Not enough good replicas to write."
	errMasterDown     command.Error = "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."
	errStandsIn       command.Error = "LOADING The data was damaged, and a new copy is awaited."
	// ErrOverBudget refuses what would take more memory than maxmemory allows.
	ErrOverBudget command.Error = "OOM command not allowed when used memory > 'maxmemory'."
	// ErrDisowned is the answer to Sentinel's probe of a primary that must be failed over.
	ErrDisowned command.Error = "NOREPLICAS This primary lacks the data of its replicas, and waits for Sentinel to promote one."
)

// errPostponed ends a client's batch. The command is dispatched again after the pause.
var errPostponed = errors.New("clients are paused")

func checkReplayable(_ *Call, r *command.Request) error {
	switch spec := r.Spec; {
	case spec.RunsScript:
		return errors.New("scripts are not replayed, but only their effects, as lua-replicate-commands has Redis send them")
	case spec.Replay == command.ReplayNever, spec.Replay == command.ReplayIfWrite && !spec.Has(command.Write):
		return errors.New("it is not a command that changes data")
	}
	return nil
}

func checkLoggedIn(c *Call, r *command.Request) error {
	if c.Executor.Access.MustAuthenticate(&c.Session.Login) && !r.Spec.Has(command.NoAuth) {
		return command.Error("NOAUTH Authentication required.")
	}
	return nil
}

func checkAllowedInMulti(c *Call, r *command.Request) error {
	if c.Session.Queue.Open && r.Spec.Has(command.NoMulti) {
		return command.Error("ERR Command not allowed inside a transaction")
	}
	return nil
}

func checkAllowedInScript(_ *Call, r *command.Request) error {
	if r.Spec.Has(command.NoScript) {
		return command.Error("ERR This Redis command is not allowed from script")
	}
	return nil
}

func checkRouted(c *Call, r *command.Request) error {
	c.route = c.Executor.Router.Begin(c.Tx, &c.Session.Routing, false)
	return c.route.Admit(r)
}

func checkRoutedInScript(c *Call, r *command.Request) error { return c.route.AdmitInScript(r) }

func checkScriptMayWrite(c *Call, r *command.Request) error {
	if c.script.readOnly && r.Spec.Access() == storage.Write {
		return command.Error("ERR Write commands are not allowed from read-only scripts.")
	}
	return nil
}

// checkRoom refuses the writes that Redis refuses when it is out of memory.
func checkRoom(c *Call, r *command.Request) error {
	switch {
	case !r.Does(command.AddsData):
	case c.Store.AdmitGrowth() != nil:
		return errLowSpace
	case c.Config().UnmetMemory != 0:
		return ErrOverBudget
	}
	return nil
}

// checkRoomForScript judges a script that has declared nothing by its first write.
// As in Redis, one that has begun to write is not stopped halfway.
func checkRoomForScript(c *Call, r *command.Request) error {
	if !r.Does(command.Writes) || c.script.hasWritten {
		return nil
	}
	if !c.script.flags.AllowsOOM() {
		if err := checkRoom(c, r); err != nil {
			return err
		}
	}
	c.script.hasWritten = true
	return nil
}

// checkRole refuses what the node's role or its replicas do not allow.
func checkRole(c *Call, r *command.Request) error {
	e := c.Executor
	switch refusal := e.writeRefusal(); {
	case refusal == nil:
	case e.Node.StandsIn() && r.Does(command.NeedsFreshData):
		if r.Spec.ProbesHealth && e.Node.Disowned() { // Sentinel takes a server that is loading for up.
			return ErrDisowned
		}
		return errStandsIn
	case r.Does(command.Writes):
		return refusal
	case r.Does(command.NeedsFreshData) && e.isStale():
		return errMasterDown
	}
	return nil
}

// checkRoleInScript does not stop a script that has begun to write for a lack of replicas, nor does Redis.
func checkRoleInScript(c *Call, r *command.Request) error {
	switch {
	case r.Does(command.Writes) && c.Tx.Access() == storage.Read:
		return cmp.Or(c.Executor.writeRefusal(), error(command.ErrReadOnly))
	case r.Does(command.NeedsFreshData) && c.Executor.isStale():
		return command.Error("ERR Can not execute the command on a stale replica")
	}
	return nil
}

// checkRoleForScript judges a whole script by its flags, before it runs.
func (c *Call) checkRoleForScript(flags script.Flags) error {
	switch e := c.Executor; {
	case e.Node.StandsIn():
		return errStandsIn
	case flags.Declared() && !flags.NoWrites() && c.Spec.MayWrite && c.Tx.Access() == storage.Read:
		return cmp.Or(e.writeRefusal(), error(command.ErrReadOnly))
	case !flags.AllowsStale() && e.isStale():
		return errMasterDown
	}
	return nil
}

func checkNotSubscribed(c *Call, r *command.Request) error {
	if c.Session.InSubscribedMode() && !r.Spec.WhileSubscribed {
		return command.Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", r.Spec.FullName)
	}
	return nil
}

func checkNotLoading(c *Call, r *command.Request) error {
	if c.Executor.Loading.Load() && !r.Spec.Has(command.Loading) {
		return command.Error("LOADING Redis is loading the dataset in memory")
	}
	return nil
}

// checkNoBusyScript refuses most commands while a script has run for too long.
func checkNoBusyScript(c *Call, r *command.Request) error {
	if r.Spec.Has(command.AllowBusy) {
		return nil
	}
	return c.Executor.Scripts.Busy()
}

// checkNotMonitoring has Redis's words. To Redis a monitor is a kind of replica.
func checkNotMonitoring(c *Call, r *command.Request) error {
	if c.Session.Monitoring.Load() && r.Spec.UsesStore() {
		return command.Error("ERR Replica can't interact with the keyspace")
	}
	return nil
}

func checkNotPaused(c *Call, r *command.Request) error {
	if !c.Executor.Pause.Hold(c.Session, r.Does(command.MayChangeData)) {
		return nil
	}
	c.Session.Postponed = cloneArgs(r.Args)
	return errPostponed
}

// cloneArgs makes arguments outlast the input that they point into.
func cloneArgs(args [][]byte) [][]byte {
	text, cloned := bytes.Join(args, nil), make([][]byte, len(args))
	for i, arg := range args {
		cloned[i], text = text[:len(arg):len(arg)], text[len(arg):]
	}
	return cloned
}

// writeRefusal is why clients may not write now, or nil.
func (e *Executor) writeRefusal() error {
	switch err := e.Node.AdmitWrite(); {
	case err == nil:
		return nil
	case errors.Is(err, replication.ErrNoReplicas):
		return errTooFewReplicas
	}
	return command.ErrReadOnly
}

// IsPrimary reports whether the server takes writes of its own.
func (e *Executor) IsPrimary() bool { return e.Node.Role() == replication.Primary }

// isStale reports whether a replica must keep its data to itself.
func (e *Executor) isStale() bool {
	return !e.Config.Load().Replication.ServeStaleData && !e.IsPrimary() && !e.Node.LinkIsUp()
}
