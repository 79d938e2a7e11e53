// Package atomicfile writes files so that a reader sees all of one or none of it.
package atomicfile

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Write replaces the file at path, making its folder if need be. It writes through
// a symbolic link, and keeps the permissions of the file that was there.
func Write(path string, data []byte) error {
	old, err := os.Stat(path)
	if err != nil {
		return place(path, data, func(temp string) error { return os.Rename(temp, path) })
	}
	if !old.Mode().IsRegular() { // a pipe or a device must not be replaced
		return os.WriteFile(path, data, 0o666)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return place(target, data, func(temp string) error {
		return cmp.Or(os.Chmod(temp, old.Mode().Perm()), os.Rename(temp, target))
	})
}

// Add is [Write], except that it never replaces a file. If path holds other
// data, the name gains a digest of this data. Add returns the path it used.
func Add(path string, data []byte) (string, error) {
	ext, digest := filepath.Ext(path), sha256.Sum256(data)
	stem := strings.TrimSuffix(path, ext)
	for _, name := range []string{path, fmt.Sprintf("%s-%x%s", stem, digest[:4], ext), fmt.Sprintf("%s-%x%s", stem, digest[:16], ext)} {
		err := place(name, data, func(temp string) error { return claim(temp, name) })
		if !errors.Is(err, fs.ErrExist) {
			return name, err
		}
		if old, err := os.ReadFile(name); err == nil && bytes.Equal(old, data) {
			return name, nil
		}
	}
	return "", fmt.Errorf("cannot write %s: other files have taken its names", path)
}

// claim gives temp a name that nothing has yet.
func claim(temp, name string) error {
	if os.Link(temp, name) == nil {
		return nil
	}
	if _, err := os.Lstat(name); err == nil {
		return fs.ErrExist
	}
	return os.Rename(temp, name) // the file system has no hard links
}

// Check reports whether [Write] could write path, and leaves nothing behind.
func Check(path string) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir(), path != "" && os.IsPathSeparator(path[len(path)-1]):
		return fmt.Errorf("cannot write %s: it is a folder", path)
	case err == nil && !info.Mode().IsRegular():
		return nil
	}
	return CheckDir(filepath.Dir(path))
}

// CheckDir reports whether files could be written in dir, which need not exist yet.
func CheckDir(dir string) error {
	nearest := dir
	for _, err := os.Stat(nearest); errors.Is(err, fs.ErrNotExist) && nearest != filepath.Dir(nearest); _, err = os.Stat(nearest) {
		nearest = filepath.Dir(nearest)
	}
	temp := tempName(nearest)
	if err := os.WriteFile(temp, nil, 0o600); err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err))
	}
	return os.Remove(temp)
}

// place writes data beside path, and has move put it there.
func place(path string, data []byte, move func(temp string) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	temp, err := os.OpenFile(tempName(dir), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	_, err = temp.Write(data)
	if err := cmp.Or(err, temp.Sync(), temp.Close()); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return move(temp.Name())
}

func tempName(dir string) string { return filepath.Join(dir, ".conform-"+rand.Text()) }
