package selftest_test

import (
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/attnconform/attnconform/internal/mutants"
	"github.com/attnconform/attnconform/internal/selftest"
	"github.com/attnconform/attnconform/properties"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // as conform does
	m.Run()
}

// The fixed core alone must catch each fault, so that no seed can miss it.
func TestEveryFaultIsCaughtAndNoCauseIsWrong(t *testing.T) {
	var (
		mutex sync.Mutex
		score selftest.Score
	)
	t.Run("catalogue", func(t *testing.T) {
		for _, m := range slices.DeleteFunc(mutants.All(), func(m mutants.Mutant) bool { return !m.Faulty }) {
			t.Run(m.Name, func(t *testing.T) {
				t.Parallel()
				for _, dtype := range m.DTypes {
					result, err := selftest.Run(t.Context(), m, dtype, properties.Options{Effort: properties.Core, FailFast: true})
					if err != nil {
						t.Fatal(err)
					}
					if !result.Right() || result.Diagnosis() == selftest.WrongCause {
						t.Errorf("%v\nits cause is %s\n%s", result, m.Cause, result.Report.Text())
					}
					mutex.Lock()
					score.Add(result)
					mutex.Unlock()
				}
			})
		}
	})
	t.Log(&score)
	if right := score.Diagnoses[selftest.RightCause]; score.Faults > 100 && 5*right < 4*score.Faults {
		t.Errorf("%d of %d faults get the right cause, which is under 80%%", right, score.Faults)
	}
}

// Each engine has the default run in one of its dtypes, and a quick one in the others.
func TestCorrectEnginesPass(t *testing.T) {
	for n, m := range slices.DeleteFunc(mutants.All(), func(m mutants.Mutant) bool { return m.Faulty }) {
		t.Run(m.Name, func(t *testing.T) {
			t.Parallel()
			for i, dtype := range m.DTypes {
				options := properties.Options{Effort: properties.Quick, Seed: uint64(n)}
				if i == n%len(m.DTypes) {
					options.Effort = properties.Default
				}
				result, err := selftest.Run(t.Context(), m, dtype, options)
				if err != nil {
					t.Fatal(err)
				}
				if !result.Right() {
					t.Error(result.Report.Text())
				}
			}
		})
	}
}

func TestEveryPropertyCatchesSomething(t *testing.T) {
	for _, info := range properties.List() {
		t.Run(info.Name, func(t *testing.T) {
			t.Parallel()
			caught := slices.ContainsFunc(mutants.All(), func(m mutants.Mutant) bool {
				if !m.Faulty {
					return false
				}
				options := properties.Options{Select: []string{info.Name}, Effort: properties.Quick, FailFast: true}
				result, err := selftest.Run(t.Context(), m, m.DTypes[0], options)
				return err == nil && slices.Contains(result.CaughtBy(), info.Name)
			})
			if !caught {
				t.Error("no engine of the catalogue fails it")
			}
		})
	}
}
