package tree

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
)

const itemBatchBytes = 64 << 10

type listPlace int

const (
	outsideItems listPlace = iota
	afterItemsKey
	insideItems
)

// splitter cuts YAML into documents, and a large List into batches of items, by lines alone. The
// YAML parser holds a whole document in memory, and gives up on the stream at its first error.
type splitter struct {
	*Parser
	sink Sink
	line int

	text       []byte
	firstLine  int
	rootIndent int

	place      listPlace
	itemIndent int
	// Where the items that are not parsed yet begin in text, and on which line.
	itemsAt, itemsLine int
	streaming          bool
}

func (p *Parser) readYAML(in io.Reader, sink Sink) error {
	s := splitter{Parser: p, sink: sink, firstLine: 1, rootIndent: -1}
	scanner := bufio.NewScanner(in)
	scanner.Buffer(make([]byte, 64<<10), maxObjectBytes)
	scanner.Split(scanLine)
	for scanner.Scan() {
		s.line++
		// Joining files with cat leaves their byte order marks in the middle.
		if err := s.take(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff"))); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return tooLarge(s.line + 1)
	}
	if err := scanner.Err(); err != nil {
		return err
	}
	return s.endDocument()
}

// scanLine splits at each of YAML's line ends: LF, CRLF and CR.
func scanLine(data []byte, atEOF bool) (int, []byte, error) {
	for i, b := range data {
		switch {
		case b > '\r':
		case b == '\r' && i+1 == len(data) && !atEOF:
			return 0, nil, nil
		case b == '\r' && i+1 < len(data) && data[i+1] == '\n':
			return i + 2, data[:i], nil
		case b == '\r' || b == '\n':
			return i + 1, data[:i], nil
		}
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (s *splitter) take(line []byte) error {
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	trimmed := bytes.TrimSpace(content)
	atRoot := s.rootIndent < 0 || indent <= s.rootIndent
	var err error
	switch {
	case len(trimmed) == 0 || trimmed[0] == '#':
		if atRoot {
			// YAML refuses a tab even on a line that says nothing.
			line = trimmed
		}
	case s.rootIndent < 0 && bytes.HasPrefix(content, []byte("%YAML")):
		line = nil
	case atRoot && (startsWithWord(content, "---") || startsWithWord(content, "...")):
		err = s.endDocument()
		line = bytes.TrimSpace(content[len("---"):])
		if len(line) > 0 && line[0] != '#' {
			s.rootIndent = 0
		}
	default:
		err = s.followItems(content, indent)
	}
	if err != nil {
		return err
	}
	s.text = append(append(s.text, line...), '\n')
	if len(s.text) > maxObjectBytes {
		return tooLarge(s.firstLine)
	}
	return nil
}

func startsWithWord(content []byte, word string) bool {
	rest, found := bytes.CutPrefix(content, []byte(word))
	return found && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t')
}

// followItems keeps track of a root key `items`, and parses its entries early once they are many.
func (s *splitter) followItems(content []byte, indent int) error {
	if s.rootIndent < 0 {
		s.rootIndent = indent
	}
	entry := startsWithWord(content, "-")
	switch {
	case s.place == afterItemsKey && entry:
		s.place, s.itemIndent, s.itemsAt, s.itemsLine = insideItems, indent, len(s.text), s.line
	case s.place == insideItems && entry && indent == s.itemIndent:
		s.streaming = s.streaming || len(s.text) > wholeListBytes
		if len(s.text)-s.itemsAt > itemBatchBytes {
			return s.streamItems()
		}
	case indent <= s.rootIndent:
		err := s.streamItems()
		s.place = outsideItems
		if startsWithWord(content, "items:") || startsWithWord(content, `"items":`) {
			s.place = afterItemsKey
		}
		return err
	case s.place == afterItemsKey:
		s.place = outsideItems
	}
	return nil
}

func (s *splitter) streamItems() error {
	if !s.streaming || s.place != insideItems {
		return nil
	}
	batch, line := s.text[s.itemsAt:], s.itemsLine
	s.text, s.itemsLine = s.text[:s.itemsAt], s.line
	return s.parse(batch, line)
}

func (s *splitter) endDocument() error {
	err := s.streamItems()
	if err == nil {
		err = s.countDocument(s.line)
	}
	if err == nil && s.rootIndent >= 0 {
		err = s.parse(s.text, s.firstLine)
	}
	*s = splitter{Parser: s.Parser, sink: s.sink, line: s.line, text: s.text[:0], firstLine: s.line, rootIndent: -1}
	return err
}

func (s *splitter) parse(text []byte, firstLine int) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, rest yaml.Node
	err := decoder.Decode(&document)
	if err == nil {
		// The parser ends a document, without an error, at a line that is indented less than its first.
		if err = decoder.Decode(&rest); err == nil {
			err = errors.New("did not find expected <document start>")
		}
	}
	if !errors.Is(err, io.EOF) {
		return s.reportSyntax(err, text, firstLine)
	}
	if len(document.Content) == 0 {
		return nil
	}
	if err := s.Resolve(&document, firstLine-1); err != nil {
		return err
	}
	return s.sink.Document(document.Content[0], nil)
}
