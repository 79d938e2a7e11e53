package main

import (
	"os"
	"regexp"
	"runtime"
	"strings"
)

// commandLine returns a conform command that can be pasted into the user's shell.
func commandLine(subcommand string, args []string) string {
	program := os.Args[0]
	if strings.Contains(program, "go-build") { // go run deletes its binary
		program = "conform"
	}
	line := quoteWord(runtime.GOOS, program) + " " + subcommand
	if runtime.GOOS == "windows" && line[0] == '\'' {
		line = "& " + line
	}
	for _, arg := range args {
		line += " " + quoteWord(runtime.GOOS, arg)
	}
	return line
}

var (
	plainPOSIX      = regexp.MustCompile(`^[\w./:,+-][\w./:,+=@%-]*$`)
	plainPowerShell = regexp.MustCompile(`^[\w./:=\\-]+$`)
	escapedControls = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\t", `\t`, "\r", `\r`)
)

// quoteWord quotes for PowerShell on Windows, and elsewhere for a POSIX shell.
func quoteWord(goos, word string) string {
	switch {
	case goos == "windows" && plainPowerShell.MatchString(word), goos != "windows" && plainPOSIX.MatchString(word):
		return word
	case goos == "windows":
		return "'" + strings.ReplaceAll(word, "'", "''") + "'"
	case strings.ContainsAny(word, "\n\t\r"): // as in python -c; the command must stay on one line
		return "$'" + escapedControls.Replace(word) + "'"
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
