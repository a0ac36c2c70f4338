package cli

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/text/describe"
)

// Format is the value of the -o flag.
type Format string

// The output formats.
const (
	FormatTable Format = "table"
	FormatJSON  Format = "json"
)

// OutputFlag gives a command the -o flag.
func OutputFlag(cmd *cobra.Command) *Format {
	format := FormatTable
	cmd.Flags().VarP(&format, "output", "o", "output format: table or json")
	return &format
}

// JSON reports whether JSON was asked for.
func (f *Format) JSON() bool { return *f == FormatJSON }

func (f *Format) String() string { return string(*f) }

// Type names the flag's value in help.
func (f *Format) Type() string { return "format" }

// Set takes the flag's value.
func (f *Format) Set(value string) error {
	if Format(value) != FormatTable && Format(value) != FormatJSON {
		return errors.New("use table or json")
	}
	*f = Format(value)
	return nil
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
