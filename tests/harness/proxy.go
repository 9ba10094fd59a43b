package harness

import (
	"net"
	"sync"
	"testing"
)

// Direction is a set of the ways in which bytes cross a Proxy.
type Direction uint8

// ToServer is from whoever dialled the proxy, and ToClient back.
const (
	ToServer Direction = 1 << iota
	ToClient
	BothWays = ToServer | ToClient
)

// Proxy forwards loopback connections to a server, and can cut them as a network would.
type Proxy struct {
	Address string

	mu      sync.Mutex
	changed sync.Cond
	target  string
	cut     Direction
	// doomed is cut once allowance more bytes have gone that way.
	doomed    Direction
	allowance int
	conns     map[net.Conn]bool
	closed    bool
}

// StartProxy listens on a free port until the test ends. The target may be "" until SetTarget.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String(), target: target, conns: map[net.Conn]bool{}}
	p.changed.L = &p.mu
	t.Cleanup(func() {
		_ = listener.Close()
		p.change(func() { p.closed = true })
		p.Reset()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

func (p *Proxy) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	p.changed.Broadcast()
}

// SetTarget says where new connections go.
func (p *Proxy) SetTarget(address string) { p.change(func() { p.target = address }) }

// Cut silently holds back everything that goes some way, even the end of a connection, until Heal.
func (p *Proxy) Cut(ways Direction) { p.change(func() { p.cut |= ways }) }

// CutAfter is Cut once about so many more bytes have gone that way.
func (p *Proxy) CutAfter(ways Direction, bytes int) {
	p.change(func() { p.doomed, p.allowance = ways, bytes })
}

func (p *Proxy) count(way Direction, bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.doomed&way != 0 {
		if p.allowance -= bytes; p.allowance < 0 {
			p.cut |= p.doomed
		}
	}
}

// Heal delivers what was held back, as TCP would. After Reset there is none.
func (p *Proxy) Heal() { p.change(func() { p.cut, p.doomed = 0, 0 }) }

// Reset closes the open connections.
func (p *Proxy) Reset() {
	p.change(func() {
		for conn := range p.conns {
			_ = conn.Close()
		}
		clear(p.conns)
	})
}

// await waits until bytes may go one way, and reports whether conn is still open.
func (p *Proxy) await(conn net.Conn, way Direction) (target string, open bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.cut&way != 0 && p.conns[conn] && !p.closed {
		p.changed.Wait()
	}
	return p.target, p.conns[conn] && !p.closed
}

func (p *Proxy) serve(client net.Conn) {
	p.change(func() { p.conns[client] = true })
	defer p.drop(client)
	target, open := p.await(client, ToServer)
	if !open {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	p.change(func() { p.conns[server] = true })
	go p.forward(client, server, ToServer)
	p.forward(server, client, ToClient)
}

func (p *Proxy) forward(from, to net.Conn, way Direction) {
	defer p.drop(from)
	defer p.drop(to)
	buffer := make([]byte, 64<<10)
	for {
		n, readErr := from.Read(buffer)
		p.count(way, n)
		if _, open := p.await(from, way); !open {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func (p *Proxy) drop(conn net.Conn) {
	_ = conn.Close()
	p.change(func() { delete(p.conns, conn) })
}
