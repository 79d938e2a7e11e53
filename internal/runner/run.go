package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/harness"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/report"
)

// Runner runs trials on one engine, and gathers the report.
type Runner struct {
	*harness.Harness
	Report *report.Report

	Known    func(entry string) bool // may be nil
	Progress func()                  // called after each trial; may be nil
	// FailFast ends the run at the first failure that is not known.
	FailFast bool
	// Deadline, if set, is when to stop starting trials.
	Deadline time.Time

	results        []*result
	crashes, hangs int
}

// result is what is kept of a trial. The calls are built again if they are needed.
type result struct {
	*Trial
	verdict  judge.Verdict
	decisive int // the call that gave the verdict
	summary  string
	dims     attn.Dims
	features []attn.Feature
}

// job carries a trial down the pipeline.
type job struct {
	result
	calls         []*attn.Problem
	replies       []harness.Reply
	built, judged chan struct{}
}

// So many crashes or hangs end a run: each costs a restart, or a whole timeout.
const maxCrashes, maxHangs = 8, 2

// Every so many trials, a row of the screen is checked against the oracle.
const auditEvery = 64

var errStop = errors.New("the run ends early")

// Run runs the trials in order. Building and judging go on beside the engine, and
// results are recorded in order, so the report does not depend on timing.
func (r *Runner) Run(parent context.Context, trials []Trial) error {
	group, ctx := errgroup.WithContext(parent)
	building, stopBuilding := context.WithCancel(ctx)
	defer stopBuilding()
	ahead := 4 * runtime.GOMAXPROCS(0)
	toCall, toRecord := make(chan *job, min(ahead, 16)), make(chan *job, min(ahead, 32))
	group.Go(func() error {
		defer close(toCall)
		for i := range trials {
			j := &job{result: result{Trial: &trials[i]}, built: make(chan struct{}), judged: make(chan struct{})}
			if building.Err() != nil || !send(building, toCall, j) {
				break
			}
			go j.build()
		}
		return nil
	})
	group.Go(func() error {
		defer close(toRecord)
		calls := 0
		for j := range toCall {
			<-j.built
			if ctx.Err() != nil || r.hasDiedTooOften() || !r.Deadline.IsZero() && time.Now().After(r.Deadline) {
				stopBuilding()
				continue
			}
			if j.replies = j.call(parent, r.Harness, j.calls); parent.Err() != nil {
				continue
			}
			r.countDeaths(j)
			calls++
			audit := calls%auditEvery == 0
			group.Go(func() error { return j.judge(r.Harness, audit) })
			send(ctx, toRecord, j)
		}
		return nil
	})
	group.Go(func() error {
		for j := range toRecord {
			if <-j.judged; j.verdict.Outcome != "" && r.record(j.result) == report.Fail && r.FailFast {
				return errStop
			}
		}
		return nil
	})
	err := group.Wait()
	if err != nil && !errors.Is(err, errStop) {
		return err
	}
	switch {
	case r.hangs >= maxHangs:
		r.Report.Stopped = fmt.Sprintf("the engine hung %d times", r.hangs)
	case r.crashes >= maxCrashes:
		r.Report.Stopped = fmt.Sprintf("the engine crashed %d times", r.crashes)
	case err != nil:
		r.Report.Stopped = "at the first failure, as asked"
	}
	return nil
}

func send(ctx context.Context, to chan<- *job, j *job) bool {
	select {
	case to <- j:
		return true
	case <-ctx.Done():
		return false
	}
}

func (j *job) build() {
	defer close(j.built)
	var err error
	if j.calls, err = j.Calls(); err != nil {
		j.calls, j.verdict = nil, judge.Verdict{Outcome: report.Unsupported, Message: err.Error()}
	}
}

func (j *job) judge(h *harness.Harness, audit bool) error {
	defer close(j.judged)
	if len(j.calls) == 0 {
		return nil
	}
	rules := j.rules(h)
	rules.Audit = audit || j.Stored
	verdict, decisive, err := j.Trial.judge(h, j.calls, j.replies, rules)
	if err != nil {
		return fmt.Errorf("%s: %w", j.ID(), err)
	}
	j.describe(j.calls[decisive], verdict)
	j.decisive = decisive
	return nil
}

func (r *result) describe(p *attn.Problem, verdict judge.Verdict) {
	verdict.Keep = nil
	r.verdict, r.summary = verdict, Summary(p)
	if !r.MustReject {
		r.dims, r.features = p.Dims(), p.Features()
	}
}

func (r *Runner) countDeaths(j *job) {
	for _, reply := range j.replies {
		switch {
		case errors.Is(reply.Err, attn.ErrTimeout) && !r.isKnown(j.Trial, judge.TimedOut):
			r.hangs++
		case errors.Is(reply.Err, attn.ErrCrashed) && !r.isKnown(j.Trial, judge.Crashed):
			r.crashes++
		}
	}
}

func (r *Runner) hasDiedTooOften() bool { return r.crashes >= maxCrashes || r.hangs >= maxHangs }

func (r *Runner) isKnown(t *Trial, kind string) bool {
	return r.Known != nil && r.Known(t.ID()+":"+kind)
}
