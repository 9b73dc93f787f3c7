package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/internal/upstream"
	"github.com/sluice/sluice/ratelimit"
	"github.com/sluice/sluice/worker/source"
)

// longestWait is the most that a job waits for a token. Past it, as with a spent
// quota, the run's owner decides whether to stay.
const longestWait = 2 * time.Hour

var (
	errLeaseLost = errors.New("the job may have gone to another worker")
	errHalted    = errors.New("the queue is halted")
)

// task is one job in this worker's hands. Its intake's lock guards it.
type task struct {
	intake   *intake
	delivery queue.Delivery
	job      queue.Job
	unread   error // why there is no job
	touched  time.Time
	started  bool
}

func (in *intake) admit(delivery queue.Delivery, asked time.Time) {
	t := &task{intake: in, delivery: delivery, touched: asked}
	t.job, t.unread = delivery.Job() // here, where many in a row find the decoder in the processor's cache
	in.mu.Lock()
	defer in.mu.Unlock()
	in.tasks[t] = struct{}{}
	in.line = append(in.line, t)
	in.appetite.pulled()
}

func (t *task) leased(now time.Time) bool { return now.Sub(t.touched) < queue.Lease }

func (t *task) run() {
	in := t.intake
	answers, err := t.fetch()
	halt := haltFor(err)
	if halt != nil {
		halt.Round = in.notice.Round
		in.halt()
	}
	results := in.resultsOf(t.job, answers, halt)
	// A halted job is done with: the owner's next round asks for it again.
	in.outbox.put(settled{task: t, results: results, done: err == nil || halt != nil})
	t.finish(answers)
}

func (t *task) fetch() ([]upstream.Answer, error) {
	if t.unread != nil {
		return nil, t.unread
	}
	in, job := t.intake, &t.job
	req := upstream.Request{
		Path: job.Path, Endpoint: &in.notice.Endpoint, Symbols: 1, Priority: in.notice.Priority,
		MaxWait: longestWait, Suspect: job.FailedBefore, Wanted: in.wanted, BeforeSend: t.beforeSend, Resting: in.taskRests,
	}
	if len(job.Symbols) > 0 {
		return in.client.FetchBatch(in.alive, req, job.Symbols)
	}
	answer, err := in.client.Fetch(in.alive, req)
	if err != nil {
		answer.Outcome = source.Pending
	}
	return []upstream.Answer{answer}, err
}

// beforeSend is the last look before a call, which matters after a freeze.
func (t *task) beforeSend() error {
	in := t.intake
	in.mu.Lock()
	defer in.mu.Unlock()
	switch now := time.Now(); {
	case !t.leased(now):
		return errLeaseLost
	case t.started:
	case in.halted:
		return errHalted
	default:
		t.started = true
		in.appetite.started(now)
		in.nudge(now)
	}
	return nil
}

func (t *task) finish(answers []upstream.Answer) {
	in := t.intake
	in.mu.Lock()
	defer in.mu.Unlock()
	in.appetite.finished(t.started)
	if len(answers) > 0 && answers[0].Calls > 0 {
		size := 0
		for _, answer := range answers {
			size += len(answer.Body)
		}
		in.appetite.learn(answers[0].Took/time.Duration(answers[0].Calls), size)
	}
	in.nudge(time.Now())
}

// release ends the worker's hold on the job: for good if done, else for another worker to take.
func (t *task) release(done bool) {
	in := t.intake
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case done:
		t.delivery.Ack()
	case t.leased(time.Now()): // if not, another worker has it, and this would take it away
		t.delivery.HandBack()
	}
	delete(in.tasks, t)
}

func (in *intake) halt() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.halted = true
}

// haltFor returns nil for an error that concerns only this job, or only this worker.
func haltFor(err error) *queue.Halt {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, errLeaseLost) || errors.Is(err, errHalted) {
		return nil
	}
	halt := &queue.Halt{Reason: err.Error()}
	if blocked, ok := errors.AsType[*ratelimit.BlockedError](err); ok {
		if blocked.Reason != ratelimit.ReasonQuota && time.Until(blocked.Until) < longestWait {
			return nil // it has only waited long, behind more urgent runs
		}
		halt.Until, halt.Reason = blocked.Until, "no more calls can go for now ("+blocked.Limit+")"
		if blocked.Reason == ratelimit.ReasonQuota {
			halt.Reason = "the key is spent (" + blocked.Limit + ")"
		}
	} else if errors.Is(err, upstream.ErrBadKey) {
		halt.Reason = fmt.Sprintf("%v: check the key that auth: names", err)
	}
	return halt
}

func (in *intake) resultsOf(job queue.Job, answers []upstream.Answer, halt *queue.Halt) []queue.Result {
	results := make([]queue.Result, 0, len(answers))
	for i, answer := range answers {
		if answer.Outcome == source.Pending {
			continue
		}
		in.onOutcome(in.notice.API, answer.Outcome)
		results = append(results, queue.Result{
			Snapshot: job.Snapshot, Request: job.Requests[i], Outcome: answer.Outcome, Reason: answer.Reason,
			Attempts: answer.Attempts, Calls: answer.Calls, Took: answer.Took, Body: answer.Body,
		})
	}
	if halt != nil {
		results = append(results, queue.Result{Outcome: source.Pending, Halt: halt})
	}
	return results
}
