package process_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The test binary doubles as the engine. It answers with a copy of v, and a problem's
// seed picks a way to misbehave.
const (
	behaves uint32 = iota
	crashes
	exitsQuietly
	hangs
	floods
	floodsForever
	garbles
	repliesTwice
	writesShort
	writesNothing
	saysWrongShape
	saysWrongType
	changesInput
	raises
	declines
	leavesGrandchild
	isDefective
	losesFolder
)

func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "engine":
		serve(os.Args[2])
	case len(os.Args) == 2 && os.Args[1] == "sleep":
		time.Sleep(time.Minute)
	default:
		os.Exit(m.Run())
	}
}

type fakeRequest struct {
	ID              int
	Options         struct{ Seed uint32 }
	Inputs, Outputs map[string]struct{ Path string }
}

func serve(greeting string) {
	if greeting == "" {
		fmt.Fprintln(os.Stderr, "cannot find libkernel.so")
		os.Exit(3)
	}
	fmt.Println("a banner\n@@conform", greeting)
	for scanner := bufio.NewScanner(os.Stdin); scanner.Scan(); {
		var r fakeRequest
		must(json.Unmarshal(scanner.Bytes(), &r))
		v, err := os.ReadFile(r.Inputs["v"].Path)
		must(err)
		must(os.WriteFile(r.Outputs["out"].Path, v, 0o600))
		fmt.Fprintf(os.Stderr, "case %d, from %s at 0x7f%010x\n", r.Options.Seed, r.Inputs["v"].Path, os.Getpid())
		fmt.Printf("noise \xff\x00@@conform {\"id\": %d%s} more noise\r\n", r.ID, misbehave(r))
	}
}

// misbehave returns extra fields for the reply.
func misbehave(r fakeRequest) string {
	switch r.Options.Seed {
	case crashes:
		os.Exit(7)
	case exitsQuietly:
		os.Exit(0)
	case hangs:
		time.Sleep(time.Minute)
	case floods:
		fmt.Fprint(os.Stderr, strings.Repeat("line\n", 100_000))
		fmt.Print(strings.Repeat("x", 8<<20-5))
	case floodsForever:
		for chunk := bytes.Repeat([]byte("x"), 4096); ; time.Sleep(time.Millisecond) {
			fmt.Printf("%s", chunk)
		}
	case garbles:
		return ", oops"
	case repliesTwice:
		fmt.Println(`@@conform {"id": 0}`)
	case writesShort:
		must(os.Truncate(r.Outputs["out"].Path, 4))
	case writesNothing:
		must(os.Remove(r.Outputs["out"].Path))
	case saysWrongShape:
		return `, "outputs": {"out": {"shape": [1, 1, 1, 2]}}`
	case saysWrongType:
		return `, "outputs": {"out": {"dtype": "i32", "shape": [1, 1, 2, 1]}}`
	case changesInput:
		must(os.WriteFile(r.Inputs["k"].Path, make([]byte, 8), 0o600))
	case raises:
		return `, "error": "no such kernel"`
	case isDefective:
		return `, "defect": "no such name"`
	case losesFolder:
		must(os.RemoveAll(filepath.Dir(r.Outputs["out"].Path)))
		return `, "error": "cannot write"`
	case declines:
		return `, "declined": "too wide"`
	case leavesGrandchild:
		grandchild := exec.Command(os.Args[0], "sleep")
		grandchild.Stdout, grandchild.Stderr = os.Stdout, os.Stderr
		must(grandchild.Start())
		return fmt.Sprintf(`, "declined": "%d"`, grandchild.Process.Pid)
	}
	return ""
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
