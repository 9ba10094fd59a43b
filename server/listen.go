package server

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cairn/conf"
)

func listen(config *conf.Config, log *slog.Logger) (listeners []net.Listener, err error) {
	defer func() {
		for _, listener := range listeners {
			if err != nil {
				_ = listener.Close() // The first error is the one to report.
			} else {
				log.Info("ready to accept connections", "address", listener.Addr().String())
			}
		}
	}()
	for _, address := range config.Bind {
		if config.Port == 0 {
			break
		}
		host, optional := strings.CutPrefix(address, "-")
		listener, err := listenTCP(host, config.Port)
		if err == nil {
			listeners = append(listeners, listener)
		} else if !optional || errors.Is(err, syscall.EADDRINUSE) {
			return listeners, err
		}
	}
	if config.UnixSocket != "" {
		listener, err := listenUnix(config.UnixSocket, config.UnixSocketPerm)
		if err != nil {
			return listeners, err
		}
		listeners = append(listeners, listener)
	}
	if len(listeners) == 0 {
		return nil, errors.New("nothing to listen on: set port and bind, or unixsocket")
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
	if !s.clients.add(c, config.MaxClients) {
		s.stats.rejectedConnections.Add(1)
		c.outbox.refuse("ERR max number of clients reached")
		return
	}
	s.stats.connections.Add(1)
	s.tasks.Go(c.serve)
}
