// Package crew runs numbered tasks on several cores without allocating.
//
// Waking a thread takes longer than a small attention call, so a helper looks
// for another job for a moment after each one, and only then exits.
package crew

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Job is a set of independent tasks.
type Job interface {
	// Do runs one task. Tasks that run at the same time have different seats.
	Do(seat, task int)
}

const (
	linger         = 200 * time.Microsecond
	yieldEvery     = 5 * time.Microsecond // an idle helper gives way to other goroutines
	batchesPerSeat = 32                   // enough to balance the load, few enough not to contend

	// The multiply-adds that repay one more core, if it must be woken and if not.
	coldWork = 1_000_000
	warmWork = 25_000
)

// There is one crew in a process, as there is one set of cores.
var crew struct {
	hired sync.Mutex // held for the length of a job

	job          Job
	tasks, batch int
	next         atomic.Int64

	seats   atomic.Int32 // not yet taken by a helper
	working atomic.Int32 // seats on offer or in use
	done    sync.WaitGroup
	helpers atomic.Int32
}

var (
	epoch     = time.Now()
	lastAsked atomic.Int64 // since the epoch
)

// Seats is the number of cores that a job is worth. Small jobs are worth more
// when they follow each other closely, since the helpers then stay awake.
func Seats(multiplyAdds float64) int {
	if multiplyAdds < 2*warmWork {
		return 1
	}
	cores := runtime.GOMAXPROCS(0)
	if cores == 1 {
		return 1
	}
	work, now := float64(coldWork), int64(time.Since(epoch))
	if time.Duration(now-lastAsked.Swap(now)) < linger {
		work = warmWork
	}
	return int(min(max(multiplyAdds/work, 1), float64(cores)))
}

// Run does tasks 0 to tasks−1, on seats below the given number, and waits for them.
// If the crew has another job, the cores are busy and the caller works alone.
func Run(job Job, tasks, seats int) {
	wanted := min(seats, tasks) - 1
	if wanted < 1 || !crew.hired.TryLock() {
		for task := range tasks {
			job.Do(0, task)
		}
		return
	}
	defer dismiss()
	crew.job, crew.tasks, crew.batch = job, tasks, max(1, tasks/(seats*batchesPerSeat))
	crew.next.Store(0)
	crew.done.Add(wanted)
	crew.working.Store(int32(wanted))
	crew.seats.Store(int32(wanted))
	for int(crew.helpers.Load()) < wanted {
		crew.helpers.Add(1)
		go help()
	}
	work(0)
}

// dismiss withdraws the seats that nobody took, and waits for the others.
func dismiss() {
	if untaken := crew.seats.Swap(0); untaken > 0 {
		leave(untaken)
	}
	spinWhile(linger, func() bool { return crew.working.Load() > 0 })
	crew.done.Wait()
	crew.job = nil
	crew.hired.Unlock()
}

func leave(seats int32) {
	crew.working.Add(-seats)
	crew.done.Add(-int(seats))
}

func work(seat int) {
	for {
		first := int(crew.next.Add(int64(crew.batch))) - crew.batch
		if first >= crew.tasks {
			return
		}
		for task := first; task < min(first+crew.batch, crew.tasks); task++ {
			crew.job.Do(seat, task)
		}
	}
}

func help() {
	defer crew.helpers.Add(-1)
	for idle := time.Now(); time.Since(idle) < linger; {
		if seat := crew.seats.Load(); seat > 0 && crew.seats.CompareAndSwap(seat, seat-1) {
			work(int(seat))
			leave(1)
			idle = time.Now()
		} else if spinWhile(yieldEvery, func() bool { return crew.seats.Load() == 0 }) {
			runtime.Gosched()
		}
	}
}

// spinWhile polls until waiting is over, and reports whether time ran out first.
func spinWhile(limit time.Duration, waiting func() bool) bool {
	const pollsPerClockRead = 256
	for start, polls := time.Now(), 1; waiting(); polls++ {
		if polls%pollsPerClockRead == 0 && time.Since(start) > limit {
			return true
		}
	}
	return false
}
