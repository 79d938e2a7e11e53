// Command bench times impl beside PyTorch and onnxruntime, on one and two threads,
// and prints the ratios as Markdown. Run it on a quiet machine.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/attnconform/attnconform/internal/bench/workload"
)

type config struct {
	python, shapes, trainingShapes string
	rounds                         int
	budget                         time.Duration
}

func main() {
	var c config
	flag.StringVar(&c.python, "python", "python3", "an interpreter with torch, onnx and onnxruntime")
	flag.StringVar(&c.shapes, "shapes", workload.ForwardShapes, "shapes for the forward pass: "+workload.Syntax)
	flag.StringVar(&c.trainingShapes, "training-shapes", workload.TrainingShapes, "shapes for forward plus backward")
	flag.IntVar(&c.rounds, "rounds", 3, "how often each engine takes its turn; its best median counts")
	flag.DurationVar(&c.budget, "time", 250*time.Millisecond, "the length of a turn")
	flag.Parse()
	if err := run(os.Stdout, c); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(w io.Writer, c config) (err error) {
	forward, errForward := workload.Parse(c.shapes)
	training, errTraining := workload.Parse(c.trainingShapes)
	if err := errors.Join(errForward, errTraining); err != nil {
		return err
	}
	p, err := startPeers(c.python)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	fmt.Fprintf(w, "%s, torch %s, onnxruntime %s. Useful GFLOP/s in f32.\n"+
		"A ratio is impl over the faster peer: by its standard call, then by the best of all its calls.\n",
		runtime.Version(), p.versions["torch"], p.versions["onnxruntime"])
	for _, t := range []table{
		{"Forward", forward, false, []string{"torch", "onnxruntime"}},
		{"Forward and backward", training, true, []string{"torch"}},
	} {
		if err := t.print(w, func(shape workload.Shape, threads int) (timings, error) {
			return trial{shape, threads, t.backward, c.budget.Seconds()}.best(p, max(c.rounds, 1))
		}); err != nil {
			return err
		}
	}
	return nil
}

// trial is one call to time. It is also the request that the peers read.
type trial struct {
	Shape    workload.Shape `json:"shape"`
	Threads  int            `json:"threads"`
	Backward bool           `json:"backward"`
	Budget   float64        `json:"budget"` // in seconds
}

// best lets the engines take turns, so that a slow spell of the machine hits them
// alike, and returns each one's lowest median.
func (t trial) best(p *peers, rounds int) (timings, error) {
	const settle = 50 * time.Millisecond // for the last engine's threads to stop spinning
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(t.Threads))
	call := t.Shape.Forward
	if t.Backward {
		call = t.Shape.Training
	}
	best := timings{}
	for range rounds {
		seconds, err := p.measure(t)
		if err != nil {
			return nil, err
		}
		time.Sleep(settle)
		own, err := medianSeconds(call(), t.Budget)
		if err != nil {
			return nil, err
		}
		seconds["impl"] = []float64{own}
		best.keepLower(seconds)
	}
	return best, nil
}

func medianSeconds(call func() error, budget float64) (float64, error) {
	var samples []float64
	err := call()
	for begun := time.Now(); err == nil && (len(samples) < 3 || time.Since(begun).Seconds() < budget); {
		start := time.Now()
		err = call()
		samples = append(samples, time.Since(start).Seconds())
	}
	if err != nil {
		return 0, err
	}
	slices.Sort(samples)
	return samples[len(samples)/2], nil
}
