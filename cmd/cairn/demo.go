package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"cairn/codec"
	"cairn/conf"
	"cairn/server"
)

const (
	demoShards   = 3
	demoHost     = "127.0.0.1"
	demoPatience = time.Minute
)

func clusterCommand() *cobra.Command {
	var firstPort int
	demo := &cobra.Command{
		Use:   "demo",
		Short: "Run three primaries and three replicas on loopback until Ctrl-C, and then delete their data",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			signalled, stopListening := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP, os.Interrupt)
			defer stopListening()
			if err := runDemo(signalled, firstPort, command.OutOrStdout(), command.ErrOrStderr()); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		},
	}
	demo.Flags().IntVar(&firstPort, "port", 7001, "the first of six ports in a row; 0 takes any free ones")
	cluster := &cobra.Command{Use: "cluster", Short: "Try cluster mode", Args: cobra.NoArgs}
	cluster.AddCommand(demo)
	return cluster
}

// demoNode is a server within this process. Node i+demoShards is the replica of node i.
type demoNode struct {
	*server.Server
	port, busPort int
	client        *redis.Client
}

func runDemo(ctx context.Context, firstPort int, stdout, stderr io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "cairn-demo-")
	if err != nil {
		return err
	}
	var nodes []*demoNode
	defer func() { err = cmp.Or(stopDemo(nodes), os.RemoveAll(dir), err) }()
	log := slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	for i := range 2 * demoShards {
		node := &demoNode{port: firstPort + i, busPort: firstPort + i + 10000}
		if firstPort == 0 {
			if node.port, node.busPort, err = freePorts(); err != nil {
				return err
			}
		}
		if err := node.start(filepath.Join(dir, strconv.Itoa(node.port)), log.With("node", node.port)); err != nil {
			return err
		}
		nodes = append(nodes, node)
	}
	if err := formDemo(ctx, nodes); err != nil {
		return fmt.Errorf("form the cluster: %w", err)
	}
	if _, err := io.WriteString(stdout, describeDemo(nodes)); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func freePorts() (first, second int, err error) {
	var ports [2]int
	for i := range ports {
		listener, err := net.Listen("tcp", demoHost+":0")
		if err != nil {
			return 0, 0, err
		}
		defer func() { _ = listener.Close() }() // It was never used.
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports[0], ports[1], nil
}

func (n *demoNode) start(dir string, log *slog.Logger) error {
	config, _, err := conf.Load([]string{
		"--cluster-enabled", "yes", "--cluster-node-timeout", "2000", "--maxmemory", "128mb", "--dir", dir,
		"--bind", demoHost, "--port", strconv.Itoa(n.port), "--cluster-port", strconv.Itoa(n.busPort),
	}, nil)
	if err == nil {
		n.Server, err = server.Start(server.Options{Config: config, Log: log})
	}
	if err == nil {
		n.client = redis.NewClient(&redis.Options{Addr: net.JoinHostPort(demoHost, strconv.Itoa(n.port)), ReadTimeout: demoPatience})
	}
	return err
}

func demoSlots(shard int) (first, last int) {
	return shard * codec.Slots / demoShards, (shard+1)*codec.Slots/demoShards - 1
}

// formDemo does what redis-cli --cluster create does.
func formDemo(ctx context.Context, nodes []*demoNode) error {
	ctx, cancel := context.WithTimeout(ctx, demoPatience)
	defer cancel()
	for shard, node := range nodes[:demoShards] {
		first, last := demoSlots(shard)
		if err := node.client.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", first, last).Err(); err != nil {
			return err
		}
	}
	for _, node := range nodes[1:] {
		if err := node.client.Do(ctx, "CLUSTER", "MEET", demoHost, nodes[0].port, nodes[0].busPort).Err(); err != nil {
			return err
		}
	}
	for _, node := range nodes {
		if err := node.await(ctx, "cluster_state:ok", fmt.Sprint("cluster_known_nodes:", len(nodes))); err != nil {
			return err
		}
	}
	for shard, replica := range nodes[demoShards:] {
		primary, err := nodes[shard].client.ClusterMyID(ctx).Result()
		if err = cmp.Or(err, replica.client.ClusterReplicate(ctx, primary).Err()); err != nil {
			return err
		}
	}
	for _, replica := range nodes[demoShards:] {
		if err := replica.await(ctx, "cluster_shards_without_in_sync_replica:0"); err != nil {
			return err
		}
	}
	return nil
}

// await repeats CLUSTER INFO until it has all the lines.
func (n *demoNode) await(ctx context.Context, lines ...string) error {
	for _, line := range lines {
		for {
			answer, err := n.client.ClusterInfo(ctx).Result()
			if err != nil {
				return fmt.Errorf("wait for %s on port %d: %w", line, n.port, err)
			} else if strings.Contains(answer, line+"\r\n") {
				break
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return nil
}

func describeDemo(nodes []*demoNode) string {
	var text strings.Builder
	for shard, primary := range nodes[:demoShards] {
		first, last := demoSlots(shard)
		fmt.Fprintf(&text, "slots %5d-%-5d  primary %s:%d  replica %s:%d\n", first, last, demoHost, primary.port, demoHost, nodes[demoShards+shard].port)
	}
	fmt.Fprintf(&text, `
The cluster is ready. Ctrl-C ends it and deletes its data.

  redis-cli -c -p %[1]d set greeting hello
  redis-cli -p %[2]d shutdown    # its replica takes over
  redis-cli -c -p %[1]d get greeting
`, nodes[0].port, nodes[demoShards-1].port)
	return text.String()
}

func stopDemo(nodes []*demoNode) error {
	failures := make([]error, len(nodes))
	var stopped sync.WaitGroup
	for i, node := range nodes {
		stopped.Go(func() {
			node.Shutdown()
			failures[i] = cmp.Or(node.Wait(), node.client.Close())
		})
	}
	stopped.Wait()
	return errors.Join(failures...)
}
