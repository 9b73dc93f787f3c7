package producer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/worker/source"
)

// dryLimit is how many answers without data it takes, from the start, to stop a run.
const dryLimit = 50

var errNoData = errors.New("no data")

func (l *lane) noData() bool { return !l.trusted && l.dry >= dryLimit }

// backlogPatience is how long a result that is known to be stored may take to come, over a slow link too.
const backlogPatience = 20 * time.Second

// settle ends whatever round the queue is in, and lands every result that it holds.
func (l *lane) settle(ctx context.Context) error {
	// It goes on after an interrupt, since the calls in flight are paid for, but not if NATS is away.
	if ctx.Err() != nil && !l.broker.Connected() {
		return errDisrupted
	}
	ctx = context.WithoutCancel(ctx)
	if err := l.run.confirm(ctx); err != nil {
		return err
	}
	if err := l.broker.Clear(ctx, l.notice, l.asks > 0); err != nil {
		return err
	}
	if err := l.openInbox(ctx); err != nil {
		return err
	}
	for giveUp := time.Now().Add(backlogPatience); l.inbox.Backlog() > 0; {
		before := l.inbox.Backlog()
		err := l.inbox.Collect(ctx, l.stage, func() bool { return l.inbox.Backlog() == 0 })
		if err = errors.Join(err, l.landTrusted(ctx)); err != nil {
			return err
		}
		if l.inbox.Backlog() < before {
			l.run.waitingFor("")
			giveUp = time.Now().Add(backlogPatience)
		} else if l.inbox.Disrupted() || time.Now().After(giveUp) {
			return errDisrupted
		}
	}
	return nil
}

// openInbox has every result that has not landed come again, those held back too.
func (l *lane) openInbox(ctx context.Context) error {
	inbox, err := l.broker.Inbox(ctx, l.notice.Queue)
	if err == nil {
		l.inbox = inbox
	}
	return err
}

// landTrusted lands what is staged, unless it is being held back.
func (l *lane) landTrusted(ctx context.Context) error {
	defer l.report()
	if !l.trusted && l.dry > 0 {
		return nil
	}
	return l.flush(ctx)
}

func (l *lane) stage(ctx context.Context, result queue.Result) error {
	if result.Halt != nil {
		if result.Halt.Round == l.current {
			l.halt = result.Halt
		}
		return nil
	}
	place, known := l.places[result.Snapshot]
	if !known || l.finished[place] {
		return nil
	}
	s, err := l.open(ctx, place)
	if err != nil || !s.stage(result) {
		return err
	}
	l.setAsks(place, s.waiting.len())
	l.part.Calls += result.Calls
	if result.Calls > 0 && result.Attempts == 1 && result.Outcome.Answered() {
		l.measured = profile{l.measured.Jobs + 1, l.measured.Calls + result.Calls, l.measured.Took + result.Took}
	}
	if l.trusted = l.trusted || result.Outcome == source.OK; !l.trusted {
		l.dry++
		l.lastDry = fmt.Sprintf("%s (%s)", result.Outcome, result.Reason)
	}
	return nil
}

// flush lands all that is staged, and only then lets NATS forget it. Folders that are done are finished.
func (l *lane) flush(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if err := l.run.confirm(ctx); err != nil {
		return err
	}
	for _, s := range l.sheets {
		if s == nil {
			continue
		}
		if err := l.land(ctx, s); err != nil {
			return err
		}
	}
	if l.inbox != nil {
		l.inbox.Ack(ctx)
	}
	for place, s := range l.sheets {
		if s != nil && s.waiting.len() == 0 {
			if err := l.finish(ctx, place); err != nil {
				return err
			}
		}
	}
	return nil
}

// land writes a sheet's staged answers, and counts them.
func (l *lane) land(ctx context.Context, s *sheet) error {
	landed, err := s.land(ctx, l.trusted)
	if err != nil {
		return outputError{err}
	}
	for _, answer := range landed {
		l.part.settle(answer.Outcome)
		if answer.Outcome == source.Failed && len(l.part.Failures) < maxFailures {
			l.part.Failures = append(l.part.Failures, Failure{answer.Symbol, s.snapshot.Date, answer.Reason})
		}
	}
	return nil
}

// open returns a snapshot's sheet, ready for answers.
func (l *lane) open(ctx context.Context, place int) (*sheet, error) {
	if l.sheets[place] == nil {
		s, err := l.read(ctx, l.req.Snapshots[place])
		if err != nil {
			return nil, outputError{err}
		}
		// In a long backfill, files may have come or gone since the survey.
		l.sheets[place], l.part.Counts = s, l.part.minus(l.found[place]).plus(s.counts)
		l.setAsks(place, s.waiting.len())
	}
	if err := l.sheets[place].begin(context.WithoutCancel(ctx)); err != nil {
		return nil, outputError{err}
	}
	return l.sheets[place], nil
}

// sheetsOpen counts those that wait for answers.
func (l *lane) sheetsOpen() (n int) {
	for _, s := range l.sheets {
		if s != nil && s.waiting.len() > 0 {
			n++
		}
	}
	return n
}

func (l *lane) finish(ctx context.Context, place int) error {
	if err := l.run.confirm(ctx); err != nil {
		return err
	}
	s, err := l.open(ctx, place)
	if err != nil {
		return err
	}
	if err := l.land(ctx, s); err != nil {
		return err
	}
	note, err := s.finish(ctx)
	if err != nil {
		return outputError{err}
	}
	if note != "" && len(l.part.Notes) < maxNotes {
		l.part.Notes = append(l.part.Notes, note)
	}
	l.sheets[place], l.finished[place] = nil, true
	return nil
}

// close leaves each folder that the lane has touched with a manifest that is up to date.
func (l *lane) close(ctx context.Context, ending error) error {
	if errors.Is(ending, errNoData) {
		for _, s := range l.sheets {
			for i := 0; s != nil && i < len(s.staged); i++ {
				s.staged[i].Outcome = source.Pending
			}
		}
	}
	if err := l.flush(ctx); err != nil {
		return err
	}
	for place, s := range l.sheets {
		// With nothing left to ask, even a folder that was never opened may lack its tables or its mark.
		if s != nil || l.asks == 0 && !l.finished[place] {
			if err := l.finish(ctx, place); err != nil {
				return err
			}
		}
	}
	return nil
}
