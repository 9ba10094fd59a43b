package client

import (
	"fmt"
	"log/slog"

	"cairn/conf"
	"cairn/server/transport"
	"cairn/storage"
)

// otherDescriptors are for listeners, the metrics' connections, logs, saves and links to other servers.
const otherDescriptors = 64

// sharedDescriptors is what storage leaves for clients and the files of their replies.
func sharedDescriptors() int {
	return storage.DescriptorLimit() - storage.Descriptors() - transport.Descriptors() - otherDescriptors
}

// clientCapacity is the highest maxclients that the limit of open files allows.
func clientCapacity() int {
	shared := sharedDescriptors()
	return shared - max(shared/8, 8)
}

// FitMaxClients lowers maxclients at the start, as Redis does.
func FitMaxClients(config *conf.Config, log *slog.Logger) (*conf.Config, error) {
	capacity := clientCapacity()
	switch {
	case config.MaxClients <= capacity:
		return config, nil
	case capacity < 1:
		return nil, fmt.Errorf("the limit of %d open files is too low: raise ulimit -n to at least 256", storage.DescriptorLimit())
	}
	log.Warn("maxclients was lowered to fit the limit of open files; raise ulimit -n for more",
		"maxclients", capacity, "open_files", storage.DescriptorLimit())
	return config.With(conf.Pair{Name: "maxclients", Value: fmt.Sprint(capacity)})
}

// CheckMaxClients is for CONFIG SET.
func CheckMaxClients(previous, next *conf.Config) error {
	if capacity := clientCapacity(); next.MaxClients > max(capacity, previous.MaxClients) {
		return conf.SetFailed("maxclients", fmt.Sprintf("The operating system is not able to handle the specified number of clients, try with %d", capacity))
	}
	return nil
}

// maxHandshakes is how many TLS connections may be on their way to becoming clients.
func (d *Door) maxHandshakes() int64 {
	const toBeRefused = 4 // So that even a full server can say that it is.
	return int64(min(d.executor.Config.Load().MaxClients, clientCapacity()-d.executor.Sessions.Count()+toBeRefused))
}
