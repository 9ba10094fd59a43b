package stream

import (
	"cmp"

	"cairn/server/command"
	"cairn/types/stream"
)

func addRows() []command.Spec {
	tips := []string{"nondeterministic_output"}
	return command.Group("stream", []command.Spec{
		{Name: "xadd", Arity: -5, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyUpdate),
			Tips: tips, RunReplayed: replayXadd, Run: xadd,
			Echo: command.EchoedWithin, Usage: "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [IDMPAUTO producer | IDMP producer token] " +
				"[<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] <* | id> field value ...",
			Summary: "Appends an entry to a stream, and returns its ID."},
		{Name: "xtrim", Arity: -4, Flags: command.Write, Keys: command.FirstKey(command.KeyRW | command.KeyDelete), Tips: tips, RunReplayed: replayXtrim,
			Run:  xtrim,
			Echo: command.EchoedWithin, Usage: "key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]",
			Summary: "Deletes a stream's oldest entries."},
	})
}

// trimOptions are those that XADD and XTRIM share.
type trimOptions struct {
	trim            stream.Trim
	references      referencesOption
	wanted, limited bool
}

// take reads an option from the start of args, and returns how many arguments that took.
func (o *trimOptions) take(args [][]byte) (taken int, err error) {
	switch {
	case o.references.take(args[0]):
		return 1, nil
	case len(args) < 2:
		return 0, nil
	case command.Is(args[0], "LIMIT"):
		o.limited = true
		o.trim.Limit, err = command.ParseInt(args[1])
		if o.trim.Limit < 0 {
			err = command.Error("ERR The LIMIT argument must be >= 0.")
		}
		return 2, err
	case !command.Is(args[0], "MAXLEN") && !command.Is(args[0], "MINID"):
		return 0, nil
	case o.wanted:
		return 0, command.Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	o.wanted, o.trim.ByID, taken = true, command.Is(args[0], "MINID"), 2
	if len(args) > 2 && (command.Is(args[1], "~") || command.Is(args[1], "=")) {
		o.trim.Approximate, taken = command.Is(args[1], "~"), 3
	}
	if o.trim.ByID {
		o.trim.MinID, err = parseID(args[taken-1])
		return taken, err
	}
	o.trim.MaxLen, err = command.ParseInt(args[taken-1])
	if o.trim.MaxLen < 0 {
		err = command.Error("ERR The MAXLEN argument must be >= 0.")
	}
	return taken, err
}

func (o *trimOptions) validate(required bool) error {
	switch {
	case o.trim.Limit != 0 && !o.wanted:
		return command.Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case required && !o.wanted:
		return command.Error("ERR syntax error, XTRIM must be called with a trimming strategy")
	case o.limited && !o.trim.Approximate:
		return command.Error("ERR syntax error, LIMIT cannot be used without the special ~ option")
	}
	return nil
}

func trimStream(c *command.Call, s stream.Stream, o *trimOptions) (deleted int) {
	const defaultLimitBlocks, maxBlockEntries = 100, 10_000
	trim := o.trim
	trim.References, trim.BlockEntries = o.references.references, c.Config().StreamNodeMaxEntries
	if trim.Approximate && !o.limited {
		trim.Limit = defaultLimitBlocks * min(cmp.Or(trim.BlockEntries, 100), maxBlockEntries)
	}
	c.Tx.SetEvent("xtrim")
	return s.Trim(trim)
}

func xtrim(c *command.Call) error {
	var options trimOptions
	for rest := c.Args[2:]; len(rest) > 0; {
		taken, err := options.take(rest)
		if err != nil {
			return err
		}
		if taken == 0 {
			return command.ErrSyntax
		}
		rest = rest[taken:]
	}
	if err := options.validate(true); err != nil {
		return err
	}
	s, err := stream.Open(c.Tx, c.Args[1])
	if err == nil {
		c.Out.Int(trimStream(c, s, &options))
	}
	return err
}

// addition is the arguments of XADD.
type addition struct {
	trimOptions
	onlyExisting bool
	// With a producer but no token, the fields stand for the token.
	producer, token []byte
	id              stream.NewID
	fields          [][]byte
}

func (a *addition) parse(args [][]byte) error {
	for len(args) > 0 {
		taken, err := a.takeOption(args)
		if err != nil {
			return err
		}
		if taken > 0 {
			args = args[taken:]
			continue
		}
		if a.id, err = parseNewID(args[0]); err != nil {
			return err
		}
		if a.producer != nil && !a.id.AnyMillis {
			return command.Error("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs")
		}
		a.fields = args[1:]
		break
	}
	return a.validate(false)
}

func (a *addition) takeOption(args [][]byte) (taken int, err error) {
	var name string
	switch {
	case command.Is(args[0], "NOMKSTREAM"):
		a.onlyExisting = true
		return 1, nil
	case len(args) > 1 && command.Is(args[0], "IDMPAUTO"):
		name, taken = "IDMPAUTO", 2
	case len(args) > 2 && command.Is(args[0], "IDMP"):
		name, taken, a.token = "IDMP", 3, args[2]
	default:
		return a.take(args)
	}
	switch {
	case a.producer != nil:
		return 0, command.Error("ERR syntax error, IDMP/IDMPAUTO specified multiple times")
	case len(args[1]) == 0:
		return 0, command.Errorf("ERR syntax error, %s requires a non-empty producer ID", name)
	case len(args[taken-1]) == 0:
		return 0, command.Error("ERR syntax error, IDMP requires a non-empty idempotent ID")
	}
	a.producer = args[1]
	return taken, nil
}

func xadd(c *command.Call) error {
	var a addition
	switch err := a.parse(c.Args[2:]); {
	case err != nil:
		return err
	case len(a.fields) == 0 || len(a.fields)%2 != 0:
		return c.Spec.ErrArity()
	case a.id == stream.NewID{}:
		return command.Error("ERR The ID specified in XADD must be greater than 0-0")
	}
	s, err := stream.Open(c.Tx, c.Args[1])
	if err != nil || a.onlyExisting && !s.Key.Exists() {
		c.Out.Null()
		return err
	}
	if a.producer != nil {
		if a.token == nil {
			var room [16]byte
			a.token = c.Tx.Clone(stream.AppendContentToken(room[:0], a.fields))
		}
		if id, found := s.Duplicate(a.producer, a.token); found {
			replyID(c, id)
			return nil
		}
	}
	id, err := s.Add(a.id, a.fields)
	if err != nil {
		return err
	}
	s.EchoEntry(id, a.fields)
	if a.producer != nil {
		s.Remember(a.producer, a.token, id)
		s.EchoToken(a.producer, a.token, id)
	}
	if a.wanted {
		trimStream(c, s, &a.trimOptions)
	}
	replyID(c, id)
	return nil
}
