package crew

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type tally struct {
	runs    []int
	inUse   []atomic.Bool // by seat
	clashes atomic.Int32
}

func (t *tally) Do(seat, task int) {
	if t.inUse[seat].Swap(true) {
		t.clashes.Add(1)
	}
	t.runs[task]++
	runtime.Gosched()
	t.inUse[seat].Store(false)
}

func TestEachTaskRunsOnceOnASeatOfItsOwn(t *testing.T) {
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			for round := range 600 {
				tasks, seats := round%200, 1+round%7
				job := &tally{runs: make([]int, tasks), inUse: make([]atomic.Bool, seats)}
				Run(job, tasks, seats)
				if diff := cmp.Diff(slices.Repeat([]int{1}, tasks), job.runs); diff != "" || job.clashes.Load() > 0 {
					t.Errorf("%d tasks on %d seats: %d clashes\n%s", tasks, seats, job.clashes.Load(), diff)
				}
			}
		})
	}
	callers.Wait()
}

func TestSeatsFollowTheWorkAndTheCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	if diff := cmp.Diff([]int{1, 3}, []int{Seats(100), Seats(1e12)}); diff != "" {
		t.Error(diff)
	}
}
