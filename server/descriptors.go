package server

import (
	"fmt"

	"cairn/conf"
	"cairn/storage"
)

// otherDescriptors are for listeners, the metrics' connections, logs, saves and links to other servers.
const otherDescriptors = 64

// sharedDescriptors is what storage leaves for clients and the files of their replies.
func sharedDescriptors() int {
	return storage.DescriptorLimit() - storage.Descriptors() - otherDescriptors
}

// clientCapacity is the highest maxclients that the limit of open files allows.
func clientCapacity() int {
	shared := sharedDescriptors()
	return shared - max(shared/8, 8)
}

// fitMaxClients lowers maxclients at the start, as Redis does.
func (s *Server) fitMaxClients(config *conf.Config) (*conf.Config, error) {
	capacity := clientCapacity()
	switch {
	case config.MaxClients <= capacity:
		return config, nil
	case capacity < 1:
		return nil, fmt.Errorf("the limit of %d open files is too low: raise ulimit -n to at least 256", storage.DescriptorLimit())
	}
	s.log.Warn("maxclients was lowered to fit the limit of open files; raise ulimit -n for more",
		"maxclients", capacity, "open_files", storage.DescriptorLimit())
	return config.With(conf.Pair{Name: "maxclients", Value: fmt.Sprint(capacity)})
}

// checkMaxClients is for CONFIG SET.
func checkMaxClients(previous, next *conf.Config) error {
	if capacity := clientCapacity(); next.MaxClients > max(capacity, previous.MaxClients) {
		return conf.SetFailed("maxclients", fmt.Sprintf("The operating system is not able to handle the specified number of clients, try with %d", capacity))
	}
	return nil
}

// maxHandshakes is how many TLS connections may be on their way to becoming clients.
func (s *Server) maxHandshakes() int64 {
	const toBeRefused = 4 // So that even a full server can say that it is.
	return int64(min(s.config.Load().MaxClients, clientCapacity()-s.clients.count()+toBeRefused))
}
