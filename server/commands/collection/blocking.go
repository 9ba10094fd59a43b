package collection

import (
	"cairn/server/command"
	"cairn/storage"
	"cairn/types/ranks"
)

const popped = command.KeyRW | command.KeyAccess | command.KeyDelete

var (
	// KeysBeforeTimeout says where the keys lie in a command that BlockingPop handles.
	KeysBeforeTimeout = []command.KeySpec{{Flags: popped, Index: 1, Last: -2, Step: 1}}
	// KeysAfterTimeout says where they lie in one that BlockingMultiPop handles.
	KeysAfterTimeout = []command.KeySpec{command.KeysCountedAt(2, popped)}
)

// BlockingPop makes the handler of BLPOP, BZPOPMIN or their kin.
func BlockingPop(kind storage.Type, from ranks.End, pop KeyPop) func(*command.Call) error {
	return func(c *command.Call) error {
		last := len(c.Args) - 1
		return multiPop{keys: c.Args[1:last], from: from, count: 1}.popOrBlock(c, kind, pop, c.Args[last])
	}
}

// BlockingMultiPop makes the handler of BLMPOP or BZMPOP.
func BlockingMultiPop(kind storage.Type, ends EndWords, pop KeyPop) func(*command.Call) error {
	return func(c *command.Call) error {
		request, err := parseMultiPop(c.Args[2:], ends)
		if err != nil {
			return err
		}
		return request.popOrBlock(c, kind, pop, c.Args[1])
	}
}

func (m multiPop) popOrBlock(c *command.Call, kind storage.Type, pop KeyPop, timeoutArg []byte) error {
	timeout, err := c.ParseTimeout(timeoutArg)
	if err != nil {
		return err
	}
	if served, err := m.popFirst(c, pop); served || err != nil {
		return err
	}
	return c.Block(command.Wait{Keys: m.keys, Kind: kind, Timeout: timeout})
}
