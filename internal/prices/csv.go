package prices

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxTitleRows is how far down the header may be.
const maxTitleRows = 50

// readCSV takes the separator with which it finds a header.
func readCSV(text []byte) (*table, error) {
	// Excel for Mac ends lines with a bare CR.
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	for _, separator := range ",;\t|" {
		reader := csv.NewReader(bytes.NewReader(text))
		reader.Comma, reader.Comment, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, '#', -1, separator != '\t'
		if header := findHeader(reader); header != nil {
			return readRecords(reader, header)
		}
	}
	return nil, errors.New(`no header names a machine type and a price; begin with a line such as "machine type,capacity,hourly", and save the file as "CSV UTF-8" or name it .yaml`)
}

func isTotal(cells []string) bool {
	return slices.Contains([]string{"total", "totals", "subtotal", "grand total", "sum"}, strings.Join(words(cells[0]), " "))
}

func findHeader(reader *csv.Reader) []string {
	for range maxTitleRows {
		names, err := reader.Read()
		holds := func(wanted field) bool {
			return slices.ContainsFunc(names, func(name string) bool { return parseColumn(name).field == wanted })
		}
		if err == nil && holds(machineField) && holds(priceField) {
			return names
		}
	}
	return nil
}

func readRecords(reader *csv.Reader, header []string) (*table, error) {
	columns, err := parseColumns(header)
	if err != nil {
		return nil, err
	}
	t := &table{pointIsDecimal: reader.Comma != ';'}
	for i, c := range columns {
		if c.field == unknownField && strings.TrimSpace(header[i]) != "" {
			t.warnings = append(t.warnings, fmt.Sprintf("the column %q is not used", header[i]))
		}
	}
	var priceless []int
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		switch {
		case strings.TrimSpace(strings.Join(cells, "")) == "", slices.Equal(cells, header), isTotal(cells):
		case len(cells) > len(header):
			return nil, fmt.Errorf("line %d has %d cells and the header has %d; put quotes around a value that holds a %q", line, len(cells), len(header), reader.Comma)
		case t.add(line, columns, cells) == 0:
			priceless = append(priceless, line)
		}
	}
	if len(priceless) > 0 {
		t.warnings = append(t.warnings, fmt.Sprintf("rows with no price are left out: %d, the first on line %d", len(priceless), priceless[0]))
	}
	return t, nil
}
