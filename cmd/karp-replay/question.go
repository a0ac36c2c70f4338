package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/replay/whatif"
)

// questionFlags gives a command the flags that state a change, and returns a function that reads them.
func questionFlags(cmd *cobra.Command, sinceUsage string) func() (whatif.Question, error) {
	var question whatif.Question
	flags := cmd.Flags()
	flags.StringArrayVarP(&question.Manifests, "filename", "f", nil, "changed manifests: a file, a folder, or - for standard input; may be repeated")
	pairs := flags.StringArray("set", nil, "a changed setting or feature gate, as NAME=VALUE; may be repeated")
	guard := flags.Bool("guard", false, "turn the churn guard on, or off with --guard=false (default as recorded)")
	flags.StringVar(&question.Since, "since", "", sinceUsage)
	flags.StringVar(&question.Until, "until", "", "where to stop (default the log's end)")
	return func() (whatif.Question, error) {
		question.Stdin, question.Settings = cmd.InOrStdin(), map[string]string{}
		for _, pair := range *pairs {
			name, value, found := strings.Cut(pair, "=")
			if !found {
				return question, fmt.Errorf("--set takes NAME=VALUE, not %q", pair)
			}
			question.Settings[name] = value
		}
		if flags.Changed("guard") {
			question.Settings["guard"] = strconv.FormatBool(*guard)
		}
		return question, nil
	}
}
