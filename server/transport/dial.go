package transport

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"cairn/conf"
)

// DialingTLS is for connections to other servers. It reads the files anew each time.
// As in Redis, the other side's certificate must come from a trusted authority, but may bear any name.
func DialingTLS(config *conf.Config) func() (*tls.Config, error) {
	return func() (*tls.Config, error) {
		authorities, err := loadAuthorities(config)
		if err != nil {
			return nil, err
		}
		dialing := &tls.Config{
			InsecureSkipVerify: true, //nolint:gosec // VerifyConnection checks the chain.
			VerifyConnection: func(state tls.ConnectionState) error {
				options := x509.VerifyOptions{Roots: authorities, Intermediates: x509.NewCertPool()}
				for _, certificate := range state.PeerCertificates[1:] {
					options.Intermediates.AddCert(certificate)
				}
				_, err := state.PeerCertificates[0].Verify(options)
				return err
			},
		}
		if dialing.MinVersion, dialing.MaxVersion, err = parseProtocols(config.TLS.Protocols); err != nil {
			return nil, err
		}
		if cert := cmp.Or(config.Replication.ClientCertFile, config.TLS.CertFile); cert != "" {
			key := cmp.Or(config.Replication.ClientKeyFile, config.TLS.KeyFile)
			certificate, err := tls.LoadX509KeyPair(config.Path(cert), config.Path(key))
			if err != nil {
				return nil, fmt.Errorf("load the certificate for other servers: %w", err)
			}
			dialing.Certificates = []tls.Certificate{certificate}
		}
		return dialing, nil
	}
}
