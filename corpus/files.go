package corpus

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/internal/atomicfile"
)

const extension = ".safetensors"

//go:embed cases/*.safetensors
var builtin embed.FS

// Builtin returns the cases that ship with the suite, in order of name.
func Builtin() ([]*Case, error) {
	names, err := fs.Glob(builtin, "cases/*")
	if err != nil {
		return nil, err
	}
	cases := make([]*Case, len(names))
	for i, name := range names {
		data, err := builtin.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if cases[i], err = Decode(data); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		cases[i].Name, cases[i].Builtin = stem(filepath.Base(name)), true
	}
	return cases, nil
}

// Load reads the given files, and the *.safetensors files under the given folders.
func Load(paths ...string) ([]*Case, error) {
	var cases []*Case
	for c, err := range Flags(nil).Cases(paths...) {
		if err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// Cases yields what [Load] returns, reading one file at a time. It goes on after
// an error. A case whose name is already taken is named by its path.
func (flags Flags) Cases(paths ...string) iter.Seq2[*Case, error] {
	return func(yield func(*Case, error) bool) {
		seen, taken := map[string]bool{}, map[string]bool{}
		for _, root := range paths {
			files, err := find(root)
			if err != nil && !yield(nil, err) {
				return
			}
			for _, path := range files {
				if seen[path] {
					continue
				}
				name := stem(filepath.Base(path))
				if taken[name] {
					name = filepath.ToSlash(path)
				}
				seen[path], taken[name] = true, true
				if !yield(flags.read(path, name)) {
					return
				}
			}
		}
	}
}

// Save writes a case into dir, under its Name, and returns the file's path. If a
// different file has that name, it is kept and the new name gains a digest.
func Save(dir string, c *Case) (path string, err error) {
	data, err := Encode(c)
	if err != nil {
		return "", err
	}
	name := strings.Trim(unportable.ReplaceAllString(c.Name, "-"), "-.")
	return atomicfile.Add(filepath.Join(dir, cmp.Or(name[:min(len(name), 120)], "case")+extension), data)
}

var unportable = regexp.MustCompile(`[^\w.-]+`)

func find(root string) (files []string, err error) {
	defer wrapPath(&err, root)
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{filepath.Clean(root)}, nil
	}
	if files, err = findIn(root, nil); err == nil && len(files) == 0 {
		err = errors.New("the folder holds no *" + extension + " files")
	}
	return files, err
}

// findIn follows links, but not back to one of the folders that it is within.
func findIn(dir string, within []fs.FileInfo) (files []string, err error) {
	info, err := os.Stat(dir)
	if err != nil || slices.ContainsFunc(within, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }) {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		target, err := os.Stat(path)
		switch {
		case err != nil && filepath.Ext(path) == "": // a broken link may have held cases, so reading it is an error
			files = append(files, path)
		case err == nil && target.IsDir():
			inner, err := findIn(path, append(within, info))
			if err != nil {
				return nil, err
			}
			files = append(files, inner...)
		// macOS leaves a ._ file of attributes beside each file that it copies.
		case strings.EqualFold(filepath.Ext(path), extension) && !strings.HasPrefix(entry.Name(), "._"):
			files = append(files, path)
		}
	}
	return files, nil
}

func (flags Flags) read(path, name string) (_ *Case, err error) {
	defer wrapPath(&err, path)
	file, err := openContainer(path)
	if err != nil {
		return nil, err
	}
	c, _, err := decode(file, flags)
	if err != nil {
		return nil, err
	}
	c.Name, c.Path = name, path
	return c, nil
}

func openContainer(path string) (*container, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxFileSize {
		return nil, fmt.Errorf("the file is too large: %d bytes, and the limit is %d GiB", info.Size(), maxFileSize>>30)
	}
	return readContainer(f, info.Size())
}

// wrapPath names the file in an error, once.
func wrapPath(err *error, path string) {
	if pathErr, ok := errors.AsType[*fs.PathError](*err); ok && pathErr.Path == path {
		*err = pathErr.Err
	}
	if *err != nil {
		*err = fmt.Errorf("%s: %w", path, *err)
	}
}

func stem(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }
