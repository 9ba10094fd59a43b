package stream

import "cairn/storage/echo"

// What a delivery or a trim does depends on the clock or on how entries are stored, so it echoes its outcome.

func withID(w *echo.Writer, id ID) *echo.Writer {
	if w == nil {
		return nil
	}
	var room stackRoom
	return w.Copy(id.Append(room[:0]))
}

// EchoEntry echoes the addition of an entry.
func (s Stream) EchoEntry(id ID, fields [][]byte) {
	withID(s.Key.Echo("XADD"), id).Arg(fields...).End()
}

// EchoToken echoes Remember. XADD's own option would lose the entry on a replica that forgets tokens later.
func (s Stream) EchoToken(producer, token []byte, id ID) {
	w := withID(s.Key.Echo("XIDMPRECORD").Arg(producer, token), id)
	w.NeedRedis()
	w.End()
}

// echoTrim follows a trim that has deleted entries. Last is the last of those, if it had to ask the groups.
func (s Stream) echoTrim(references References, last ID) {
	w := s.Key.Echo("XTRIM")
	if references == KeepReferences {
		w.Word("MAXLEN").Int(int64(s.Len())).End()
		return
	}
	if next, exists := last.Next(); exists {
		withID(w.Word("MINID"), next)
	} else {
		w.Word("MAXLEN").Int(0)
	}
	w.NeedRedis()
	w.Word([...]string{DeleteReferences: "DELREF", OnlyAcknowledged: "ACKED"}[references]).End()
}

// assign makes an entry pending for the consumer.
func (d *Delivery) assign(p Pending) {
	d.SetPending(p)
	d.unechoed = false // A claim creates its consumer.
	w := withID(d.Stream.Key.Echo("XCLAIM").Arg(d.Name, d.consumer.Name).Int(0), p.ID)
	w.Word("TIME").Int(p.DeliveredAt).Word("RETRYCOUNT").Int(p.Deliveries).Word("FORCE").Word("JUSTID").End()
}

// dropDeleted takes an entry that no longer exists off the pending list.
func (g *Group) dropDeleted(id ID) {
	if g.Acknowledge(id) {
		withID(g.Stream.Key.Echo("XACK").Arg(g.Name), id).End()
	}
}

// echoEnd echoes what the delivery has done besides its claims. It comes before the group is saved.
func (d *Delivery) echoEnd() {
	key := d.Stream.Key
	if key.Tx().Echo() == nil {
		return
	}
	if d.unechoed {
		key.Echo("XGROUP", "CREATECONSUMER").Arg(d.Name, d.consumer.Name).End()
	}
	if before, _ := d.Stream.Group(d.Name); before.LastID == d.LastID {
		return
	}
	// Reading on from a wrong ENTRIESREAD can pass the count of entries added, by which Redis bounds SETID.
	state := d.Stream.State()
	if d.EntriesRead > state.EntriesAdded {
		withID(key.Echo("XSETID"), state.LastID).Word("ENTRIESADDED").Int(d.EntriesRead).End()
	}
	d.EchoPlace("SETID")
	if d.EntriesRead > state.EntriesAdded {
		withID(key.Echo("XSETID"), state.LastID).Word("ENTRIESADDED").Int(state.EntriesAdded).End()
	}
}

// EchoPlace echoes how far the group has read, with XGROUP's CREATE or SETID.
func (g *Group) EchoPlace(subcommand string, options ...string) {
	w := withID(g.Stream.Key.Echo("XGROUP", subcommand).Arg(g.Name), g.LastID)
	for _, option := range options {
		w.Word(option)
	}
	w.Word("ENTRIESREAD").Int(g.EntriesRead).End()
}
