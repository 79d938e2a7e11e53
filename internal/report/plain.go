package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var terminalEscape = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")

// Harmless makes text from an engine or a file safe to print. It drops colour codes
// and spells out every other control character but newline and tab.
func Harmless(text string) string {
	var b strings.Builder
	for _, r := range terminalEscape.ReplaceAllString(strings.ReplaceAll(text, "\r\n", "\n"), "") {
		if unicode.IsGraphic(r) || r == '\n' || r == '\t' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	// CI runners obey these anywhere in a line of the log.
	return strings.NewReplacer("##[", "## [", "##vso[", "## vso[").Replace(b.String())
}

// OneLine is [Harmless] for text that must not start a line of its own.
func OneLine(text string) string {
	return strings.NewReplacer("\n", " ", "\t", " ").Replace(Harmless(strings.TrimSpace(text)))
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return OneLine(line)
}

// quoted marks every line after the first, so that none can pass for the report's own.
func quoted(text string) []string {
	return strings.Split(strings.ReplaceAll(Harmless(strings.TrimSpace(text)), "\n", "\n| "), "\n")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func join[S ~string](items []S, separator string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, separator)
}

// align lays cells out in columns, flush right unless the column is named in left.
func align(rows [][]string, gap string, left ...int) []string {
	widths := map[int]int{}
	for _, row := range rows {
		for column, cell := range row {
			widths[column] = max(widths[column], utf8.RuneCountInString(cell))
		}
	}
	for _, column := range left {
		widths[column] = -widths[column]
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		cells := make([]string, len(row))
		for column, cell := range row {
			cells[column] = fmt.Sprintf("%*s", widths[column], cell)
		}
		lines[i] = strings.TrimRight(strings.Join(cells, gap), " ")
	}
	return lines
}
