// Command cairn is a Redis-compatible server that keeps its data on disk.
package main

import (
	"fmt"
	"io"
	"os"
)

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

// run returns the exit code.
func run(args []string, stdout, stderr io.Writer) int {
	root := serveCommand()
	root.AddCommand(checkCommand(), repairCommand(), importCommand(), exportCommand(), backupCommand(), restoreCommand(), clusterCommand())
	root.AddCommand(compareCommand())
	root.SilenceErrors, root.SilenceUsage, root.CompletionOptions.DisableDefaultCmd = true, true, true
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.Execute(); err != nil {
		_, _ = fmt.Fprintln(stderr, "cairn:", err) // The exit code tells of the failure too.
		return exitCodeOf(err)
	}
	return 0
}
