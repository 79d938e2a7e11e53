// Package python runs a Python function, or a shipped adapter, as an engine.
//
// The Python side is embedded, so the function needs nothing installed but numpy.
// That side loads the function and converts arrays. This side decides which keywords
// a call gets, so that a reproducer makes the very same call.
package python

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/process"
)

//go:embed host/*.py host/_conform/*.py host/_conform/*/*.py
var embedded embed.FS

// environment keeps idle BLAS and OpenMP threads from spinning while the judge works,
// and makes the log the same on every run.
var environment = []string{
	"OMP_WAIT_POLICY=PASSIVE", "KMP_BLOCKTIME=0", "OPENBLAS_THREAD_TIMEOUT=4",
	"PYTHONHASHSEED=0", "PYTHONUNBUFFERED=1", "PYTHONIOENCODING=utf-8:backslashreplace",
}

// Config says what to run. An empty field leaves the choice to the function's own declaration.
type Config struct {
	Target      string // an adapter's name, or file.py:function
	Interpreter string // default python3
	Arrays      string // numpy, torch, jax or mlx
	Device      string
	Level       attn.Level
	Layout      attn.Layout
	Patience    time.Duration // how long a start-up or a call may take
}

// Engine is a Python function in a child process. Close it after use.
type Engine struct {
	*process.Engine
	config Config
	target target
	detail detail

	differentiable map[attn.DType]bool
}

// detail is what the Python side found out beyond the capabilities.
type detail struct {
	signature
	Arrays   string   `json:"arrays"` // empty if nobody chose
	Device   string   `json:"device"`
	Imported []string `json:"imported"` // the frameworks that loading the function imported
	Loader   string   `json:"loader"`   // source that binds the function to the name engine
}

// Start loads the function.
func Start(ctx context.Context, config Config) (*Engine, error) {
	e, err := start(ctx, config)
	if err != nil {
		return nil, err
	}
	if arrays := e.neededArrays(ctx); arrays != "" {
		err := fmt.Errorf(`%s takes %s arrays, and was given numpy ones: pass --arrays %[2]s, or set its conform = {"arrays": %[2]q}`, config.Target, arrays)
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func start(ctx context.Context, config Config) (*Engine, error) {
	target, err := parseTarget(config.Target)
	if err != nil {
		return nil, err
	}
	interpreter, err := exec.LookPath(cmp.Or(config.Interpreter, "python3"))
	if err != nil {
		return nil, fmt.Errorf("%w; install Python 3.9 or later with numpy, or name an interpreter with --python", err)
	}
	settings, err := json.Marshal(hostSettings(config, target))
	if err != nil {
		return nil, err
	}
	host, err := fs.Sub(embedded, "host")
	if err != nil {
		return nil, err
	}
	e := &Engine{config: config, target: target, differentiable: map[attn.DType]bool{}}
	e.Engine, err = process.Start(ctx, process.Config{
		Command:  []string{interpreter, process.ProgramDir, string(settings)},
		Patience: config.Patience,
		Env:      environment,
		Program:  host,
		Options:  func(p *attn.Problem) any { return e.detail.call(p) },
	})
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(e.Detail(), &e.detail); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// hostSettings carries the suite's vocabulary too, so that Python holds no copy of it.
func hostSettings(config Config, t target) map[string]any {
	var keys []string
	for field := range reflect.TypeFor[attn.Capabilities]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return map[string]any{
		"name": config.Target, "adapter": t.adapter, "file": t.file, "function": t.function,
		"flags":    map[string]any{"arrays": config.Arrays, "device": config.Device, "level": config.Level, "layout": config.Layout},
		"keys":     keys,
		"features": attn.AllFeatures(),
		"keywords": map[attn.Level]any{
			attn.AttentionLevel: keywordsAt(attn.AttentionLevel),
			attn.LayerLevel:     keywordsAt(attn.LayerLevel),
		},
	}
}

// Attend calls the function.
func (e *Engine) Attend(ctx context.Context, p *attn.Problem) (attn.Outputs, error) {
	if p.Dropout != 0 && !p.Training && !e.detail.takes("training") {
		return nil, fmt.Errorf("%w: the function takes dropout, and not training", attn.ErrDeclined)
	}
	outputs, err := e.Engine.Attend(ctx, e.complete(p))
	switch dtype := p.DType(); {
	case p.DOut == nil:
	case err == nil:
		e.differentiable[dtype] = true
	case errors.Is(err, attn.ErrDeclined) && strings.HasSuffix(err.Error(), noGradient) && e.differentiable[dtype]:
		return nil, fmt.Errorf("%w: %s here, though it has in other calls; raise NotImplementedError where that is meant", attn.ErrBadOutput, noGradient)
	}
	return outputs, err
}

// noGradient is how the Python side declines gradients of a function that autograd cannot follow.
const noGradient = "the output has no gradient"

// Notes tell the user what about the function goes untested.
func (e *Engine) Notes() []string {
	notes := slices.Clone(e.Engine.Notes())
	if e.detail.Arrays == "" && slices.Contains(e.detail.Imported, "jax") && !e.detail.takes("d_out") {
		notes = append(notes, "the function was given numpy arrays; with --arrays jax its gradients are checked too")
	}
	return notes
}

// neededArrays finds a function that would fail every case only because nobody chose
// its arrays: it raises on numpy ones, and answers with those of a framework it imports.
func (e *Engine) neededArrays(ctx context.Context) string {
	if e.detail.Arrays != "" || len(e.detail.Imported) == 0 {
		return ""
	}
	if err := e.tryOnce(ctx); err == nil || errors.Is(err, attn.ErrTimeout) {
		return ""
	}
	defer e.Reset(ctx) //nolint:errcheck // the error may have spoilt it; if it cannot restart, its next call fails
	for _, arrays := range e.detail.Imported {
		config := e.config
		config.Arrays = arrays
		if other, err := start(ctx, config); err == nil && errors.Join(other.tryOnce(ctx), other.Close()) == nil {
			return arrays
		}
	}
	return ""
}

// tryOnce makes one small call within the declared limits.
func (e *Engine) tryOnce(ctx context.Context) error {
	c := e.Capabilities()
	dtype, length, size := slices.Concat(c.DTypes, []attn.DType{attn.F32})[0], max(c.LengthMultiple, 2), 8
	if len(c.HeadSizes) > 0 {
		size = c.HeadSizes[0]
	}
	x := attn.Zeros(dtype, 1, 1, length, size)
	p := &attn.Problem{Q: x, K: x, V: x}
	if c.Level == attn.LayerLevel {
		p = &attn.Problem{X: x.Reshape(1, length, size), WQKV: attn.Zeros(dtype, 3*size, size), WOut: attn.Zeros(dtype, size, size)}
		p.Heads = 1
	}
	ctx, cancel := context.WithTimeoutCause(ctx, cmp.Or(e.config.Patience, time.Minute), attn.ErrTimeout)
	defer cancel()
	_, err := e.Attend(ctx, p.InLayout(c.Layout))
	return err
}
