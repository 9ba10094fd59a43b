package replication

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cairn/storage"
)

// A primary raises its store's format, and so that of its replicas, once no node has held it back for a
// LinkTimeout. That pause lets the replicas connect of which it knows nothing, as after a promotion.
// Raising too early loses no data: a node that cannot read the format is refused until it is upgraded.

// What a format can wait for, besides the addresses of nodes.
const (
	waitsForSetting = "storage-format"
	waitsForPrimary = "primary"
	waitsForPause   = "repl-timeout"
)

// looksPerPause is how often a primary looks at the other nodes within that pause.
const looksPerPause = 20

// formats is what a node says of the storage formats. The first release says nothing.
type formats struct {
	// Reads is the newest that its binary can read.
	Reads storage.Format `json:",omitempty"`
	// Accepts is the newest that it and its replicas are ready for.
	Accepts storage.Format `json:",omitempty"`
}

// requireReadable says why a replica cannot have data of a format.
func (f formats) requireReadable(data storage.Format) error {
	if reads := cmp.Or(f.Reads, storage.FirstFormat); reads < data {
		return fmt.Errorf("its data is in storage format %d, but this replica reads only up to format %d: upgrade the replica", data, reads)
	}
	return nil
}

func (f formats) holdsBack() bool { return f.Accepts < storage.NewestFormat }

func (n *Node) formats() formats { return formats{storage.NewestFormat, n.AcceptedFormat()} }

// AcceptedFormat is the newest storage format that the node and its connected replicas are ready for.
// In a cluster each node speaks only for itself.
func (n *Node) AcceptedFormat() storage.Format { return storage.Format(n.accepts.Load()) }

// reviewFormats needs n.mu.
func (n *Node) reviewFormats(settings *Settings) {
	accepts := cmp.Or(settings.Format, storage.NewestFormat)
	for _, f := range n.feeds {
		if !n.inCluster() {
			accepts = min(accepts, cmp.Or(f.formats.Accepts, storage.FirstFormat))
		}
	}
	n.accepts.Store(int64(accepts))
}

// noteFormats takes what a replica says, and has a primary remember one that holds it back, also while that is away.
func (n *Node) noteFormats(f *feed, said formats) {
	n.mu.Lock()
	f.formats = said
	n.reviewLocked()
	n.mu.Unlock()
	if n.Role() != Primary || n.inCluster() || n.store.Format() == storage.NewestFormat {
		return
	}
	n.memory.update(n.log, func(m *remembered) {
		maps.DeleteFunc(m.Unready, func(name, address string) bool {
			return name == f.hello.ID || name == f.hello.Folder || address == f.address()
		})
		if said.holdsBack() {
			m.awaitReadiness(f.hello.ID, f.address())
		}
	})
}

func (r *remembered) awaitReadiness(name, address string) {
	if r.Unready == nil {
		r.Unready = map[string]string{}
	}
	r.Unready[name] = cmp.Or(address, r.Unready[name], name)
}

// doubtPeers has a node that becomes a primary wait for those that it knew, until each has said what it accepts.
func (r *remembered) doubtPeers() {
	for _, id := range r.Followers {
		r.awaitReadiness(id, r.Addresses[id])
	}
	if r.Followed.Folder != "" {
		r.awaitReadiness(r.Followed.Folder, r.Followed.Address)
	}
}

// formatHolders lists what keeps a primary from raising its format.
func (n *Node) formatHolders(ctx context.Context) (holders []string) {
	if setting := n.settings.Load().Format; setting == storage.NewestFormat {
		return nil
	} else if setting != 0 {
		return []string{waitsForSetting}
	}
	if n.inCluster() {
		holders = n.options.UnreadyMembers(ctx)
	}
	holders = slices.AppendSeq(holders, maps.Values(n.memory.read().Unready))
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, f := range n.feeds {
		if f.formats.holdsBack() {
			holders = append(holders, f.address())
		}
	}
	slices.Sort(holders)
	return slices.Compact(holders)
}

// raiseFormat runs for a term, or until the store has the newest format.
func (n *Node) raiseFormat(ctx context.Context, t *term) {
	for heldAt := n.now(); n.store.Format() < storage.NewestFormat; {
		settings, holders := n.settings.Load(), n.formatHolders(ctx)
		if len(holders) > 0 {
			heldAt = n.now()
		} else if settings.Format == 0 && n.now()-heldAt < settings.LinkTimeout {
			holders = []string{waitsForPause}
		}
		if ctx.Err() != nil {
			return
		}
		if n.noteFormatHolders(t, holders); len(holders) == 0 {
			n.tryRaising()
		}
		if !sleep(ctx, settings.LinkTimeout/looksPerPause, t.reconfigured) {
			return
		}
	}
}

func (n *Node) noteFormatHolders(t *term, holders []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(holders) > 0 && !slices.Equal(holders, t.formatHolders) {
		n.log.Info("the storage format is not raised yet", "format", n.store.Format(), "waits_for", strings.Join(holders, ","))
	}
	t.formatHolders = holders
}

func (n *Node) tryRaising() {
	if raised, err := n.store.RaiseFormat(storage.NewestFormat); err != nil {
		n.log.Warn("raising the storage format failed", "error", err)
	} else if raised {
		n.memory.update(n.log, func(m *remembered) { m.Unready = nil })
	}
}

// formatWaitsFor needs n.mu.
func (n *Node) formatWaitsFor() []string {
	switch {
	case n.store.Format() == storage.NewestFormat:
		return nil
	case n.term == nil:
		return []string{waitsForPrimary}
	}
	return n.term.formatHolders
}
