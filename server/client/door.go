package client

import (
	"net"
	"time"

	"cairn/server/acl"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/pause"
	"cairn/server/transport"
)

// errProtectedMode is Redis's text, which clients recognise.
const errProtectedMode = "DENIED Redis is running in protected mode because protected mode is enabled and no password is set for the default user. " +
	"In this mode connections are only accepted from the loopback interface. " +
	"If you want to connect from external computers to Redis you may adopt one of the following solutions: " +
	"1) Just disable protected mode sending the command 'CONFIG SET protected-mode no' from the loopback interface " +
	"by connecting to Redis from the same host the server is running, however MAKE SURE Redis is not publicly accessible " +
	"from internet if you do so. Use CONFIG REWRITE to make this change permanent. " +
	"2) Alternatively you can just disable the protected mode by editing the Redis configuration file, " +
	"and setting the protected mode option to 'no', and then restarting the server. " +
	"3) If you started the server manually just for testing, restart it with the '--protected-mode no' option. " +
	"4) Set up an authentication password for the default user. " +
	"NOTE: You only need to do one of the above things in order for the server to start accepting connections from the outside."

// Door lets clients in, and shows them out.
type Door struct {
	executor *executor.Executor
	network  *transport.Network
	eviction eviction
}

// NewDoor takes the network's new connections.
func NewDoor(e *executor.Executor, network *transport.Network) *Door {
	d := &Door{executor: e, network: network}
	network.Admit, network.MaxHandshakes, network.LeadLog = d.admit, d.maxHandshakes, e.Store.LeadLog
	d.prepareEviction()
	return d
}

func (d *Door) admit(socket net.Conn) {
	e, config := d.executor, d.executor.Config.Load()
	c := &client{door: d, executor: e}
	c.Conn, c.Connected, c.Ticket = d.network.NewConn(socket, c), e.Life.Uptime(), e.Node.Ticket()
	if e.Access.Shuns(c.Conn.Peer(), config) {
		c.Conn.Refuse(errProtectedMode)
		return
	}
	c.Subscriber.Receiver, c.Routing.Secure = &c.Session, c.Conn.IsSecure()
	e.Access.Reset(&c.Login)
	if !e.Sessions.Add(&c.Session, config.MaxClients) {
		c.Conn.Refuse("ERR max number of clients reached")
		return
	}
	e.Stats.Connections.Add(1)
	if name := c.Conn.CertifiedName(); name != "" && config.TLS.AuthClientsUser == "CN" {
		c.logInByCertificate(name)
	}
	c.Conn.Start()
}

// logInByCertificate leaves a client whose certificate names no enabled user the default one.
func (c *client) logInByCertificate(name string) {
	if account := c.executor.Access.Users.Find([]byte(name)); account != nil && account.User().Enabled() {
		c.LogIn(account)
	} else {
		c.executor.LogDenial(&c.Session, command.TopLevel, acl.Denial{Reason: acl.DeniedCertificate, Username: name})
	}
}

// Watch closes the clients that are idle or hold too much, until the server stops.
func (d *Door) Watch() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-d.executor.Life.Stopping.Done():
			return
		case <-ticker.C:
			d.closeIdleClients()
		case <-d.eviction.due:
		}
		d.evictForMemory()
		d.limitReplyFiles()
		d.evictForFiles()
		time.Sleep(evictionPause)
	}
}

func (d *Door) closeIdleClients() {
	timeout := d.executor.Config.Load().Timeout
	if timeout == 0 || d.executor.Pause.Mode() == pause.Everything {
		return
	}
	for _, s := range d.executor.Sessions.All() {
		listens := s.Waiter.Load() != nil || s.IsSubscriber() || s.IsReplica.Load() || s.Monitoring.Load() || s.Published().Paused
		if s.Conn.Idle() > timeout && !listens {
			s.Conn.Interrupt(0)
		}
	}
}
