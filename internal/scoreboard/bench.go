package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/attnconform/attnconform/internal/python"
	"github.com/attnconform/attnconform/internal/report"
)

// sameKernels makes the engines pick the same code, and split work the same way, on
// every x86-64 machine with AVX2, so that a list of failing cases holds on all of them.
var sameKernels = []string{
	"ATEN_CPU_CAPABILITY=avx2", "ONEDNN_MAX_CPU_ISA=AVX2", "MKL_CBWR=COMPATIBLE",
	"NPY_DISABLE_CPU_FEATURES=X86_V4 AVX512_ICL AVX512_SPR",
	"XLA_FLAGS=--xla_cpu_max_isa=AVX2 --xla_cpu_multi_thread_eigen=false --xla_cpu_use_fusion_emitters=false",
	"OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1",
}

// engine is a name, and the arguments that select it.
type engine struct {
	name string
	args []string
}

// bench is a folder that holds a fresh build of conform and of the ggml example.
type bench struct{ dir, python string }

func newBench(dir string) (*bench, error) {
	interpreter, err := exec.LookPath(os.Getenv("CONFORM_TEST_PYTHON"))
	if err != nil {
		return nil, fmt.Errorf("CONFORM_TEST_PYTHON must name the Python of .ci/environment.yml: %w", err)
	}
	prefix, err := filepath.Abs(filepath.Join(interpreter, "../.."))
	if err != nil {
		return nil, err
	}
	b := &bench{dir, interpreter}
	for _, command := range [][]string{
		{"go", "build", "-o", b.path("conform"), "./cmd/conform"},
		{
			"cc", "-O2", "examples/ggml/engine.c", "-o", b.path("ggml"),
			"-I" + prefix + "/include", "-L" + prefix + "/lib", "-Wl,-rpath," + prefix + "/lib", "-lggml-base", "-lggml-cpu", "-lm",
		},
	} {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%q: %w\n%s", command, err, output)
		}
	}
	return b, nil
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) engines() []engine {
	var engines []engine
	for _, adapter := range python.Adapters() {
		if !adapter.Untested {
			engines = append(engines, engine{adapter.Name, []string{adapter.Name, "--python", b.python}})
		}
	}
	return append(engines, engine{"ggml", []string{"--", b.path("ggml")}})
}

// check runs the suite. It is an error if that ends early, but not if cases fail.
func (b *bench) check(e engine, flags ...string) (*report.Report, error) {
	began, file := time.Now(), b.path(e.name+".json")
	cmd := exec.Command(b.path("conform"), slices.Concat([]string{"run", "--json", file, "--out", b.path("failures")}, flags, e.args)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), sameKernels...), os.Stderr
	runErr := cmd.Run()
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, errors.Join(runErr, err)
	}
	r, err := report.ParseJSON(data)
	if err != nil {
		return nil, err
	}
	if r.Stopped != "" {
		return nil, fmt.Errorf("%s: %s", e.name, r.Stopped)
	}
	log.Printf("%-16s %5d pass %4d known %4d fail  %3.0f s",
		e.name, r.Count(report.Pass), r.Count(report.Known), r.Count(report.Fail), time.Since(began).Seconds())
	for _, f := range r.Failures {
		log.Printf("    %4d %s %s: %s  %s", len(f.Cases), f.DType, f.Kind, f.Summary, f.Cause)
	}
	return r, nil
}
