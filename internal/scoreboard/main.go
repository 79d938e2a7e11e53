// Scoreboard runs the suite on every real engine that needs no GPU. Run it from the
// repository's root, with CONFORM_TEST_PYTHON naming the Python of .ci/environment.yml.
//
//	go run ./internal/scoreboard gate [ENGINE]...    hold each engine to its known failures
//	go run ./internal/scoreboard accept [ENGINE]...  write those lists afresh
//	go run ./internal/scoreboard page [ENGINE]...    write their rows of docs/engines.md
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/attnconform/attnconform/internal/report"
)

const listDir = ".ci/known-failures"

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	actions := map[string]func(*bench, []engine) error{"gate": gate, "accept": accept, "page": writePage}
	if len(args) == 0 || actions[args[0]] == nil {
		return errors.New("give gate, accept or page, and then any engines")
	}
	dir, err := os.MkdirTemp("", "scoreboard-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b, err := newBench(dir)
	if err != nil {
		return err
	}
	engines, names := b.engines(), args[1:]
	if len(names) > 0 {
		engines = slices.DeleteFunc(engines, func(e engine) bool { return !slices.Contains(names, e.name) })
	}
	if len(engines) < len(names) {
		return fmt.Errorf("not all of %q are engines", names)
	}
	return actions[args[0]](b, engines)
}

func (e engine) list() string { return filepath.Join(listDir, e.name+".txt") }

// gateFlags keep CI short, and its lists free of cases so near their budget that
// another processor could tip them: only engines that are quick, and right in narrow
// types, are gated in those.
func (e engine) gateFlags(listFlag string) []string {
	flags := []string{"--effort=quick", listFlag, e.list()}
	if !slices.Contains([]string{"torch", "torch-math", "mlx"}, e.name) {
		return append(flags, "--dtype=f32")
	}
	return flags
}

func gate(b *bench, engines []engine) error {
	var errs []error
	for _, e := range engines {
		r, err := b.check(e, e.gateFlags("--known-failures")...)
		if err == nil && r.Verdict() != report.Conforms {
			err = fmt.Errorf("%s is not as %s says:\n%s", e.name, e.list(), r.Text())
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func accept(b *bench, engines []engine) error {
	if err := os.MkdirAll(listDir, 0o777); err != nil {
		return err
	}
	for _, e := range engines {
		// An update would keep the entries of properties and dtypes that are gone.
		if err := os.RemoveAll(e.list()); err != nil {
			return err
		}
		if _, err := b.check(e, e.gateFlags("--write-known-failures")...); err != nil {
			return err
		}
	}
	return nil
}
