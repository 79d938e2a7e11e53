package properties

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/harness"
	"github.com/attnconform/attnconform/internal/known"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/runner"
)

// Report is the result of a run. Its Verdict method sums it up, and Text prints it.
type Report = report.Report

// Shard is part Index, counted from 1, of Count. The zero value is the whole run.
type Shard = report.Shard

// Fault is an entry of a known-failures list.
type Fault = known.Fault

// The values of a report's Verdict. They are also conform's exit statuses.
const (
	Conforms  = report.Conforms
	Fails     = report.Fails
	NoVerdict = report.NoVerdict
)

// Effort trades time for depth.
type Effort string

// The efforts.
const (
	Quick    Effort = "quick"    // a quarter of the fixed core, less its largest cases, and a little random search
	Core     Effort = "core"     // the fixed core alone, which is the same for every seed
	Default  Effort = "default"  // the whole core, and random search
	Thorough Effort = "thorough" // ten times the random search
)

// Options adjust a run. The zero value is the default run.
type Options struct {
	// Declare overrides the engine's own declaration, in each field that it sets.
	Declare attn.Capabilities
	// Seed chooses the random cases. A seed gives one report on any number of cores.
	Seed    uint64
	Effort  Effort
	Timeout time.Duration // for one call, once the engine is warm; 0 is a minute
	Select  []string      // names from [List]; empty is all
	Shard   Shard
	// Known reports whether a failure, given as "property/dtype/name:kind", is expected.
	Known func(entry string) bool
	// Faults are expected too, in whichever cases they show.
	Faults []Fault
	// AcceptFailures takes every other failure for a known one, and lists it in the report's Faults.
	AcceptFailures bool
	// FailFast runs the smallest cases first, and ends at the first failure that is not known.
	FailFast bool
	// Progress is told of each finished case. total is 0 when it is not known.
	Progress func(done, total int)
}

// Validate reports an option that means nothing.
func (o Options) Validate() error {
	if !slices.Contains([]Effort{"", Quick, Core, Default, Thorough}, o.Effort) {
		return fmt.Errorf("effort is %q, and must be quick, core, default or thorough", o.Effort)
	}
	if o.Timeout < 0 {
		return errors.New("the timeout must not be negative")
	}
	if o.Shard != (Shard{}) && (o.Shard.Index < 1 || o.Shard.Index > o.Shard.Count) {
		return fmt.Errorf("there is no shard %d of %d", o.Shard.Index, o.Shard.Count)
	}
	for _, name := range o.Select {
		if !slices.ContainsFunc(List(), func(info Info) bool { return info.Name == name }) {
			return fmt.Errorf("there is no property %q; conform list names them", name)
		}
	}
	_, err := harness.Declare(attn.Capabilities{}, o.Declare)
	return err
}

func (o Options) selects(name string) bool {
	return len(o.Select) == 0 || slices.Contains(o.Select, name)
}

func (o Options) expectations() runner.Expectations {
	return runner.Expectations{Known: o.Known, Faults: o.Faults, Accept: o.AcceptFailures}
}
