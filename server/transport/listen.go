package transport

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"cairn/conf"
)

// ListenFailed is Redis's reason for a port that CONFIG SET cannot take.
const ListenFailed = "Unable to listen on this port. Check server logs."

// ErrNothingToListenOn is returned for settings that give no socket.
var ErrNothingToListenOn = errors.New("nothing to listen on: set bind and port or tls-port, or unixsocket")

// Listen opens every socket, or none. The caller holds Config.Changing.
func (n *Network) Listen(config *conf.Config) error {
	if err := n.LoadTLS(config); err != nil {
		return err
	}
	tcp, err := Bind(config)
	switch {
	case err != nil:
		return err
	case config.UnixSocket != "":
		if n.unixListener, err = listenUnix(config); err != nil {
			CloseListeners(tcp...)
			return err
		}
		n.acceptOn(n.unixListener)
	case len(tcp) == 0:
		return ErrNothingToListenOn
	}
	n.tcpListeners = tcp
	n.acceptOn(tcp...)
	return nil
}

// Relisten makes CONFIG SET's changes to addresses and TLS, or none of them.
// The caller holds Config.Changing.
func (n *Network) Relisten(previous, next *conf.Config, changes []conf.Pair) error {
	before := n.tls.Load()
	// Naming a file again reads it again: that is how a certificate is renewed.
	if i := slices.IndexFunc(changes, isTLSSetting); i >= 0 {
		if err := n.LoadTLS(next); err != nil {
			n.Log.Warn("the new TLS settings are unusable", "error", err)
			return conf.SetFailed(strings.ToLower(changes[i].Name), "Unable to update TLS configuration. Check server logs.")
		}
	}
	var failure error
	switch {
	case next.Port != previous.Port:
		failure = conf.SetFailed("port", ListenFailed)
	case next.TLS.Port != previous.TLS.Port:
		failure = conf.SetFailed("tls-port", ListenFailed)
	case !slices.Equal(next.Bind, previous.Bind):
		failure = conf.SetFailed("bind", "Failed to bind to specified addresses.")
	default:
		return nil
	}
	if n.rebind(previous, next) == nil {
		return nil
	}
	n.tls.Store(before)
	return failure
}

// rebind moves to the TCP addresses of next, or else back to those of previous.
// The caller holds Config.Changing.
func (n *Network) rebind(previous, next *conf.Config) error {
	if err := n.Life.Stopping.Err(); err != nil {
		return err
	}
	CloseListeners(n.tcpListeners...) // The new addresses may overlap these.
	var err, backErr error
	if n.tcpListeners, err = Bind(next); err != nil {
		n.Log.Warn("listening on the new addresses failed", "error", err)
		if n.tcpListeners, backErr = Bind(previous); backErr != nil {
			n.Log.Error("listening on the old addresses again failed", "error", backErr)
		}
	}
	n.acceptOn(n.tcpListeners...)
	return err
}

// Close stops accepting connections. The caller holds Config.Changing.
func (n *Network) Close() {
	CloseListeners(n.tcpListeners...)
	if n.unixListener != nil {
		CloseListeners(n.unixListener)
	}
}

// CloseListeners closes what Bind or BindPort returned.
func CloseListeners(listeners ...net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close() // Only its accept loop cares.
	}
}

// ReadyMessage is the line of the log that scripts wait for.
const ReadyMessage = "ready to accept connections"

func (n *Network) acceptOn(listeners ...net.Listener) {
	message := ReadyMessage
	if n.Loading != nil && n.Loading.Load() {
		message = "listening, but not ready yet"
	}
	for _, listener := range listeners {
		n.Log.Info(message, "address", listener.Addr().String())
		n.Life.Tasks.Go(func() { n.accept(listener) })
	}
}

// Bind opens the TCP sockets, plain and for TLS.
func Bind(config *conf.Config) ([]net.Listener, error) {
	listeners, err := BindPort(config.Bind, config.Port)
	if err != nil {
		return nil, err
	}
	secure, err := BindPort(config.Bind, config.TLS.Port)
	if err != nil {
		CloseListeners(listeners...)
		return nil, err
	}
	for _, listener := range secure {
		listeners = append(listeners, tlsListener{listener})
	}
	return listeners, nil
}

// BindPort listens at each address, as the setting bind has them. Port 0 is none.
func BindPort(addresses []string, port int) (listeners []net.Listener, err error) {
	if port == 0 {
		return nil, nil
	}
	for _, address := range addresses {
		host, optional := strings.CutPrefix(address, "-")
		listener, err := listenTCP(host, port)
		if err == nil {
			listeners = append(listeners, listener)
		} else if !optional || errors.Is(err, syscall.EADDRINUSE) {
			CloseListeners(listeners...)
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

// SocketGroup is the id of unixsocketgroup, or -1 for none.
func SocketGroup(config *conf.Config) (int, error) {
	if config.UnixSocketGroup == "" {
		return -1, nil
	}
	group, err := user.LookupGroup(config.UnixSocketGroup)
	if err != nil {
		return 0, fmt.Errorf("%w; create the group, or correct its name", err)
	}
	return strconv.Atoi(group.Gid)
}

func listenUnix(config *conf.Config) (net.Listener, error) {
	group, err := SocketGroup(config)
	if err != nil {
		return nil, err
	}
	path := config.Path(config.UnixSocket)
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if err := os.Remove(path); err != nil {
			return nil, fmt.Errorf("remove the socket of an earlier run: %w", err)
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if group >= 0 {
		err = os.Chown(path, -1, group)
	}
	if err == nil && config.UnixSocketPerm != 0 {
		err = os.Chmod(path, config.UnixSocketPerm)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}
