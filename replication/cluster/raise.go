package cluster

import (
	"context"
	"net"
	"strconv"

	"cairn/storage"
)

// formatCall asks a node for the newest storage format that it is ready for. The first release answers with an error.
var formatCall = procedure[nothing, storage.Format]{path: "/format"}

func (n *Node) answerFormat(context.Context, nothing) (storage.Format, error) {
	return n.replicator.AcceptedFormat(), nil
}

// UnreadyMembers returns the addresses of the nodes that do not say that they are ready for the newest
// storage format. Those of other shards count too, since any node may become a replica of this one.
func (n *Node) UnreadyMembers(ctx context.Context) (addresses []string) {
	view := n.View()
	for id, member := range view.Members {
		if id != view.Self.ID && (member.Failed || !n.isReadyForNewestFormat(ctx, id)) {
			addresses = append(addresses, net.JoinHostPort(member.IP, strconv.Itoa(member.ClientPort(n.settings.Load().ReplicatesByTLS))))
		}
	}
	return addresses
}

func (n *Node) isReadyForNewestFormat(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, n.timing().patience)
	defer cancel()
	accepted, err := formatCall.call(ctx, n, n.peer(id), nothing{})
	return err == nil && accepted >= storage.NewestFormat
}
