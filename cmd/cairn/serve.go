package main

import (
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"cairn/conf"
	"cairn/server"
)

func serveCommand() *cobra.Command {
	config := conf.Default()
	var memory, fsync string
	command := &cobra.Command{Use: "cairn", RunE: func(*cobra.Command, []string) error {
		megabytes, err := strconv.ParseInt(strings.TrimSuffix(memory, "mb"), 10, 32)
		if err != nil {
			return err
		}
		config.MaxMemory, config.RelaxedSync = megabytes<<20, fsync != "always"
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
	}}
	flags := command.Flags()
	flags.IntVar(&config.Port, "port", config.Port, "TCP port")
	flags.StringSliceVar(&config.Bind, "bind", config.Bind, "addresses to listen on")
	flags.StringVar(&config.Dir, "dir", config.Dir, "data directory")
	flags.StringVar(&memory, "maxmemory", "1024mb", "memory budget, in mb")
	flags.StringVar(&fsync, "appendfsync", "always", "always or everysec")
	return command
}
