package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cairn/conf"
)

// tlsListener marks a socket whose connections begin with a handshake.
type tlsListener struct{ net.Listener }

func isTLSSetting(change conf.Pair) bool {
	return strings.HasPrefix(strings.ToLower(change.Name), "tls-")
}

var clientAuthModes = map[string]tls.ClientAuthType{
	"no": tls.NoClientCert, "optional": tls.VerifyClientCertIfGiven, "yes": tls.RequireAndVerifyClientCert,
}

// LoadTLS reads the certificates for the connections to come. If it fails, it changes nothing.
func (n *Network) LoadTLS(config *conf.Config) error {
	settings := config.TLS
	if settings.Port == 0 {
		return nil
	}
	if settings.CertFile == "" || settings.KeyFile == "" {
		return errors.New("tls-port needs tls-cert-file and tls-key-file")
	}
	certificate, err := tls.LoadX509KeyPair(config.Path(settings.CertFile), config.Path(settings.KeyFile))
	if err != nil {
		return fmt.Errorf("tls-cert-file and tls-key-file: %w", err)
	}
	next := &tls.Config{
		Certificates: []tls.Certificate{certificate}, ClientAuth: clientAuthModes[settings.AuthClients],
		// A ticket would live for days, whatever the tls-session settings say.
		SessionTicketsDisabled: true,
	}
	if next.MinVersion, next.MaxVersion, err = parseProtocols(settings.Protocols); err != nil {
		return err
	}
	if next.ClientCAs, err = loadAuthorities(config); err != nil {
		return err
	}
	n.tls.Store(next)
	return nil
}

var tlsVersions = map[string]uint16{
	"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

func parseProtocols(text string) (lowest, highest uint16, err error) {
	var versions []uint16
	for _, name := range strings.Fields(text) {
		version, known := tlsVersions[strings.ToLower(name)]
		if !known {
			return 0, 0, fmt.Errorf("tls-protocols: %q is not TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3", name)
		}
		versions = append(versions, version)
	}
	if versions == nil {
		return tls.VersionTLS12, tls.VersionTLS13, nil
	}
	slices.Sort(versions)
	versions = slices.Compact(versions)
	lowest, highest = versions[0], versions[len(versions)-1]
	if int(highest-lowest) >= len(versions) {
		return 0, 0, errors.New("tls-protocols: the versions must be adjacent")
	}
	return lowest, highest, nil
}

// rehashedName is what OpenSSL looks for in a directory. Redis trusts no other file there.
var rehashedName = regexp.MustCompile(`^[0-9a-f]{8}\.\d+$`)

// loadAuthorities never returns a nil pool, which would stand for the system's authorities.
func loadAuthorities(config *conf.Config) (*x509.CertPool, error) {
	var paths []string
	if name := config.TLS.CACertFile; name != "" {
		paths = append(paths, config.Path(name))
	}
	if name := config.TLS.CACertDir; name != "" {
		entries, err := os.ReadDir(config.Path(name))
		if err != nil {
			return nil, fmt.Errorf("tls-ca-cert-dir: %w", err)
		}
		for _, entry := range entries {
			if rehashedName.MatchString(entry.Name()) {
				paths = append(paths, filepath.Join(config.Path(name), entry.Name()))
			}
		}
	}
	if paths == nil && config.TLS.AuthClients != "no" {
		return nil, errors.New("tls-auth-clients needs tls-ca-cert-file, or a tls-ca-cert-dir prepared by openssl rehash")
	}
	pool := x509.NewCertPool()
	for _, path := range paths {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("read a certificate authority: %w", err)
		}
		if !pool.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", path)
		}
	}
	return pool, nil
}

// ServingTLS returns a copy of what LoadTLS has loaded, or nil.
func (n *Network) ServingTLS() *tls.Config { return n.tls.Load().Clone() }
