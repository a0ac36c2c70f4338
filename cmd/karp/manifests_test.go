package main

import (
	"context"
	"os"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
)

// TestManifestCommands runs the scripts for plan, lint and convert. In them, `karp STATUS ARGS...`
// runs a command and requires its exit status; `-f -` reads the file that $STDIN names.
func TestManifestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/manifests",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"karp": func(ts *testscript.TestScript, _ bool, args []string) {
				root := &cobra.Command{Use: "karp"}
				root.AddCommand(commands()...)
				root.SetOut(ts.Stdout())
				root.SetErr(ts.Stderr())
				if name := ts.Getenv("STDIN"); name != "" {
					file, err := os.Open(ts.MkAbs(name))
					ts.Check(err)
					ts.Defer(func() { ts.Check(file.Close()) })
					root.SetIn(file)
				}
				if status := strconv.Itoa(cli.Run(context.Background(), root, args[1:])); status != args[0] {
					ts.Fatalf("exit status %s, want %s", status, args[0])
				}
			},
		},
	})
}
