// Package hll has the commands of HyperLogLog.
package hll

import (
	"cairn/server/command"
	"cairn/types/hll"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec {
	return command.Group("hyperloglog", []command.Spec{
		{Name: "pfadd", Arity: -2, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyInsert), Run: pfadd,
			Usage: "key [element ...]", Summary: "Counts elements in a HyperLogLog."},
		{Name: "pfcount", Arity: -2, Flags: command.ReadOnly, MayWrite: true,
			Keys: []command.KeySpec{command.KeysFrom(1, 1, command.KeyRW|command.KeyAccess)}, Replay: command.ReplayAlways, Run: pfcount,
			Usage: "key ...", Summary: "Estimates how many different elements some HyperLogLogs have counted."},
		{Name: "pfmerge", Arity: -2, Flags: command.Write | command.DenyOOM, Event: "pfadd", Lookups: func(args [][]byte) [][]byte { return args[1:] },
			Run:   pfmerge,
			Keys:  []command.KeySpec{command.KeyAt(1, command.KeyRW|command.KeyAccess|command.KeyInsert), command.KeysFrom(2, 1, command.KeyRO|command.KeyAccess)},
			Usage: "destkey [sourcekey ...]", Summary: "Adds to a HyperLogLog what others have counted."},
		{Name: "pfselftest", Arity: 1, Flags: command.Admin, Run: pfselftest,
			Summary: "Tests the encodings and the accuracy of HyperLogLogs, without touching a key."},
	})
}

func sparseMaxBytes(c *command.Call) int { return int(c.Config().HLLSparseMaxBytes) }

func pfadd(c *command.Call) error {
	h, err := hll.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	changed, err := h.Add(c.Args[2:], sparseMaxBytes(c))
	c.Out.Flag(changed)
	return err
}

func pfcount(c *command.Call) error {
	if len(c.Args) > 2 {
		return pfcountUnion(c)
	}
	h, err := hll.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	count, err := h.Count()
	c.Out.Int64(count)
	return err
}

func pfcountUnion(c *command.Call) error {
	var union hll.Union
	err := gatherKeys(c, &union)
	c.Out.Int64(union.Count())
	return err
}

func pfmerge(c *command.Call) error {
	var union hll.Union
	if err := gatherKeys(c, &union); err != nil {
		return err
	}
	c.Out.OK()
	return union.Store(c.Tx.Key(c.Args[1]), sparseMaxBytes(c))
}

// gatherKeys adds all of the command's keys to union.
func gatherKeys(c *command.Call, union *hll.Union) error {
	for _, name := range c.Args[1:] {
		if err := union.Add(c.Tx, name); err != nil {
			return err
		}
	}
	return nil
}

func pfselftest(c *command.Call) error {
	c.Out.OK()
	return hll.SelfTest(sparseMaxBytes(c))
}
