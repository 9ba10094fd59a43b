package feed

import (
	"errors"
	"slices"
	"strings"

	"cairn/storage"
	"cairn/storage/catalog"
)

// A Redis copies whatever its primary has, even nothing. But it sends the id of the stream that it has followed.
// So that id is a mark, the start of the id of the log's history, and random digits. By it, a server that
// comes back with other data knows not to erase the replica's, which may be the last copy.
const (
	idMark        = "ca19feed"
	lineageDigits = 16
)

var errStranger = errors.New("the replica has data from a cairn that this one does not go on from; to give that up, send it REPLICAOF NO ONE, and then REPLICAOF again")

func newID(store *storage.Store) string {
	histories := store.Histories()
	start := idMark + histories[len(histories)-1].ID[:lineageDigits]
	return start + storage.NewHistoryID()[len(start):]
}

// isStranger reports whether an id is that of a cairn's stream, whose data the store has never had.
func isStranger(store *storage.Store, id string) bool {
	lineage, isCairns := strings.CutPrefix(id, idMark)
	return isCairns && !slices.ContainsFunc(store.Histories(), func(h catalog.History) bool { return strings.HasPrefix(lineage, h.ID[:lineageDigits]) })
}
