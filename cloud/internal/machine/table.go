package machine

import (
	_ "embed"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// The program in cloud/aws/internal/gencatalog writes this file, and says where its figures come from.
//
//go:embed us-east-1.csv
var builtinTable string

// BuiltinRegion is the region of the built-in table's prices and zones.
const BuiltinRegion = "us-east-1"

// BuiltinRows parses the built-in table, which is sorted by name.
func BuiltinRows() []Row {
	rows, err := readTable(strings.NewReader(builtinTable), strings.Count(builtinTable, "\n"))
	if err != nil {
		panic("the built-in instance table is damaged: " + err.Error())
	}
	return rows
}

// Row is one line of the built-in table.
type Row struct {
	Name           string
	OnDemandMicros int64
	// Zones holds the last letter of each zone that offers the type.
	Zones string
	Spot  bool
	Spec  Spec
}

// column ties a heading to the one field that it fills.
type column struct {
	heading string
	text    *string
	number  *int64
	flag    *bool
	// These two are written with spaces between the items.
	numbers    *[]int64
	strategies *[]Strategy
}

func (r *Row) columns() []column {
	s := &r.Spec
	return []column{
		{heading: "name", text: &r.Name},
		{heading: "onDemandMicros", number: &r.OnDemandMicros},
		{heading: "zones", text: &r.Zones},
		{heading: "spot", flag: &r.Spot},
		{heading: "arch", text: &s.Arch},
		{heading: "cpus", number: &s.CPUs},
		{heading: "memoryMiB", number: &s.MemoryMiB},
		{heading: "cpuMaker", text: &s.CPUMaker},
		{heading: "cpuMHz", number: &s.CPUMHz},
		{heading: "hypervisor", text: &s.Hypervisor},
		{heading: "nests", flag: &s.Nests},
		{heading: "enis", number: &s.ENIs},
		{heading: "addressesPerENI", number: &s.AddressesPerENI},
		{heading: "branchENIs", number: &s.BranchENIs},
		{heading: "efas", number: &s.EFAs},
		{heading: "networkMbps", number: &s.NetworkMbps},
		{heading: "encryptsTransit", flag: &s.EncryptsTransit},
		{heading: "localGB", number: &s.LocalGB},
		{heading: "localNVMe", flag: &s.LocalNVMe},
		{heading: "ebsMbps", number: &s.EBSMbps},
		{heading: "ebsAttachments", number: &s.EBSAttachments},
		{heading: "ebsShared", flag: &s.EBSShared},
		{heading: "gpuName", text: &s.GPUName},
		{heading: "gpuMaker", text: &s.GPUMaker},
		{heading: "gpus", number: &s.GPUs},
		{heading: "gpuMemoryMiB", number: &s.GPUMemoryMiB},
		{heading: "acceleratorName", text: &s.AcceleratorName},
		{heading: "acceleratorMaker", text: &s.AcceleratorMaker},
		{heading: "accelerators", number: &s.Accelerators},
		{heading: "neuronCores", number: &s.NeuronCores},
		{heading: "furtherCards", numbers: &s.FurtherCards},
		{heading: "noUEFI", flag: &s.NoUEFI},
		{heading: "noENA", flag: &s.NoENA},
		{heading: "noPlacement", strategies: &s.NoPlacement},
	}
}

// WriteTable writes rows as CSV. Zero and false are left empty.
func WriteTable(w io.Writer, rows []Row) error {
	var row Row
	columns := row.columns()
	records := make([][]string, 1, len(rows)+1)
	for _, c := range columns {
		records[0] = append(records[0], c.heading)
	}
	for _, row = range rows {
		record := make([]string, len(columns))
		for i, c := range columns {
			switch {
			case c.text != nil:
				record[i] = *c.text
			case c.number != nil && *c.number != 0:
				record[i] = strconv.FormatInt(*c.number, 10)
			case c.flag != nil && *c.flag:
				record[i] = "y"
			case c.numbers != nil:
				record[i] = strings.Trim(fmt.Sprint(*c.numbers), "[]")
			case c.strategies != nil:
				record[i] = strings.Trim(fmt.Sprint(*c.strategies), "[]")
			}
		}
		records = append(records, record)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// readTable is the inverse of WriteTable.
func readTable(r io.Reader, sizeHint int) ([]Row, error) {
	var row Row
	columns := row.columns()
	reader := csv.NewReader(r)
	reader.ReuseRecord, reader.FieldsPerRecord = true, len(columns)
	if _, err := reader.Read(); err != nil {
		return nil, err
	}
	rows := make([]Row, 0, sizeHint)
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		row = Row{}
		for i := range columns {
			if err := columns[i].read(record[i]); err != nil {
				return nil, fmt.Errorf("%s of %s: %w", columns[i].heading, row.Name, err)
			}
		}
		rows = append(rows, row)
	}
}

func (c *column) read(cell string) (err error) {
	switch {
	case cell == "":
	case c.text != nil:
		*c.text = cell
	case c.flag != nil:
		*c.flag = true
	case c.number != nil:
		*c.number, err = strconv.ParseInt(cell, 10, 64)
	case c.strategies != nil:
		for word := range strings.FieldsSeq(cell) {
			*c.strategies = append(*c.strategies, Strategy(word))
		}
	default:
		for word := range strings.FieldsSeq(cell) {
			number, err := strconv.ParseInt(word, 10, 64)
			if err != nil {
				return err
			}
			*c.numbers = append(*c.numbers, number)
		}
	}
	return err
}
