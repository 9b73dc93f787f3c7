package producer

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/events"
)

const (
	watchEvery   = time.Second
	momentLayout = "Jan 2 15:04:05 MST"
)

// watch keeps the run's estimate, warnings and record up to date until stop is called.
func (e *Execution) watch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		lookout, drag := e.producer.registry.lookout(), &drag{}
		for {
			began := time.Now()
			step, cancel := context.WithTimeout(ctx, 5*time.Second)
			e.estimate(step, lookout, drag)
			e.checkDeadline()
			_ = e.save(step) // the next second tries again
			cancel()
			// A forecast takes longer the more is left, and must not become a large run's main work.
			if sleep(ctx, min(max(watchEvery, 50*time.Since(began)), 10*watchEvery)) != nil {
				return
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
		e.checkDeadline()
	}
}

// estimate leaves the last estimate standing while a server is away.
func (e *Execution) estimate(ctx context.Context, lookout *lookout, drag *drag) {
	o, err := e.producer.outlook(ctx, &e.req, e.claim.Owner, lookout)
	if err != nil {
		return
	}
	left, now := e.record().Left, reading{at: time.Now()}
	now.finish = now.at.Add(o.duration(left))
	for _, l := range left {
		now.left += l.Calls
	}
	finish := drag.finish(now).In(e.req.Zone)
	e.update(func(run *Run) { run.ExpectedFinish = finish })
}

func (e *Execution) checkDeadline() {
	var news []string
	e.update(func(run *Run) {
		if run.Deadline.IsZero() {
			return
		}
		if !run.AtRisk && run.ExpectedFinish.After(run.Deadline) {
			run.AtRisk, news = true, append(news, events.RunAtRisk)
		}
		if !run.Missed && time.Now().After(run.Deadline) {
			run.Missed, news = true, append(news, events.RunMissed)
		}
	})
	for _, state := range news {
		e.producer.log.Warn(e.announce(state))
	}
}

// announce publishes a run event, and returns its message.
func (e *Execution) announce(state string) string {
	run := e.Progress()
	message := fmt.Sprintf("Run %s of %s %s.", run.ID, strings.Join(e.claim.Datasets, ", "), e.describe(run, state))
	if e.producer.events != nil {
		e.producer.events.Publish(events.Event{
			Type: events.TypeRun, API: run.Parts[0].API, Message: message,
			Run: &events.Run{
				ID: run.ID, State: state, Schedule: run.Schedule,
				Symbols: run.Symbols, Answered: run.Answered(), Failed: run.Failed, Pending: run.Pending,
				Complete: run.State == Complete, Deadline: run.Deadline, ExpectedFinish: run.ExpectedFinish,
			},
		})
	}
	return message
}

func (e *Execution) describe(run Run, state string) string {
	clock := func(t time.Time) string { return t.In(e.req.Zone).Format(momentLayout) }
	switch state {
	case events.RunStarted:
		return fmt.Sprintf("started: %d of %d symbols to fetch", run.Pending, run.Symbols)
	case events.RunAtRisk:
		return fmt.Sprintf("is at risk: it should finish at %s, after its deadline of %s", clock(run.ExpectedFinish), clock(run.Deadline))
	case events.RunMissed:
		return fmt.Sprintf("missed its deadline of %s, with %d symbols to go", clock(run.Deadline), run.Pending)
	}
	words := []string{fmt.Sprintf("is %s: %d of %d symbols answered, %d failed, %d pending", run.State, run.Answered(), run.Symbols, run.Failed, run.Pending)}
	if run.Reason != "" {
		words = append(words, run.Reason)
	}
	for _, part := range run.Parts {
		words = append(words, part.Notes...)
	}
	return strings.Join(words, "; ")
}
