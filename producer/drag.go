package producer

import (
	"slices"
	"time"

	"github.com/sluice/sluice/ratelimit"
)

const (
	// A stretch is a thirtieth of the time to go, within these bounds: the further
	// a pace is carried forward, the longer it has to have held.
	shortestStretch = 10 * time.Second
	longestStretch  = 2 * time.Minute
	// A forecast that slips by less than this share of a stretch has only wavered.
	wavering = 0.1
)

// reading is what the limits promised at one moment.
type reading struct {
	at, finish time.Time
	left       int // one dataset's calls
}

// drag is the time that a dataset loses to what its limits do not foresee: too few
// workers, a slow link or disk, another user of the key. It shows as a forecast
// that slips stretch after stretch, where an outage or a new limit moves it once.
type drag struct {
	began   reading          // the current stretch's first
	perCall [3]time.Duration // what each of the last stretches lost
}

// ahead takes in a reading, and returns the time that the calls left will lose.
func (d *drag) ahead(now reading) time.Duration {
	stretch := min(max(shortestStretch, now.finish.Sub(now.at)/30), longestStretch)
	switch calls, lasted := d.began.left-now.left, now.at.Sub(d.began.at); {
	case d.began.at.IsZero() || calls < 0:
		d.began = now
	case calls > 0 && lasted >= stretch:
		slip := now.finish.Sub(d.began.finish)
		if slip.Seconds() < wavering*lasted.Seconds() {
			slip = 0
		}
		copy(d.perCall[1:], d.perCall[:])
		d.began, d.perCall[0] = now, slip/time.Duration(calls)
	}
	lost := float64(slices.Min(d.perCall[:])) * float64(now.left)
	return time.Duration(min(lost, float64(ratelimit.Never)))
}
