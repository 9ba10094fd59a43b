package stream

import (
	"cmp"
	"slices"

	"cairn/server/command"
	"cairn/types/stream"
)

// dropSettledOptions removes the options that did their work when XADD or XTRIM first
// ran, and returns them with what follows. Redis logs the exact threshold but leaves
// LIMIT in, and logs the entry's ID but leaves IDMP in. It accepts neither from a client.
func dropSettledOptions(c *command.Call) (a addition, rest [][]byte, err error) {
	kept := slices.Clone(c.Args[:2])
	for rest = c.Args[2:]; len(rest) > 0; {
		taken, err := a.takeOption(rest)
		if err != nil {
			return a, nil, err
		} else if taken == 0 {
			break
		}
		if option := rest[0]; !command.Is(option, "LIMIT") && !command.Is(option, "IDMP") && !command.Is(option, "IDMPAUTO") {
			kept = append(kept, rest[:taken]...)
		}
		rest = rest[taken:]
	}
	c.Args = append(kept, rest...)
	return a, rest, nil
}

func replayXtrim(c *command.Call) error {
	if _, _, err := dropSettledOptions(c); err != nil {
		return err
	}
	return xtrim(c)
}

func replayXadd(c *command.Call) error {
	a, rest, err := dropSettledOptions(c)
	switch {
	case err != nil:
		return err
	case a.producer == nil || len(rest) == 0:
		return xadd(c)
	case len(rest)%2 == 0:
		return c.Spec.ErrArity()
	case a.token == nil:
		a.token = stream.AppendContentToken(nil, rest[1:])
	}
	// Only a repeat is logged without its ID. It added nothing, even if a rewrite has lost its token since.
	if command.Is(rest[0], "*") {
		s, err := existingStream(c, c.Args[1])
		if err == nil {
			s.Duplicate(a.producer, a.token)
		}
		return err
	}
	if err := xadd(c); err != nil {
		return err
	}
	return rememberToken(c, a.producer, a.token, rest[0])
}

// replayXidmprecord refuses nothing that the primary took, since the two forget tokens at different times.
func replayXidmprecord(c *command.Call) error {
	return rememberToken(c, c.Args[2], c.Args[3], c.Args[4])
}

// rememberToken notes which producer and token an entry of the command's stream came with.
func rememberToken(c *command.Call, producer, token, entry []byte) error {
	id, idErr := parseID(entry)
	s, err := existingStream(c, c.Args[1])
	if err = cmp.Or(idErr, err); err != nil {
		return err
	}
	s.Record(producer, token, id)
	return nil
}
