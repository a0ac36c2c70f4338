package cli

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
)

// Format is the value of the -o flag.
type Format string

// The output formats. Every command has the first two.
const (
	FormatTable    Format = "table"
	FormatJSON     Format = "json"
	FormatCSV      Format = "csv"
	FormatMarkdown Format = "markdown"
)

// OutputFlag gives a command the -o flag, with any more formats that it has.
func OutputFlag(cmd *cobra.Command, more ...Format) *Format {
	flag := &formatFlag{FormatTable, append([]Format{FormatTable, FormatJSON}, more...)}
	cmd.Flags().VarP(flag, "output", "o", "output format: "+flag.choices())
	return &flag.chosen
}

// JSON reports whether JSON was asked for.
func (f *Format) JSON() bool { return *f == FormatJSON }

type formatFlag struct {
	chosen  Format
	allowed []Format
}

func (f *formatFlag) String() string { return string(f.chosen) }

func (f *formatFlag) Type() string { return "format" }

func (f *formatFlag) Set(value string) error {
	if !slices.Contains(f.allowed, Format(value)) {
		return errors.New("use " + f.choices())
	}
	f.chosen = Format(value)
	return nil
}

func (f *formatFlag) choices() string {
	names, last := phrase.Each(f.allowed, func(format Format) string { return string(format) }), len(f.allowed)-1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// WriteJSON writes one indented JSON document.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Table writes aligned columns. Nothing is written before Flush.
type Table struct {
	columns *tabwriter.Writer
	err     error
}

// NewTable starts a table, with a header row if headers are given.
func NewTable(w io.Writer, headers ...string) *Table {
	table := &Table{columns: tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	if len(headers) > 0 {
		table.Row(headers...)
	}
	return table
}

// Row adds a row. The cells may hold anyone's text: they go through describe.Clean.
func (t *Table) Row(cells ...string) {
	printable := make([]string, len(cells))
	for i, cell := range cells {
		printable[i] = describe.Clean(cell)
	}
	if _, err := io.WriteString(t.columns, strings.Join(printable, "\t")+"\n"); err != nil {
		t.err = err
	}
}

// Flush writes the table, and returns any error met on the way.
func (t *Table) Flush() error {
	if err := t.columns.Flush(); err != nil {
		return err
	}
	return t.err
}
