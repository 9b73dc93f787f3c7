package producer

import (
	"math/rand/v2"
	"testing"
	"time"
)

// play reads a run of 4,500 calls each second, under a limit of ten calls a second.
// It returns how long the run took, and how long it was expected to take at each second.
func play(callsAt func(second int) int) (took time.Duration, expected []time.Duration) {
	start := time.Date(2027, 1, 4, 8, 0, 0, 0, time.UTC)
	var d drag
	for second, left := 0, 4500; left > 0; second++ {
		at := start.Add(took)
		finish := d.finish(reading{at: at, finish: at.Add(time.Duration(left) * time.Second / 10), left: left})
		expected = append(expected, finish.Sub(start))
		left, took = left-callsAt(second), took+time.Second
	}
	return took, expected
}

func TestASteadyDragIsForeseenAfterHalfAMinute(t *testing.T) {
	for _, rate := range []int{1, 3, 5, 8} {
		took, expected := play(func(int) int { return rate })
		for second, e := range expected[30:] {
			if (e - took).Abs() > time.Second {
				t.Fatalf("at %d calls a second the run takes %v, but %v is expected at second %d", rate, took, e, 30+second)
			}
		}
	}
}

// A run that is called at risk stays so, which a passing trouble must not bring about.
func TestAPassingTroubleIsNotExpectedAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		from, lasts, late := random.IntN(400), random.IntN(300), 0
		took, expected := play(func(second int) int {
			if second >= from && second < from+lasts {
				return 0
			}
			calls := 10 + late // answers land unevenly
			late = random.IntN(8)
			return calls - late
		})
		for second, e := range expected {
			if e > took+time.Second {
				t.Fatalf("with an outage of %d s at second %d the run takes %v, but %v is expected at second %d", lasts, from, took, e, second)
			}
		}
	}
}

func TestADragThatEndsIsForgotten(t *testing.T) {
	took, expected := play(func(second int) int {
		if second < 100 {
			return 2
		}
		return 10
	})
	if expected[100] < 4*took || expected[110] != took {
		t.Errorf("the run takes %v; %v is expected while it is slow, and %v afterwards", took, expected[100], expected[110])
	}
}
