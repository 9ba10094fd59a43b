package server

import (
	"errors"
	"net"
	"time"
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

func (s *Server) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // Most likely out of file descriptors, until a client leaves.
			s.log.Warn("accepting a connection failed", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		keepAlive(conn, s.config.Load().TCPKeepAlive)
		if _, secure := listener.(tlsListener); secure {
			s.beginHandshake(conn)
		} else {
			s.admit(conn)
		}
	}
}

func keepAlive(conn net.Conn, idle time.Duration) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		// A connection that fails here fails its first read too.
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: idle > 0, Idle: idle, Interval: idle / 3, Count: 3})
	}
}

func (s *Server) admit(conn net.Conn) {
	config := s.config.Load()
	if config.ProtectedMode && s.access.users.Default().User().NoPassword() && !isLocal(conn.RemoteAddr()) {
		s.refuse(conn, errProtectedMode)
		return
	}
	c := newClient(s, conn)
	if !s.clients.add(c, config.MaxClients) {
		s.refuse(conn, "ERR max number of clients reached")
		return
	}
	s.stats.connections.Add(1)
	c.logInByCertificate()
	s.tasks.Go(c.serve)
}

// refuse answers a new connection with an error, and closes it. Its empty
// buffer takes the text at once, and there is no one to tell of a failure.
func (s *Server) refuse(conn net.Conn, text string) {
	s.stats.rejectedConnections.Add(1)
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte("-" + text + "\r\n"))
	_ = conn.Close()
}

// isLocal reports whether a client is on loopback or the Unix socket.
func isLocal(peer net.Addr) bool {
	tcp, isTCP := peer.(*net.TCPAddr)
	return !isTCP || tcp.IP.IsLoopback()
}
