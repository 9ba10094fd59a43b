// Command cairn is a Redis-compatible server that keeps its data on disk.
package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"cairn/conf"
	"cairn/server"
)

func main() {
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "cairn:", err)
		os.Exit(1)
	}
}

func serve() error {
	config := conf.Default()
	flag.IntVar(&config.Port, "port", config.Port, "TCP port")
	flag.StringVar(&config.Dir, "dir", config.Dir, "data directory")
	flag.Parse()
	s, err := server.Start(server.Options{Config: config, Log: slog.Default()})
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	go func() {
		<-signals
		s.Shutdown()
	}()
	return s.Wait()
}
