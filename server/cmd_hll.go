package server

import "cairn/types"

func init() {
	register("hyperloglog", []command{
		{name: "pfadd", arity: -2, flags: write | denyOOM | fast, keys: firstKey(keyRW | keyInsert), run: pfadd,
			usage: "key [element ...]", summary: "Counts elements in a HyperLogLog."},
		{name: "pfcount", arity: -2, flags: readonly, mayWrite: true, keys: []keySpec{keysFrom(1, 1, keyRW|keyAccess)}, run: pfcount,
			usage: "key ...", summary: "Estimates how many different elements some HyperLogLogs have counted."},
		{name: "pfmerge", arity: -2, flags: write | denyOOM, event: "pfadd", run: pfmerge,
			keys:  []keySpec{keyAt(1, keyRW|keyAccess|keyInsert), keysFrom(2, 1, keyRO|keyAccess)},
			usage: "destkey [sourcekey ...]", summary: "Adds to a HyperLogLog what others have counted."},
		{name: "pfselftest", arity: 1, flags: admin, run: pfselftest,
			summary: "Tests the encodings and the accuracy of HyperLogLogs, without touching a key."},
	})
}

func (c *call) hllSparseMaxBytes() int { return int(c.server.config.Load().HLLSparseMaxBytes) }

func pfadd(c *call) error {
	h, err := types.OpenHLL(c.tx, c.args[1])
	if err != nil {
		return err
	}
	changed, err := h.Add(c.args[2:], c.hllSparseMaxBytes())
	c.out.Flag(changed)
	return err
}

func pfcount(c *call) error {
	if len(c.args) > 2 {
		return pfcountUnion(c)
	}
	h, err := types.OpenHLL(c.tx, c.args[1])
	if err != nil {
		return err
	}
	count, err := h.Count()
	c.out.Int64(count)
	return err
}

func pfcountUnion(c *call) error {
	var union types.HLLUnion
	err := c.gatherHLLs(&union)
	c.out.Int64(union.Count())
	return err
}

func pfmerge(c *call) error {
	var union types.HLLUnion
	if err := c.gatherHLLs(&union); err != nil {
		return err
	}
	c.out.OK()
	return union.Store(c.tx.Key(c.args[1]), c.hllSparseMaxBytes())
}

// gatherHLLs adds all of the command's keys to union.
func (c *call) gatherHLLs(union *types.HLLUnion) error {
	for _, name := range c.args[1:] {
		if err := union.Add(c.tx, name); err != nil {
			return err
		}
	}
	return nil
}

func pfselftest(c *call) error {
	c.out.OK()
	return types.SelfTestHLL(c.hllSparseMaxBytes())
}
