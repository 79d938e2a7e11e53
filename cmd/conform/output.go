package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/internal/atomicfile"
	"github.com/attnconform/attnconform/internal/report"
)

// reportFile is one form of the report, and where the user wants it.
type reportFile struct {
	flag, usage string
	render      func(*report.Report) ([]byte, error)
	path        string
}

// output sends a report to the terminal, to files and to GitHub.
type output struct {
	files   []*reportFile
	verbose bool
	source  string // the file that annotations point at
}

func (o *output) bind(cmd *cobra.Command) {
	o.files = []*reportFile{
		{flag: "json", usage: "write the report as JSON to this `file`; - is stdout", render: (*report.Report).JSON},
		{flag: "junit", usage: "write the report as JUnit XML to this `file`", render: (*report.Report).JUnit},
		{flag: "html", usage: "write the report as one HTML page to this `file`", render: (*report.Report).HTML},
	}
	for _, f := range o.files {
		cmd.Flags().StringVar(&f.path, f.flag, "", f.usage)
	}
	cmd.Flags().BoolVarP(&o.verbose, "verbose", "v", false, "print a line for each property, and all that was not exercised")
}

var inputName = regexp.MustCompile(`^--|\.py(:[\w.]+)?$|\.safetensors$`)

// checkDestination catches a flag that has taken the next argument for its file,
// which would overwrite an input, or test the wrong engine.
func checkDestination(flag, path string) error {
	if inputName.MatchString(path) || slices.Contains(engineNames(), path) {
		return fmt.Errorf("--%s needs the name of a file to write, and %q is not one", flag, path)
	}
	if err := atomicfile.Check(path); err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	return nil
}

// check finds, before the run, a report that could not be written or that would
// replace another file in use.
func (o *output) check(inUse ...string) error {
	for _, f := range o.files {
		if f.path == "" {
			continue
		}
		if slices.ContainsFunc(inUse, func(other string) bool { return samePath(f.path, other) }) {
			return fmt.Errorf("--%s would overwrite %s, which this command also uses", f.flag, f.path)
		}
		inUse = append(inUse, f.path)
		if !isStdout(f.path) {
			if err := checkDestination(f.flag, f.path); err != nil {
				return err
			}
		}
	}
	return nil
}

func isStdout(path string) bool { return path == "-" || path == "/dev/stdout" }

func samePath(a, b string) bool {
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return a == b
}

func (o *output) writeFiles(r *report.Report) error {
	var errs []error
	for _, f := range o.files {
		if f.path != "" {
			errs = append(errs, f.write(r))
		}
	}
	return errors.Join(errs...)
}

func (f *reportFile) write(r *report.Report) error {
	data, err := f.render(r)
	if err != nil {
		return err
	}
	return writeTo(f.path, data)
}

func writeTo(path string, data []byte) error {
	if isStdout(path) {
		_, err := os.Stdout.Write(data)
		return err
	}
	return atomicfile.Write(path, data)
}

// publish returns the verdict as an error. A file that could not be written, here
// or earlier, spoils a pass but never hides a failure.
func (o *output) publish(r *report.Report, earlier error) error {
	err := errors.Join(earlier, o.writeFiles(r)) // first, since printing to a closed pipe ends the process
	console := os.Stdout
	if slices.ContainsFunc(o.files, func(f *reportFile) bool { return isStdout(f.path) }) {
		console = os.Stderr
	}
	if os.Getenv("GITHUB_ACTIONS") == "true" {
		fmt.Fprint(console, r.Annotations(filepath.ToSlash(o.source)))
	}
	if path := os.Getenv("GITHUB_STEP_SUMMARY"); path != "" {
		if err := appendTo(path, r.Markdown()); err != nil {
			complain(fmt.Errorf("the step summary was not written: %w", err))
		}
	}
	text := r.Terminal
	if o.verbose {
		text = r.Verbose
	}
	fmt.Fprint(console, text(isTerminal(console) && os.Getenv("NO_COLOR") == ""))
	if err != nil {
		complain(err)
		if r.Verdict() == report.Conforms {
			return exitWith(report.NoVerdict)
		}
	}
	return exitWith(r.Verdict())
}

func appendTo(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
