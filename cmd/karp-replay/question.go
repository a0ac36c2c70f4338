package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/replay/whatif"
)

// changeFlags gives a command the flags that state a change, and returns a function that reads the settings.
func changeFlags(cmd *cobra.Command, manifests *[]string) func() (map[string]string, error) {
	flags := cmd.Flags()
	flags.StringArrayVarP(manifests, "filename", "f", nil, "changed manifests: a file, a folder, or - for standard input; may be repeated")
	pairs := flags.StringArray("set", nil, "a changed setting or feature gate, as NAME=VALUE; may be repeated")
	guard := flags.Bool("guard", false, "turn the churn guard on, or off with --guard=false (default as recorded)")
	return func() (map[string]string, error) {
		settings := map[string]string{}
		for _, pair := range *pairs {
			name, value, found := strings.Cut(pair, "=")
			if !found {
				return nil, fmt.Errorf("--set takes NAME=VALUE, not %q", pair)
			}
			settings[name] = value
		}
		if flags.Changed("guard") {
			settings["guard"] = strconv.FormatBool(*guard)
		}
		return settings, nil
	}
}

// questionFlags is changeFlags with a span of time.
func questionFlags(cmd *cobra.Command, sinceUsage string) func() (whatif.Question, error) {
	var question whatif.Question
	readSettings := changeFlags(cmd, &question.Manifests)
	cmd.Flags().StringVar(&question.Since, "since", "", sinceUsage)
	cmd.Flags().StringVar(&question.Until, "until", "", "where to stop (default the log's end)")
	return func() (_ whatif.Question, err error) {
		question.Stdin = cmd.InOrStdin()
		question.Settings, err = readSettings()
		return question, err
	}
}
