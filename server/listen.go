package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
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

const errListen = "Unable to listen on this port. Check server logs."

// listen opens every socket, or none.
func (s *Server) listen(config *conf.Config) (err error) {
	s.configMu.Lock()
	defer s.configMu.Unlock()
	if err := s.serveMetrics(config); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			s.stopMetrics()
		}
	}()
	if err := s.loadTLS(config); err != nil {
		return err
	}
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
		return errors.New("nothing to listen on: set bind and port or tls-port, or unixsocket")
	}
	s.tcpListeners = tcp
	s.acceptOn(tcp...)
	return nil
}

// relisten makes CONFIG SET's changes to addresses and TLS, or none of them.
// The caller holds configMu.
func (s *Server) relisten(previous, next *conf.Config, changes []conf.Pair) error {
	before := s.access.tls.Load()
	// Naming a file again reads it again: that is how a certificate is renewed.
	if i := slices.IndexFunc(changes, isTLSSetting); i >= 0 {
		if err := s.loadTLS(next); err != nil {
			s.log.Warn("the new TLS settings are unusable", "error", err)
			return conf.SetFailed(strings.ToLower(changes[i].Name), "Unable to update TLS configuration. Check server logs.")
		}
	}
	var failure error
	switch {
	case next.Port != previous.Port:
		failure = conf.SetFailed("port", errListen)
	case next.TLS.Port != previous.TLS.Port:
		failure = conf.SetFailed("tls-port", errListen)
	case !slices.Equal(next.Bind, previous.Bind):
		failure = conf.SetFailed("bind", "Failed to bind to specified addresses.")
	default:
		return nil
	}
	if s.rebind(previous, next) == nil {
		return nil
	}
	s.access.tls.Store(before)
	return failure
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
	s.stopMetrics()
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

// bind opens the TCP sockets, plain and for TLS.
func bind(config *conf.Config) ([]net.Listener, error) {
	listeners, err := bindPort(config.Bind, config.Port)
	if err != nil {
		return nil, err
	}
	secure, err := bindPort(config.Bind, config.TLS.Port)
	if err != nil {
		closeListeners(listeners...)
		return nil, err
	}
	for _, listener := range secure {
		listeners = append(listeners, tlsListener{listener})
	}
	return listeners, nil
}

func bindPort(addresses []string, port int) (listeners []net.Listener, err error) {
	if port == 0 {
		return nil, nil
	}
	for _, address := range addresses {
		host, optional := strings.CutPrefix(address, "-")
		listener, err := listenTCP(host, port)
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
