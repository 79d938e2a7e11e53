package python

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

const adapterDir = "host/_conform/adapters"

// Adapter is a shipped call of a real engine.
type Adapter struct {
	Name     string
	Summary  string
	Untested bool // it needs hardware that it has never been run on
}

// Adapters lists the shipped adapters by name. Each is one file, which describes itself.
func Adapters() []Adapter {
	files, _ := fs.Glob(embedded, adapterDir+"/[a-z]*.py") // fails only on a bad pattern
	var adapters []Adapter
	for _, file := range files {
		module := strings.TrimSuffix(path.Base(file), ".py")
		docstring := strings.Split(hostSource(file), `"""`)[1]
		summary, _, _ := strings.Cut(docstring, "\n")
		adapters = append(adapters, Adapter{
			Name:     strings.ReplaceAll(module, "_", "-"),
			Summary:  strings.TrimSuffix(strings.TrimSpace(summary), "."),
			Untested: strings.Contains(docstring, "\nUntested"),
		})
	}
	return adapters
}

func hostSource(file string) string {
	source, err := embedded.ReadFile(file)
	if err != nil {
		panic(err)
	}
	return string(source)
}

// target is an adapter's module, or else a file and perhaps a function in it.
type target struct{ adapter, file, function string }

// functionSuffix leaves other colons, such as a drive's, to the path.
var functionSuffix = regexp.MustCompile(`^(.+?)::?([\pL_][\pL\pN_.]*)$`)

func parseTarget(text string) (target, error) {
	var names []string
	for _, adapter := range Adapters() {
		names = append(names, adapter.Name)
	}
	if slices.Contains(names, text) {
		return target{adapter: strings.ReplaceAll(text, "-", "_")}, nil
	}
	t := target{file: text}
	if parts := functionSuffix.FindStringSubmatch(text); parts != nil && !isFile(text) {
		t = target{file: parts[1], function: parts[2]}
	}
	switch {
	case t.function == "" && !strings.HasSuffix(t.file, ".py"):
		return target{}, fmt.Errorf("unknown engine %q: give file.py:function, -- COMMAND, or one of %s", text, strings.Join(names, ", "))
	case !isFile(t.file):
		return target{}, fmt.Errorf("cannot load %s: there is no file %q", text, t.file)
	}
	return t, nil
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}
