package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"cairn/codec"
)

const (
	// dialTimeout covers connecting, the handshake and the login.
	dialTimeout = 30 * time.Second
	// replyTimeout allows for a checkpoint on a busy disk.
	replyTimeout = 5 * time.Minute
	// handshakePatience is how long a handshake may take before the port is suspected of not speaking TLS.
	handshakePatience = 500 * time.Millisecond
	maxLineBytes      = 4 << 10
)

var (
	errNeedsTLS = errors.New("this port speaks TLS: add --tls, or use a rediss:// address")
	errHasNoTLS = errors.New("this port does not speak TLS: use the server's TLS port, or leave out the TLS flags and rediss://")
	errNotRedis = errors.New("what answers on this port is not Redis, Valkey or cairn")
)

func init() { logging.Disable() } // The client would log each error that it also returns.

// Dial returns a connection that is logged in, speaks RESP2, and has no deadline and nothing left to read.
// ctx bounds only the dialling. Errors say what to do, and leave it to the caller to name the server.
func (s Server) Dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, dialTimeout, fmt.Errorf("no answer within %v", dialTimeout))
	defer cancel()
	conn, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	if s.TLS != nil {
		if conn, err = s.handshake(ctx, conn); err != nil {
			return nil, err
		}
	}
	if err := s.logIn(ctx, conn); err != nil {
		_ = conn.Close() // The login's error says more.
		return nil, err
	}
	return conn, nil
}

// Client returns a client of this one server, whose connections come from Dial as they are needed.
// It follows no redirection and repeats no command. Close it afterwards.
func (s Server) Client() *redis.Client {
	return redis.NewClient(&redis.Options{
		Network: s.network(), Addr: s.Address,
		Dialer:   func(ctx context.Context, _, _ string) (net.Conn, error) { return s.Dial(ctx) },
		Protocol: 2, DisableIdentity: true, MaxRetries: -1, DialerRetries: 1,
		DialTimeout: 2 * dialTimeout, ReadTimeout: replyTimeout, // Dial's own timeout comes first.
	})
}

func (s Server) connect(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, s.network(), s.Address)
}

// handshake closes conn if it fails.
func (s Server) handshake(ctx context.Context, conn net.Conn) (net.Conn, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A plain port takes the greeting for the start of a command, and waits for the rest.
	suspicion := time.AfterFunc(handshakePatience, func() {
		if s.speaksPlainly(ctx) {
			cancel(errHasNoTLS)
		}
	})
	defer suspicion.Stop()
	secured := tls.Client(conn, s.tlsConfig())
	err := secured.HandshakeContext(ctx)
	if err == nil {
		return secured, nil
	}
	_ = conn.Close() // The handshake's error says more.
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if _, isPlain := errors.AsType[tls.RecordHeaderError](err); isPlain {
		return nil, errHasNoTLS
	}
	return nil, fmt.Errorf("TLS: %w", err)
}

// logIn sends a PING if there is no password, so that a wrong port or a missing password shows at once.
func (s Server) logIn(ctx context.Context, conn net.Conn) error {
	command := []string{"PING"}
	if s.User != "" {
		command = []string{"AUTH", s.User, s.Password}
	} else if s.Password != "" {
		command = []string{"AUTH", s.Password}
	}
	line, err := ask(ctx, conn, command...)
	if err != nil {
		return s.explainSilence(ctx, err)
	}
	refusal, isRefused := strings.CutPrefix(line, "-")
	switch code, _, _ := strings.Cut(refusal, " "); {
	case !isRefused:
		return nil
	case code == "NOAUTH":
		return fmt.Errorf("%s Give the password with --password, in %s, or in a redis:// address", refusal, passwordVariable)
	case code == "DENIED", strings.HasPrefix(refusal, "ERR max number of clients"):
		return errors.New(refusal)
	case s.Password == "":
		return nil // The user need not be allowed to PING, nor the server be ready.
	case strings.Contains(refusal, "without any password configured"), strings.Contains(refusal, "no password is set"):
		return nil // The password may be meant for a command's other server.
	}
	// The error for an unknown command goes on to quote its arguments.
	refusal, _, _ = strings.Cut(refusal, ", with args")
	return errors.New(refusal)
}

// explainSilence finds out why the first command got no reply.
func (s Server) explainSilence(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case s.TLS == nil && s.speaksTLS(ctx):
		return errNeedsTLS
	case s.TLS == nil, errors.Is(err, errNotRedis):
		return err
	case s.TLS.Certificate == nil: // In TLS 1.3 a server turns a client away only after the handshake.
		return fmt.Errorf("%w: the server may want a client certificate, which --cert and --key give", err)
	}
	return fmt.Errorf("%w: the server may not trust the certificate of --cert", err)
}

// speaksPlainly tries the port without TLS. It sends no password.
func (s Server) speaksPlainly(ctx context.Context) bool {
	conn, err := s.connect(ctx)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	_, err = ask(ctx, conn, "PING")
	return err == nil
}

// speaksTLS tries the port with TLS, as far as the server's certificate.
func (s Server) speaksTLS(ctx context.Context) bool {
	conn, err := s.connect(ctx)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	err = tls.Client(conn, &tls.Config{ServerName: s.host()}).HandshakeContext(ctx)
	_, hasCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || hasCertificate
}

// ask sends a command whose reply is a status or an error, and returns that line. It reads no byte beyond it.
func ask(ctx context.Context, conn net.Conn, command ...string) (string, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := conn.Write(AppendCommand(nil, command...)); err != nil {
		return "", err
	}
	var line []byte
	for next := make([]byte, 1); len(line) < maxLineBytes; {
		if _, err := io.ReadFull(conn, next); err != nil {
			return "", fmt.Errorf("the connection ended before any reply (%w)", err)
		}
		line = append(line, next[0])
		if line[0] != '+' && line[0] != '-' {
			break
		}
		if next[0] == '\n' {
			return strings.TrimSpace(string(line)), nil
		}
	}
	return "", errNotRedis
}

// AppendCommand appends a command's wire form, for a connection that Dial gave.
func AppendCommand(dst []byte, command ...string) []byte {
	dst = codec.AppendHeader(dst, codec.Array, len(command))
	for _, word := range command {
		dst = codec.AppendHeader(dst, codec.Bulk, len(word))
		dst = append(append(dst, word...), "\r\n"...)
	}
	return dst
}
