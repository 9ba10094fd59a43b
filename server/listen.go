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

	"cairn/conf"
)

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
