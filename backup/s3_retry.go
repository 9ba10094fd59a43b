package backup

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	// stallLimit ends a request on whose connection nothing moves, and attemptLimit one that only trickles.
	stallLimit   = 20 * time.Second
	attemptLimit = 15 * time.Minute
	// A request is given up after so many attempts, or after its second if it has taken that long.
	maxAttempts   = 7
	retryPatience = 2 * time.Minute
	firstPause    = 100 * time.Millisecond
)

// retry repeats a request whose failure may pass. Unlike the client's own retries, it covers the reading of the answer.
func retry(ctx context.Context, request func(context.Context) error) error {
	began := time.Now()
	for attempt := 1; ; attempt++ {
		limited, cancel := context.WithTimeout(ctx, attemptLimit)
		err := request(limited)
		cancel()
		if err == nil || ctx.Err() != nil || !mayPass(err) || attempt == maxAttempts || attempt > 1 && time.Since(began) > retryPatience {
			return err
		}
		sleep(ctx, firstPause<<(attempt-1))
	}
}

func mayPass(err error) bool {
	if answer, ok := errors.AsType[minio.ErrorResponse](err); ok {
		return answer.StatusCode >= http.StatusInternalServerError && answer.StatusCode != http.StatusNotImplemented ||
			slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}, answer.StatusCode) ||
			slices.Contains([]string{"RequestTimeout", "IncompleteBody", "BadDigest", "ExpiredToken", "Throttling"}, answer.Code)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !untrusted && !errors.Is(err, errTooLarge) && !errors.Is(err, errNoCredentials)
}

func impatientTransport(secure bool, limit time.Duration) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: limit}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatientConn{conn, limit}, nil
	}
	return transport, nil
}

// impatientConn fails once nothing has moved either way for a time.
type impatientConn struct {
	net.Conn
	limit time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.limit)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.limit)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
