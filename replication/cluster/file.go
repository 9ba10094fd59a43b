package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"cairn/storage"
)

const (
	// membershipNote lies among the data.
	membershipNote = "MEMBER"
	// fileCheckInterval is how often the node reads its files, to find damage while it can still mend it.
	fileCheckInterval = time.Minute
)

// membership is what a node needs to find its way back if it loses its file. It has no votes.
type membership struct {
	ID  string
	Map *Map
}

var errNewerFormat = errors.New("it is in a newer format than this cairn reads")

// readState also reports whether the file was free of damage.
func readState(file storage.MirroredFile) (s *state, whole bool, err error) {
	raw, err := file.Bytes()
	if err != nil {
		return nil, false, err
	}
	if isBolt(raw) {
		s, err = readFormat1(raw)
		return s, true, err
	}
	text, whole, err := storage.DecodeMirrored(raw)
	if err != nil {
		return nil, false, err
	}
	s = new(state)
	switch err := json.Unmarshal(text, s); {
	case s.Identity.Format > diskFormat:
		return nil, false, errNewerFormat
	case err != nil || s.Map == nil || s.Map.Members[s.Identity.ID] == nil:
		return nil, false, cmp.Or(err, errors.New("it lacks the node's identity"))
	}
	return s, whole, nil
}

// readMembership returns nil if the note is missing or damaged.
func (n *Node) readMembership() (m *membership, whole bool) {
	raw, _ := n.membershipFile().Bytes() // What could not be read fails the checksum.
	return decodeMembership(raw)
}

func decodeMembership(raw []byte) (m *membership, whole bool) {
	text, whole, err := storage.DecodeMirrored(raw)
	if err != nil || json.Unmarshal(text, &m) != nil || m == nil || m.Map == nil || m.Map.Members[m.ID] == nil {
		return nil, false
	}
	return m, whole
}

func (n *Node) file() storage.MirroredFile { return n.options.Store.Mirrored(n.options.File) }

func (n *Node) membershipFile() storage.MirroredFile {
	return n.options.Store.Mirrored(n.options.Store.NotePath(membershipNote))
}

// HasCopyElsewhere reports whether the node that would start with this store and file has another in
// its shard. As in loadState, the note among the data stands in for a lost file. The store need not be open.
func HasCopyElsewhere(store storage.Options, path string) bool {
	s, _, err := readState(storage.MirroredForReading(store.FS, path))
	note, _ := storage.ReadNote(store, membershipNote) // What could not be read fails the checksum.
	member, _ := decodeMembership([]byte(note))
	stamp, _ := storage.ReadNote(store, storage.StampNote) // One that cannot be read stops the start.
	switch {
	case err == nil && !member.outdates(s):
		return s.Map.sharesShard(s.Identity.ID)
	case errors.Is(err, fs.ErrNotExist) && stamp == "" || errors.Is(err, errNewerFormat) || errors.Is(err, fs.ErrPermission):
		return false
	}
	return member != nil && member.Map.sharesShard(member.ID)
}

func (m *Map) sharesShard(id string) bool { return len(m.Replicas(m.ShardOf(m.Members[id]))) > 0 }

// outdates reports whether the file is an old copy, since of the two it is written first.
func (m *membership) outdates(file *state) bool {
	return m != nil && m.ID == file.Identity.ID && m.Map.isNewerThan(file.Map)
}

// loadState returns the state of the node's file, that of a new node, or one with which to rejoin the cluster.
func (n *Node) loadState() (*state, error) {
	file := n.file()
	found, stamped, err := readStamp(n.options.Store)
	if err != nil {
		return nil, err
	}
	member, _ := n.readMembership()
	s, whole, err := readState(file)
	if err == nil && member.outdates(s) {
		err = errors.New("it is older than the data")
	}
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case err == nil:
		if !whole {
			n.log.Warn("one half of the node's file was damaged or unfinished, and is written anew", "file", file.Path)
		}
		return s, nil
	case missing && !stamped:
		id := newID()
		return newState(identity{ID: id, Stamp: stamp{Pair: newID()}}, loneMap(id, n.options.Settings.Profile, 0), true)
	case errors.Is(err, errNewerFormat) || errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	case member == nil && missing:
		return nil, fmt.Errorf("%s is missing, but the data is a cluster node's: %s", file.Path, n.howToStartAnew())
	case member == nil:
		return nil, fmt.Errorf("%s is damaged (it must be cairn's own, not Redis's): %w: %s", file.Path, err, n.howToStartAnew())
	}
	n.log.Error("the node's file is lost, so it rejoins its cluster without its votes", "file", file.Path, "cause", err.Error())
	if !missing {
		if _, err := file.SetAside(); err != nil {
			return nil, err
		}
	}
	if !stamped {
		found = stamp{Pair: newID()}
	}
	return newState(identity{ID: member.ID, Stamp: found, NewSeat: newSeat(member.ID)}, member.Map, false)
}

func (n *Node) howToStartAnew() string {
	return fmt.Sprintf("to start as a new node, remove both %s and %s", n.options.File, n.options.Store.NotePath(storage.StampNote))
}

// SaveMap writes the node's copy of the map, by which it finds the others after a restart.
func (n *Node) SaveMap() error {
	n.regrouping.Lock()
	defer n.regrouping.Unlock()
	return n.saveMap(n.View().Map)
}

// saveMap needs n.regrouping. The note must never be ahead of the file, which would then pass for an old copy.
func (n *Node) saveMap(m *Map) error {
	if err := n.group.Load().disk.change(func(s *state) { s.Identity, s.Map = n.identity, m }); err != nil {
		return err
	}
	return n.saveMembership(m)
}

func (n *Node) saveMembership(m *Map) error {
	return writeJSON(n.membershipFile(), &membership{n.identity.ID, m})
}

func (n *Node) warnUnlessSaved(err error) {
	if err != nil {
		n.log.Warn("saving the cluster's map failed", "error", err)
	}
}

// keepMapSaved saves at most once a second. That also mends the files.
func (n *Node) keepMapSaved() {
	failed, checked := false, time.Now()
	for saved := n.View().Map; sleep(n.ctx, time.Second); {
		m := n.View().Map
		due := m != saved || failed || n.group.Load().disk.err() != nil
		if !due && time.Since(checked) > fileCheckInterval {
			due, checked = n.findsDamagedFile(), time.Now()
		}
		if due {
			err := n.SaveMap()
			if !failed {
				n.warnUnlessSaved(err)
			}
			saved, failed = m, err != nil
		}
	}
}

func (n *Node) findsDamagedFile() bool {
	n.regrouping.Lock()
	defer n.regrouping.Unlock()
	d := n.group.Load().disk
	d.writing.Lock()
	defer d.writing.Unlock()
	damaged := d.file
	if _, whole, _ := readState(d.file); whole {
		if _, whole := n.readMembership(); whole {
			return false
		}
		damaged = n.membershipFile()
	}
	n.log.Warn("a file of the node is damaged or missing, and is written anew", "file", damaged.Path)
	return true
}
