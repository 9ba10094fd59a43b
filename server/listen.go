package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cairn/conf"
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

// listen opens every socket, or none.
func (s *Server) listen(config *conf.Config) error {
	s.configMu.Lock()
	defer s.configMu.Unlock()
	tcp, err := bind(config)
	switch {
	case err != nil:
		return err
	case config.UnixSocket != "":
		if s.unixListener, err = listenUnix(config.Path(config.UnixSocket), config.UnixSocketPerm); err != nil {
			closeListeners(tcp...)
			return err
		}
		s.acceptOn(s.unixListener)
	case len(tcp) == 0:
		return errors.New("nothing to listen on: set port and bind, or unixsocket")
	}
	s.tcpListeners = tcp
	s.acceptOn(tcp...)
	return nil
}

// rebind moves to the TCP addresses of next, or else back to those of previous.
// The caller holds configMu.
func (s *Server) rebind(previous, next *conf.Config) error {
	if err := s.stopping.Err(); err != nil {
		return err
	}
	closeListeners(s.tcpListeners...) // The new addresses may overlap these.
	var err, backErr error
	if s.tcpListeners, err = bind(next); err != nil {
		s.log.Warn("listening on the new addresses failed", "error", err)
		if s.tcpListeners, backErr = bind(previous); backErr != nil {
			s.log.Error("listening on the old addresses again failed", "error", backErr)
		}
	}
	s.acceptOn(s.tcpListeners...)
	return err
}

func (s *Server) stopListening() {
	s.configMu.Lock()
	defer s.configMu.Unlock()
	closeListeners(s.tcpListeners...)
	if s.unixListener != nil {
		closeListeners(s.unixListener)
	}
}

func closeListeners(listeners ...net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close() // Only its accept loop cares.
	}
}

func (s *Server) acceptOn(listeners ...net.Listener) {
	for _, listener := range listeners {
		s.log.Info("ready to accept connections", "address", listener.Addr().String())
		s.tasks.Go(func() { s.accept(listener) })
	}
}

// bind opens the TCP sockets.
func bind(config *conf.Config) (listeners []net.Listener, err error) {
	if config.Port == 0 {
		return nil, nil
	}
	for _, address := range config.Bind {
		host, optional := strings.CutPrefix(address, "-")
		listener, err := listenTCP(host, config.Port)
		if err == nil {
			listeners = append(listeners, listener)
		} else if !optional || errors.Is(err, syscall.EADDRINUSE) {
			closeListeners(listeners...)
			return nil, err
		}
	}
	return listeners, nil
}

func listenTCP(host string, port int) (net.Listener, error) {
	network := "tcp4"
	if strings.Contains(host, ":") {
		network = "tcp6"
	}
	if host == "*" || host == "::*" {
		host = ""
	}
	return net.Listen(network, net.JoinHostPort(host, strconv.Itoa(port)))
}

func listenUnix(path string, permissions fs.FileMode) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if err := os.Remove(path); err != nil {
			return nil, fmt.Errorf("remove the socket of an earlier run: %w", err)
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil || permissions == 0 {
		return listener, err
	}
	if err := os.Chmod(path, permissions); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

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
		s.admit(conn)
	}
}

func (s *Server) admit(conn net.Conn) {
	config := s.config.Load()
	if tcp, ok := conn.(*net.TCPConn); ok {
		// A connection that fails here fails its first read too.
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{
			Enable: config.TCPKeepAlive > 0, Idle: config.TCPKeepAlive, Interval: config.TCPKeepAlive / 3, Count: 3,
		})
	}
	c := newClient(s, conn)
	if config.ProtectedMode && !isLocal(conn.RemoteAddr()) {
		s.stats.rejectedConnections.Add(1)
		c.outbox.refuse(errProtectedMode)
		return
	}
	if !s.clients.add(c, config.MaxClients) {
		s.stats.rejectedConnections.Add(1)
		c.outbox.refuse("ERR max number of clients reached")
		return
	}
	s.stats.connections.Add(1)
	s.tasks.Go(c.serve)
}

// isLocal reports whether a client is on loopback or the Unix socket.
func isLocal(peer net.Addr) bool {
	tcp, isTCP := peer.(*net.TCPAddr)
	return !isTCP || tcp.IP.IsLoopback()
}
