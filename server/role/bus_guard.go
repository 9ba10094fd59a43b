package role

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"strings"

	"cairn/conf"
	"cairn/server/access"
	"cairn/server/executor"
	"cairn/server/transport"
)

// busGuard holds other nodes to the rules for clients.
type busGuard struct {
	executor *executor.Executor
	network  *transport.Network
}

// clusterCredentials fall back to requirepass, since the nodes of a cluster usually share it.
func clusterCredentials(config *conf.Config) (user, password string) {
	return config.Replication.User, cmp.Or(config.Replication.Password, config.RequirePass)
}

func (g busGuard) Credentials() (user, password string) {
	return clusterCredentials(g.executor.Config.Load())
}

func (g busGuard) Admit(from net.IP, user, password string) error {
	control := g.executor.Access
	if control.Shuns(&net.TCPAddr{IP: from}, g.executor.Config.Load()) {
		return errors.New("it is in protected mode, and has no password")
	}
	account := control.Users.Authenticate([]byte(cmp.Or(user, "default")), []byte(password))
	if account == nil && control.IsOpen() {
		account = control.Users.Default()
	}
	if account == nil {
		return errors.New("masteruser and masterauth are wrong or missing")
	}
	// Whoever may use the bus can change the cluster in any way.
	for _, row := range g.executor.Table.All() {
		if !row.GrantsBus {
			continue
		}
		words := strings.ReplaceAll(row.FullName, "|", " ")
		if !access.Judge(account.User(), row, bytes.Fields([]byte(words)), 0, 0).Allows() {
			return errors.New("masteruser may not run " + strings.ToUpper(words))
		}
	}
	return nil
}

// ServingTLS always asks for a certificate, as Redis's bus does.
func (g busGuard) ServingTLS() *tls.Config {
	if !g.executor.Config.Load().Cluster.TLS {
		return nil
	}
	config := cmp.Or(g.network.ServingTLS(), &tls.Config{}) // Without a certificate every handshake fails.
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return config
}

func (g busGuard) DialingTLS() (*tls.Config, error) {
	if config := g.executor.Config.Load(); config.Cluster.TLS {
		return transport.DialingTLS(config)()
	}
	return nil, nil
}
