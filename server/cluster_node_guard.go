package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"

	"cairn/conf"
	"cairn/server/acl"
)

// busGuard holds other nodes to the rules for clients.
type busGuard struct{ server *Server }

// clusterCredentials fall back to requirepass, since the nodes of a cluster usually share it.
func clusterCredentials(config *conf.Config) (user, password string) {
	return config.Replication.User, cmp.Or(config.Replication.Password, config.RequirePass)
}

func (g busGuard) Credentials() (user, password string) {
	return clusterCredentials(g.server.config.Load())
}

func (g busGuard) Admit(from net.IP, user, password string) error {
	access := &g.server.access
	if g.server.config.Load().ProtectedMode && access.users.Default().User().NoPassword() && !from.IsLoopback() {
		return errors.New("it is in protected mode, and has no password")
	}
	account := access.users.Authenticate([]byte(cmp.Or(user, "default")), []byte(password))
	if account == nil && access.isOpen() {
		account = access.users.Default()
	}
	if account == nil {
		return errors.New("masteruser and masterauth are wrong or missing")
	}
	// Whoever may use the bus can change the cluster in any way.
	meet := [][]byte{[]byte("cluster"), []byte("meet"), nil, nil}
	if judge(account.User(), subcommandsOf("cluster")["meet"], meet, 0).reason != acl.Allowed {
		return errors.New("masteruser may not run CLUSTER MEET")
	}
	return nil
}

// ServingTLS always asks for a certificate, as Redis's bus does.
func (g busGuard) ServingTLS() *tls.Config {
	if !g.server.config.Load().Cluster.TLS {
		return nil
	}
	config := cmp.Or(g.server.access.tls.Load().Clone(), &tls.Config{}) // Without a certificate every handshake fails.
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return config
}

func (g busGuard) DialingTLS() (*tls.Config, error) {
	if config := g.server.config.Load(); config.Cluster.TLS {
		return dialingTLS(config)()
	}
	return nil, nil
}
