// Command cairn is a Redis-compatible server that keeps its data on disk.
package main

import (
	"fmt"
	"io"
	"os"
)

func main() {
	args := os.Args[1:]
	if isRedisServer(os.Args[0]) && os.Getenv(daemonVariable) == "" { // A daemon's arguments have that word already.
		args = os.Args
	}
	os.Exit(run(args, os.Stdout, os.Stderr))
}

// run returns the exit code.
func run(args []string, stdout, stderr io.Writer) int {
	root := serveCommand()
	root.AddCommand(checkConfigCommand(), keepingOwner(checkCommand()), repairCommand(), keepingOwner(importCommand()), exportCommand())
	root.AddCommand(backupCommand(), keepingOwner(restoreCommand()), clusterCommand())
	root.AddCommand(compareCommand(), moveCommand())
	root.SilenceErrors, root.SilenceUsage, root.CompletionOptions.DisableDefaultCmd = true, true, true
	root.AddCommand(inspectCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := execute(root); err != nil {
		_, _ = fmt.Fprintln(stderr, "cairn:", err) // The exit code tells of the failure too.
		return exitCodeOf(err)
	}
	return 0
}
