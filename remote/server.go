// Package remote is how cairn's tools reach a running Redis, Valkey or cairn.
//
// [Flags] turn an address and the command line into a [Server]. A Server gives connections that are logged in, raw or
// as a client. [Discover] tells whether it belongs to a cluster, and which primary has which slots.
//
// No error of this package holds a password, and a Server prints as its address.
package remote

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

const defaultPort = "6379"

// Server says how to reach one server.
type Server struct {
	// Address is host:port, or the path of a Unix socket.
	Address        string
	User, Password string
	TLS            *TLS // Nil for none.

	// givenHost is the host that the user named, if this is another node of its cluster.
	givenHost string
}

// String is the address.
func (s Server) String() string { return s.Address }

// At returns the node of the same cluster at host:port, with the same login and TLS.
// Without a host, as in some redirections, the node is on the host of s.
func (s Server) At(address string) Server {
	// A redirection does not put an IPv6 address in brackets.
	colon := strings.LastIndex(address, ":")
	host := strings.Trim(address[:max(colon, 0)], "[]")
	if host == "" || host == "?" {
		host = s.host()
	}
	s.givenHost = cmp.Or(s.givenHost, s.host())
	s.Address = net.JoinHostPort(host, address[colon+1:])
	return s
}

func (s Server) network() string {
	if strings.Contains(s.Address, "/") {
		return "unix"
	}
	return "tcp"
}

func (s Server) host() string {
	host, _, err := net.SplitHostPort(s.Address)
	if err != nil || s.network() == "unix" {
		return "localhost"
	}
	return host
}

// The errors of an address do not quote it, since any part of a malformed one may be a password.
var (
	errAddress  = errors.New("an address is HOST, HOST:PORT, the path of a Unix socket, or a URL such as redis://USER:PASSWORD@HOST:PORT")
	errScheme   = errors.New("a URL must begin with redis://, rediss://, valkey:// or valkeys://")
	errEscape   = errors.New("a % in a URL's user or password must be written %25")
	errPort     = errors.New("the port must be a number from 1 to 65535")
	errDatabase = errors.New("the URL must end with its host and port: this command works on all databases, and takes no options there")
)

// parseAddress reads any form of address. A URL may also give a login, and ask for TLS.
func parseAddress(text string) (server Server, err error) {
	if scheme, rest, isURL := strings.Cut(text, "://"); isURL {
		return parseURL(scheme, rest)
	}
	if isPath := strings.Contains(text, "/"); isPath && !looksLikeLogin(text) {
		return Server{Address: text}, nil
	}
	server.Address, err = parseHostPort(text)
	return server, err
}

// looksLikeLogin tells a URL with a missing or mistyped scheme from the path of a socket.
func looksLikeLogin(text string) bool {
	at := strings.LastIndex(text, "@")
	return at >= 0 && strings.Contains(text[:at], ":")
}

// parseURL is not url.Parse, which would cut a password at an unescaped /, ? or #, and quote it in its errors.
func parseURL(scheme, rest string) (server Server, err error) {
	switch strings.ToLower(scheme) {
	case "redis", "valkey":
	case "rediss", "valkeys":
		server.TLS = &TLS{}
	default:
		return server, errScheme
	}
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		user, password, hasUser := strings.Cut(rest[:at], ":")
		if !hasUser { // As for redis-cli, a lone word is the password.
			user, password = "", user
		}
		var userErr, passwordErr error
		server.User, userErr = url.PathUnescape(user)
		server.Password, passwordErr = url.PathUnescape(password)
		if userErr != nil || passwordErr != nil {
			return server, errEscape
		}
		rest = rest[at+1:]
	}
	// Many URLs end with /0 only because that is the default.
	hostPort, database, _ := strings.Cut(rest, "/")
	if database != "" && database != "0" || strings.Contains(hostPort, "?") {
		return server, errDatabase
	}
	server.Address, err = parseHostPort(hostPort)
	return server, err
}

func parseHostPort(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.Trim(text, "[]"), defaultPort
	}
	if text == "" || strings.ContainsAny(text, "@/ ") || err != nil && strings.Contains(host, ":") && net.ParseIP(host) == nil {
		return "", errAddress
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return "", errPort
	}
	return net.JoinHostPort(cmp.Or(host, "localhost"), port), nil
}
