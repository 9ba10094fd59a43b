package routing

import (
	"cairn/replication/cluster"
	"cairn/server/command"
)

// enterTenure returns the view to route a request by. It notes that the client's
// next replies may be a primary's, and so need its lease.
func (r *Route) enterTenure(request *command.Request) (*cluster.View, error) {
	node, client := r.router.Node, r.client
	view := node.View()
	if view.Tenure == client.tenure && !view.Promoting || !answersFromData(request) {
		return view, nil
	}
	if client.tenure != nil && !client.tenure.Holds(r.router.Stopping) {
		return nil, command.ErrRoleChanged // It is never sent, nor are the replies before it.
	}
	// Checking here too lets a client be told, where the check before the reply can only close it.
	for client.tenure = nil; ; view = node.View() {
		if view.Promoting {
			view = node.AwaitPromotion()
		}
		if view.Tenure == nil || view.Stale {
			return view, nil
		}
		if holds := view.Tenure.Holds(r.router.Stopping); node.View().Tenure != view.Tenure {
			continue
		} else if !holds {
			return nil, redirection{placementErrors[placedInDownCluster]}
		}
		client.tenure = view.Tenure
		return view, nil
	}
}

// answersFromData is false for a message to the whole cluster, which any node may take.
func answersFromData(request *command.Request) bool {
	toAll := request.Does(command.Publishes) && !request.Does(command.PublishesToShard)
	return request.Spec.RunsQueue || request.Spec.UsesStore() && !toAll
}

// TakeTenure returns the tenure that must still hold when the client's replies so far are sent, or nil.
func (c *Client) TakeTenure() *cluster.Tenure {
	tenure := c.tenure
	c.tenure = nil
	return tenure
}
