package worker

import (
	"math"
	"time"
)

const (
	// A worker holds this many jobs that wait for a token, or as many as it
	// started in the last lookback if that is more. Five is the smallest default
	// burst: with fewer, an urgent run would leave part of each burst to others.
	leastWaiting = 5
	lookback     = 100 * time.Millisecond

	// Running jobs are capped at what topRate needs, given the vendor's
	// latency. Faster than that, the processor is the limit and more calls only queue.
	topRate       = 4000 // calls a second
	leastInFlight = 64
	mostInFlight  = 2048
	// And fewer run if their answers together would pass bodyBudget bytes.
	bodyBudget = 48 << 20

	// The first call goes alone for up to trial, so that a wrong key costs one
	// call and not a burst, and the burst finds a warm connection.
	trial = 2 * time.Second
)

// appetite decides how many jobs to pull: enough to use every token, and so few
// that other workers, and more urgent runs, get theirs. It also decides how many may run at once.
type appetite struct {
	// A job that waits for its first token is both.
	waiting int // jobs that have made no call yet
	running int // jobs that have left the line and not finished
	resting int // those of them that wait between two attempts, and so keep nothing busy

	firstStart time.Time
	lastStart  time.Time
	starts     float64 // within about the last lookback, as of lastStart

	answered bool
	latency  float64 // seconds a call, smoothed
	size     float64 // bytes an answer, smoothed
}

// want returns how many jobs to pull now.
func (a *appetite) want(now time.Time) int {
	if !a.answered && (a.firstStart.IsZero() || now.Sub(a.firstStart) < trial) {
		return max(0, 1-a.waiting-a.running)
	}
	ahead := max(leastWaiting, int(a.recentStarts(now)))
	if room := ahead - a.waiting; room >= ahead/4 { // else let it grow: each pull is a round trip
		return room
	}
	return 0
}

// takePlace counts one more job as running, unless enough are.
func (a *appetite) takePlace() bool {
	forRate := max(leastInFlight, int(a.latency*topRate))
	forMemory := min(mostInFlight, 2+int(bodyBudget/max(1, a.size)))
	if a.running-a.resting >= forRate || a.running >= forMemory {
		return false
	}
	a.running++
	return true
}

func (a *appetite) recentStarts(now time.Time) float64 {
	return a.starts * math.Exp(-float64(now.Sub(a.lastStart))/float64(lookback))
}

func (a *appetite) pulled() { a.waiting++ }

func (a *appetite) started(now time.Time) {
	if a.firstStart.IsZero() {
		a.firstStart = now
	}
	a.waiting--
	a.starts, a.lastStart = a.recentStarts(now)+1, now
}

func (a *appetite) finished(started bool) {
	a.running--
	if !started {
		a.waiting--
	}
}

// learn takes note of an answer's size, and of the time that one call for it took.
func (a *appetite) learn(latency time.Duration, size int) {
	weight := 0.05
	if !a.answered {
		a.answered, weight = true, 1
	}
	a.latency += weight * (latency.Seconds() - a.latency)
	a.size += weight * (float64(size) - a.size)
}
