package worker

import (
	"testing"
	"time"
)

var epoch = time.Unix(1_800_000_000, 0)

func TestFirstCallGoesAlone(t *testing.T) {
	var a appetite
	if n := a.want(epoch); n != 1 {
		t.Fatalf("wants %d at first", n)
	}
	a.pulled()
	if n := a.want(epoch.Add(time.Hour)); n != 0 {
		t.Errorf("wants %d while the first job waits for a token", n)
	}
	a.takePlace()
	a.started(epoch)
	if soon, later := a.want(epoch.Add(trial/2)), a.want(epoch.Add(trial)); soon != 0 || later != leastWaiting {
		t.Errorf("with the first call in flight, wants %d, and %d once it is slow", soon, later)
	}
}

// simulate gives a worker tokens at a rate for ten seconds. Each pull takes a millisecond.
func simulate(rate float64, latency time.Duration, size int) (used float64, mostWaiting, mostRunning int) {
	var a appetite
	a.learn(latency, size)
	var flying []time.Time
	tokens, started, coming, line := 0.0, 0, 0, 0
	for now := epoch; now.Sub(epoch) < 10*time.Second; now = now.Add(time.Millisecond) {
		for range coming {
			a.pulled()
			line++
		}
		for ; len(flying) > 0 && !flying[0].After(now); flying = flying[1:] {
			a.finished(true)
		}
		for line > 0 && a.takePlace() {
			line--
		}
		for tokens = min(tokens+rate/1000, max(2, rate/10)); tokens >= 1 && a.waiting > line; tokens-- {
			a.started(now)
			flying, started = append(flying, now.Add(latency)), started+1
		}
		coming = a.want(now)
		mostWaiting, mostRunning = max(mostWaiting, a.waiting), max(mostRunning, a.running)
	}
	return float64(started) / (10 * rate), mostWaiting, mostRunning
}

func TestAppetiteUsesEveryTokenAndHoardsLittle(t *testing.T) {
	for _, c := range []struct {
		rate    float64
		latency time.Duration
	}{{10, 2 * time.Second}, {50, 50 * time.Millisecond}, {500, 300 * time.Millisecond}, {1000, time.Second}, {20_000, time.Millisecond}} {
		used, waiting, _ := simulate(c.rate, c.latency, 1000)
		if used < 0.98 || waiting > leastWaiting+int(c.rate/5) {
			t.Errorf("at %v a second and %v a call: used %.0f%% of the tokens, and held up to %d jobs waiting", c.rate, c.latency, 100*used, waiting)
		}
	}
}

func TestRestingJobsLeaveTheirPlacesToOthers(t *testing.T) {
	var a appetite
	a.learn(time.Millisecond, 1000)
	for range 2 * mostInFlight {
		a.takePlace()
	}
	if a.running != leastInFlight {
		t.Fatalf("%d quick calls run at once", a.running)
	}
	for range 2 * mostInFlight {
		a.resting = a.running
		a.takePlace()
	}
	if a.running != mostInFlight {
		t.Errorf("%d jobs run while all of them rest, want %d", a.running, mostInFlight)
	}
}

func TestLargeAnswersFlyFewAtATime(t *testing.T) {
	if _, _, running := simulate(1000, time.Second, 20<<20); running > 4 {
		t.Errorf("%d answers of 20 MiB were under way at once", running)
	}
}
