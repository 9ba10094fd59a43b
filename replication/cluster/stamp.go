package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"cairn/safefile"
)

// stamp is kept both with the node's identity and among its data, and advances
// at each start and stop. Data that was lost, restored or copied back has an
// older one, or none.
type stamp struct {
	Pair  string
	Count uint64
}

// vouchesFor reports whether the file has this stamp. It is written first, so it may be ahead.
func (s stamp) vouchesFor(path string) (bool, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	var found stamp
	_, malformed := fmt.Sscan(string(text), &found.Pair, &found.Count)
	return malformed == nil && found.Pair == s.Pair && found.Count >= s.Count, err
}

// advanceStamp must wait until the cluster knows of any loss, since it erases the evidence.
func (n *Node) advanceStamp() error {
	n.regrouping.Lock()
	defer n.regrouping.Unlock()
	n.identity.Stamp.Count++
	err := safefile.Publish(context.Background(), n.options.StampFile, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, n.identity.Stamp.Pair, n.identity.Stamp.Count)
		return err
	})
	if err != nil {
		return err
	}
	return n.group.Load().disk.save(identityRecord, n.identity)
}
