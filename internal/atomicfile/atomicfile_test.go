package atomicfile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestWriteKeepsLinksAndPermissions(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "new", "target"), filepath.Join(dir, "link")
	if err := cmp.Or(Write(target, []byte("old")), os.Chmod(target, 0o600), os.Symlink(target, link), Write(link, []byte("new"))); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(target)
	info, _ := os.Stat(target)
	if entries, _ := os.ReadDir(filepath.Dir(target)); string(data) != "new" || info.Mode() != 0o600 || len(entries) != 1 {
		t.Errorf("got %q with mode %v, among %v", data, info.Mode(), entries)
	}
}

func TestRacingAddsLoseNothing(t *testing.T) {
	const writers = 8
	dir := t.TempDir()
	var group sync.WaitGroup
	for i := range writers {
		group.Go(func() {
			want := fmt.Sprint(i)
			path, err := Add(filepath.Join(dir, "case.txt"), []byte(want))
			if got, _ := os.ReadFile(path); err != nil || string(got) != want {
				t.Errorf("%s holds %q, want %q; error %v", path, got, want, err)
			}
		})
	}
	group.Wait()
	if entries, _ := os.ReadDir(dir); len(entries) != writers {
		t.Errorf("got files %v, want %d", entries, writers)
	}
}

func TestCheck(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	if err := Write(file, nil); err != nil {
		t.Fatal(err)
	}
	for path, ok := range map[string]bool{file: true, filepath.Join(dir, "a", "b"): true, dir: false, dir + "/a/": false, filepath.Join(file, "a"): false} {
		if err := Check(path); (err == nil) != ok {
			t.Errorf("Check(%s) = %v", path, err)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("left behind %v", entries)
	}
}
