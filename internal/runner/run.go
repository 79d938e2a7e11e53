package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/harness"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/known"
	"github.com/attnconform/attnconform/internal/report"
)

// Runner runs trials on one engine, and gathers the report.
type Runner struct {
	*harness.Harness
	Report *report.Report

	Expectations
	Progress func() // called after each trial; may be nil
	// FailFast ends the run at the first failure that is not expected.
	FailFast bool
	// Deadline, if set, is when to stop starting trials.
	Deadline time.Time

	results       []*result
	deaths, hangs int // that were not expected
	hasHung       bool
	spent         int             // calls, while explaining
	compiled      map[string]bool // the shapes called while explaining
}

// result is what is kept of a trial. The calls are built again if they are needed.
type result struct {
	*Trial
	verdict  judge.Verdict
	decisive int // the call that gave the verdict
	summary  string
	dims     attn.Dims
	has      known.Conditions

	index     int  // in the report's cases
	isExample bool // of a known fault
	excused   bool // it failed, and is known
}

// job carries a trial down the pipeline.
type job struct {
	result
	calls         []*attn.Problem
	dropped       error
	replies       []harness.Reply
	built, judged chan struct{}
}

// Each crash costs a restart, so after so many the run ends. So it does after one hang.
// An error that calls for a restart counts for less, as the cases around it can be trusted.
const crashWeight, maxDeaths = 8, 64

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
			if ctx.Err() != nil || r.whyStop() != "" || !r.Deadline.IsZero() && time.Now().After(r.Deadline) {
				stopBuilding()
				continue
			}
			if r.call(parent, j); parent.Err() != nil {
				continue
			}
			calls++
			audit := calls%auditEvery == 0
			group.Go(func() error { return j.judge(r.Harness, audit) })
			send(ctx, toRecord, j)
		}
		return nil
	})
	group.Go(func() error {
		for j := range toRecord {
			if <-j.judged; j.verdict.Outcome == "" {
				continue
			}
			if r.record(j.result, j.calls); r.FailFast && j.verdict.Failed() && !r.expects(j.Trial, j.verdict.Kind, j.has) {
				return errStop
			}
		}
		return nil
	})
	err := group.Wait()
	switch {
	case r.Err != nil:
		return r.Err
	case err != nil && !errors.Is(err, errStop):
		return err
	case r.whyStop() != "":
		r.Report.Stopped = r.whyStop()
	case err != nil:
		r.Report.Stopped = "at the first failure, as asked"
	}
	return nil
}

func (r *Runner) whyStop() string {
	switch {
	case r.Err != nil:
		return r.Err.Error()
	case r.hangs > 0:
		return cmp.Or(r.Lost, "the engine hung")
	case r.deaths >= maxDeaths:
		return "the engine crashed, or had to be restarted, too often"
	}
	return r.Lost
}

// call makes a job's calls, and counts the deaths that were not expected.
func (r *Runner) call(ctx context.Context, j *job) {
	expects := func(kind string, p *attn.Problem) bool {
		return r.expects(j.Trial, kind, j.measure(p, judge.Verdict{}))
	}
	r.ExpectsHang = r.hasHung && slices.ContainsFunc(j.calls, func(p *attn.Problem) bool { return expects(judge.TimedOut, p) })
	restarts := r.Restarts
	j.replies, r.ExpectsHang = j.call(ctx, r.Harness, j.calls), false
	if len(j.replies) == 0 {
		return
	}
	switch last, err := j.calls[len(j.replies)-1], j.replies[len(j.replies)-1].Err; {
	case errors.Is(err, attn.ErrTimeout):
		if r.hasHung = true; !expects(judge.TimedOut, last) {
			r.hangs++
		}
	case errors.Is(err, attn.ErrCrashed):
		if !expects(judge.Crashed, last) {
			r.deaths += crashWeight
		}
	case r.Restarts > restarts && !expects(judge.Refused, last):
		r.deaths++
	}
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
	if j.calls, j.dropped = j.Calls(); len(j.calls) == 0 {
		j.verdict = judge.Verdict{Outcome: report.Unsupported, Message: j.dropped.Error()}
	}
}

func (j *job) judge(h *harness.Harness, audit bool) error {
	defer close(j.judged)
	if len(j.calls) == 0 {
		return nil
	}
	rules := h.Rules(j.DType)
	rules.Audit, rules.Gauge = audit || j.Stored, j.Gauged || j.Required
	verdict, decisive, err := j.Trial.judge(h, j.calls, j.dropped, j.replies, rules)
	if err != nil {
		return fmt.Errorf("%s: %w", j.ID(), err)
	}
	j.describe(j.calls[decisive], verdict)
	j.decisive = decisive
	return nil
}

func (r *result) describe(p *attn.Problem, verdict judge.Verdict) {
	verdict.Keep = nil
	r.verdict, r.summary, r.has = verdict, Summary(p), r.measure(p, verdict)
	if !r.MustReject {
		r.dims = p.Dims()
	}
}
