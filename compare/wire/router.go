package wire

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cairn/codec"
	"cairn/remote"
)

const (
	// MaxOutage is how long a server or a slot may be out of reach. It allows for a failover.
	MaxOutage = 30 * time.Second
	// RetryPause lies between two tries during an outage.
	RetryPause = 50 * time.Millisecond
	// roomBytes is about the most that one Flush keeps of replies with whole strings.
	roomBytes = 1 << 20
)

// IsPassing reports whether a reply is an error that goes away by itself.
func (r Reply) IsPassing() bool {
	switch r.Code() {
	case "TRYAGAIN", "CLUSTERDOWN", "LOADING", "BUSY", "MASTERDOWN":
		return true
	}
	return false
}

// Router takes requests to the nodes that have their keys, in one database of a lone server or a cluster.
// It follows redirections and outlasts short outages. One goroutine at a time may use it.
type Router struct {
	database int
	discover func(context.Context) (remote.Topology, error)
	conns    map[string]*Conn
	// first is asked about a slot whose owner is not known.
	first *Conn
	// owners has an entry for each slot, or is nil for a lone server.
	owners  []*Conn
	waiting []*Request
}

// NewRouter begins with topology, and calls discover when a node has failed. Close it afterwards.
func NewRouter(topology remote.Topology, database int, discover func(context.Context) (remote.Topology, error)) *Router {
	r := &Router{database: database, discover: discover, conns: map[string]*Conn{}}
	r.adopt(topology)
	return r
}

// Close hangs up on every node.
func (r *Router) Close() {
	for _, conn := range r.conns {
		conn.Close()
	}
}

func (r *Router) adopt(topology remote.Topology) {
	r.first = r.connTo(topology.Shards[0].Primary)
	if !topology.IsCluster {
		return
	}
	r.owners = make([]*Conn, codec.Slots)
	for slot, shard := range topology.Owners() {
		r.owners[slot] = r.connTo(topology.Shards[max(shard, 0)].Primary)
	}
}

func (r *Router) connTo(server remote.Server) *Conn {
	if r.conns[server.Address] == nil {
		r.conns[server.Address] = NewConn(server, r.database)
	}
	return r.conns[server.Address]
}

func (r *Router) route(request *Request) *Conn {
	switch {
	case request.askAt != nil:
		return request.askAt
	case r.owners == nil:
		return r.first
	}
	return r.owners[codec.Slot([]byte(request.Key))]
}

// Add has a request sent by each Flush until it is answered.
func (r *Router) Add(request *Request) { r.waiting = append(r.waiting, request) }

// Flush makes one round trip to each node, and returns how many bytes came back. Some requests may need further rounds.
// It fails once one has been tried for MaxOutage.
func (r *Router) Flush(ctx context.Context) (receivedBytes int, err error) {
	requests := r.waiting
	r.waiting = r.waiting[:0] // Those that stay are moved up in place.
	for _, request := range requests {
		conn := r.route(request)
		conn.queue = append(conn.queue, request)
	}
	receivedBytes, outage := r.flushConns(ctx)
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	isStuck := len(requests) > 0
	for _, request := range requests {
		hadFailed := !request.failingSince.IsZero()
		if err := r.review(request, outage); err != nil {
			return 0, err
		}
		if !request.IsAnswered {
			r.Add(request)
		}
		isStuck = isStuck && hadFailed && !request.IsAnswered
	}
	if outage != nil && r.owners != nil {
		if topology, err := r.discover(ctx); err == nil { // If not, the outage goes on and is reported.
			r.adopt(topology)
		}
	}
	if isStuck {
		time.Sleep(RetryPause)
	}
	return receivedBytes, nil
}

func (r *Router) flushConns(ctx context.Context) (receivedBytes int, err error) {
	var (
		room    atomic.Int64
		flushes sync.WaitGroup
		mu      sync.Mutex
	)
	room.Store(roomBytes)
	for _, conn := range r.conns {
		if len(conn.queue) == 0 {
			continue
		}
		flushes.Go(func() {
			conn.receivedBytes = 0
			failure := conn.flush(ctx, &room)
			mu.Lock()
			defer mu.Unlock()
			receivedBytes, err = receivedBytes+conn.receivedBytes, errors.Join(err, failure)
		})
	}
	flushes.Wait()
	return receivedBytes, err
}

// review takes back an answer that only says to ask again, and gives up on a request that has failed for too long.
func (r *Router) review(request *Request, outage error) error {
	request.askAt = nil
	trouble := outage
	if request.IsAnswered {
		if !r.redirect(request) && !request.Reply.IsPassing() {
			return nil
		}
		request.IsAnswered = false
		trouble = fmt.Errorf("%s: %s", request.Link.Server(), request.Reply.Text)
	}
	switch {
	case trouble == nil: // It was put off for lack of room.
		request.failingSince = time.Time{}
	case request.failingSince.IsZero():
		request.failingSince = time.Now()
	case time.Since(request.failingSince) > MaxOutage:
		return trouble
	}
	return nil
}

// redirect notes where a reply of the form "MOVED slot address" or "ASK slot address" points, if it is one.
func (r *Router) redirect(request *Request) bool {
	code := request.Reply.Code()
	if code != "MOVED" && code != "ASK" || r.owners == nil {
		return false
	}
	text := request.Reply.Text
	target := r.connTo(request.Link.Server().At(text[strings.LastIndex(text, " ")+1:]))
	if code == "ASK" {
		request.askAt = target
	} else {
		r.owners[codec.Slot([]byte(request.Key))] = target
	}
	return true
}
