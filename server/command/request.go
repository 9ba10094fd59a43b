package command

// Effects is a set of things that a request does.
type Effects uint16

const (
	// Writes is the flag Write.
	Writes Effects = 1 << iota
	// WritesIfAllowed is Spec.MayWrite: where writes are refused, the command runs as a reader.
	WritesIfAllowed
	// MayChangeData is either of them, except in a script that has promised only to read.
	MayChangeData
	// DeclaresWrites is a script that has flags, but not no-writes.
	DeclaresWrites
	// AddsData is refused while the disk is nearly full.
	AddsData
	// NeedsFreshData is refused by a node whose data is missing or known to be stale.
	NeedsFreshData
	// NamesKeys is unset if all that the request has in the place of keys is shard channels.
	NamesKeys
	// Publishes is a message to a channel of any kind, and PublishesToShard one to a shard channel.
	Publishes
	PublishesToShard
)

// Request is a command with what it does, which is worked out once and read by every admission check.
type Request struct {
	Spec   *Spec
	Args   [][]byte
	Within Enclosure
	// Keys and Effects include those of the commands that an EXEC runs.
	Keys    [][]byte
	Effects Effects
}

// Begin makes the request that of one command, whose arity must be right.
func (r *Request) Begin(spec *Spec, args [][]byte, within Enclosure) {
	r.Spec, r.Args, r.Within, r.Keys, r.Effects = spec, args, within, r.Keys[:0], 0
	r.Include(spec, args)
}

// Include adds the keys and effects of a command.
func (r *Request) Include(spec *Spec, args [][]byte) {
	if !spec.Unrouted {
		r.Keys = spec.AppendKeys(r.Keys, args)
	}
	if spec.ScriptFlags == nil {
		r.Effects |= spec.effects
	} else {
		r.Effects |= spec.scriptEffects(args)
	}
}

// Does reports whether the request has any of the effects.
func (r *Request) Does(effects Effects) bool { return r.Effects&effects != 0 }

// Forget lets go of the arguments, which may be large.
func (r *Request) Forget() {
	const keptKeys = 64
	clear(r.Keys[:cap(r.Keys)])
	if cap(r.Keys) > keptKeys {
		r.Keys = nil
	}
	*r = Request{Keys: r.Keys[:0]}
}

func (s *Spec) fixedEffects() Effects {
	publishes := s.Has(PubSub) && s.MayWrite
	return Writes.when(s.Has(Write)) |
		WritesIfAllowed.when(s.MayWrite) |
		MayChangeData.when(s.Has(Write) || s.MayWrite) |
		AddsData.when(s.Has(Write) && s.Has(DenyOOM)) |
		NeedsFreshData.when(!s.Has(Stale)) |
		NamesKeys.when(len(s.Keys) > 0 && s.Keys[0].Flags&KeyNotKey == 0) |
		Publishes.when(publishes) |
		PublishesToShard.when(publishes && len(s.Keys) > 0)
}

func (s *Spec) scriptEffects(args [][]byte) Effects {
	flags, found := s.ScriptFlags(args)
	switch {
	case !found:
		return s.effects
	case flags.NoWrites():
		return s.effects &^ MayChangeData
	}
	return s.effects | DeclaresWrites.when(flags.Declared()) | AddsData.when(flags.NeedsRoom())
}

func (e Effects) when(condition bool) Effects {
	if condition {
		return e
	}
	return 0
}
