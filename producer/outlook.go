package producer

import (
	"context"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/sluice/sluice/ratelimit"
)

// load is the calls that one dataset of a run has yet to make.
type load struct {
	API      string        `json:"api"`
	Endpoint string        `json:"endpoint"`
	Calls    int           `json:"calls"`
	Credits  int           `json:"credits"`
	Latency  time.Duration `json:"latency"`
}

// scaled returns a share of the load.
func (l load) scaled(share float64) load {
	l.Calls, l.Credits = int(math.Ceil(float64(l.Calls)*share)), int(math.Ceil(float64(l.Credits)*share))
	return l
}

func (l load) work() ratelimit.Work {
	return ratelimit.Work{Calls: l.Calls, Credits: l.Credits, Endpoint: l.Endpoint, Latency: l.Latency}
}

// outlook is what the limits and the other runs say of how long work will take.
// Plans, progress and deadline warnings all come from it.
type outlook struct {
	status map[string]ratelimit.Status
	// The work of other runs: those that go first, and those that take turns with this one.
	above, level []load
}

func (p *Producer) outlook(ctx context.Context, req *Request, self string, lookout *lookout) (outlook, error) {
	o := outlook{status: map[string]ratelimit.Status{}}
	for _, dataset := range req.Datasets {
		if _, known := o.status[dataset.API]; known {
			continue
		}
		status, err := req.APIs[dataset.API].Budget.Status(ctx)
		if err != nil {
			return o, fmt.Errorf("read the limits of %s: %w", dataset.API, err)
		}
		o.status[dataset.API] = status
	}
	claims, err := p.registry.claims(ctx)
	for _, c := range claims {
		if c.Owner == self || !lookout.sweep(ctx, c) {
			continue
		}
		switch other, err := p.registry.record(ctx, c.Run); {
		case err != nil || other.Run.State != Running:
		case other.Run.Priority.rank() > req.Priority.rank():
			o.above = append(o.above, other.Left...)
		case other.Run.Priority == req.Priority:
			o.level = append(o.level, other.Left...)
		}
	}
	return o, err
}

// ahead returns the other runs' work on an API that is done by the time that so many calls of this run are.
func (o outlook) ahead(api string, calls int) (loads []load) {
	for _, l := range o.above {
		if l.API == api {
			loads = append(loads, l)
		}
	}
	for _, l := range o.level {
		if l.API == api && l.Calls > 0 {
			loads = append(loads, l.scaled(min(1, float64(calls)/float64(l.Calls))))
		}
	}
	return loads
}

// duration is how long loads take, one after another.
func (o outlook) duration(loads []load) (total time.Duration) {
	for api, status := range o.status {
		calls := callsOn(api, loads)
		if calls == 0 {
			continue
		}
		var work []ratelimit.Work
		for _, l := range append(o.ahead(api, calls), loads...) {
			if l.API == api && l.Calls > 0 {
				work = append(work, l.work())
			}
		}
		total += status.Forecast(work...)
	}
	return total
}

// withoutQuotas is the outlook if every key had quota enough.
func (o outlook) withoutQuotas() outlook {
	o.status = maps.Clone(o.status)
	for api, status := range o.status {
		status.Settings.Policy.Daily, status.Settings.Policy.Monthly, status.Pause = nil, nil, nil
		o.status[api] = status
	}
	return o
}

func callsOn(api string, loads []load) (calls int) {
	for _, l := range loads {
		if l.API == api {
			calls += l.Calls
		}
	}
	return calls
}

// profile is what a dataset's jobs have cost, which only running them can tell.
type profile struct {
	Jobs  int           `json:"jobs"`
	Calls int           `json:"calls"`
	Took  time.Duration `json:"took"`
}

func (p profile) latency() time.Duration { return p.Took / time.Duration(max(1, p.Calls)) }

// callsPerJob counts pages and redirects. Without pages, a fraction is only the odd refusal.
func (p profile) callsPerJob(paged bool) float64 {
	mean := max(1, float64(p.Calls)/float64(max(1, p.Jobs)))
	if paged {
		return mean
	}
	return math.Floor(mean)
}
