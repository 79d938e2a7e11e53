package process

import (
	"bufio"
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	maxMessage = 256 << 10 // bytes from the marker to the end of its line
	tailLines  = 20
	tailWidth  = 240
)

// We keep the writing end of each pipe and send these lines down it. They arrive
// after all that the child has written so far, so a log never depends on timing.
const (
	clearLine = "\x00conform clear"
	tailLine  = "\x00conform tail"
)

// stream reads one of the child's outputs as fast as it is written, and keeps the end.
type stream struct {
	reader, writer *os.File
	dir            string
	tails          chan [][]byte
}

// newStream sends the lines that hold the marker to messages, unless that is nil.
func newStream(dir string, messages chan<- []byte) (*stream, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s := &stream{reader, writer, dir, make(chan [][]byte, 1)}
	go s.read(messages)
	return s, nil
}

func (s *stream) read(messages chan<- []byte) {
	defer close(s.tails)
	scanner := bufio.NewScanner(s.reader)
	scanner.Buffer(make([]byte, 64<<10), 2*maxMessage)
	scanner.Split(scanBoundedLines)
	var kept [][]byte
	ownProgram := []byte(filepath.Join(s.dir, programFolder))
	for scanner.Scan() {
		switch line := scanner.Bytes(); {
		case string(line) == clearLine:
			kept = nil
		case string(line) == tailLine:
			s.tails <- kept
		case messages != nil && bytes.Contains(line, []byte(marker)):
			select {
			case messages <- bytes.Clone(line):
			default: // one is waiting already, and only one was asked for
			}
		case bytes.Contains(line, ownProgram): // our frames of a stack dump would crowd out the engine's words
		case len(line) > 0:
			kept = append(kept[max(0, len(kept)+1-tailLines):], bytes.Clone(line[:min(len(line), 4*tailWidth)]))
		}
	}
}

// scanBoundedLines breaks an endless line where no message can be cut in two.
func scanBoundedLines(data []byte, atEOF bool) (int, []byte, error) {
	advance, line, err := bufio.ScanLines(data, atEOF)
	if advance == 0 && len(data) >= 2*maxMessage {
		return maxMessage, data[:maxMessage], nil
	}
	return advance, line, err
}

func (s *stream) clear() { _, _ = s.writer.WriteString("\n" + clearLine + "\n") }

// tail waits for all that has been written, and returns its last lines, indented.
func (s *stream) tail() []string {
	if _, err := s.writer.WriteString("\n" + tailLine + "\n"); err != nil {
		return nil
	}
	var lines []string
	for _, line := range <-s.tails {
		lines = append(lines, "  "+clip(reproducible(string(line), s.dir), tailWidth))
	}
	return lines
}

func (s *stream) close() {
	s.writer.Close()
	s.reader.Close()
}

var address = regexp.MustCompile(`\b0x[0-9a-fA-F]{12,16}\b`)

// reproducible removes what differs between two runs: the private folder and addresses.
func reproducible(text, dir string) string {
	return address.ReplaceAllString(strings.ReplaceAll(text, dir, "<tmp>"), "0x…")
}

func clip(text string, size int) string {
	if len(text) > size {
		text = text[:size] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
