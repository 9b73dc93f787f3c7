package worker

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/queue"
)

const (
	// The most that an outbox holds.
	outboxTasks = 1024
	outboxBytes = 16 << 20
	// linger is how long a result waits for others to share its message.
	linger = 10 * time.Millisecond
	// A worker waits for NATS for lastWait once it is draining, and for lastTry once it is aborted.
	lastWait = 10 * time.Second
	lastTry  = time.Second
)

// settled is a task that has ended, with the results that it has.
type settled struct {
	task    *task
	results []queue.Result
	done    bool
}

// weight is how much of the outbox the results take. One that would not fit takes it all.
func (s settled) weight() int64 {
	size := 0
	for i := range s.results {
		size += s.results[i].Size()
	}
	return min(int64(size), outboxBytes)
}

// outbox holds results until they are stored, so that calls go on while NATS is waited for.
type outbox struct {
	settled chan settled
	room    *semaphore.Weighted
}

func newOutbox() outbox {
	return outbox{make(chan settled, outboxTasks), semaphore.NewWeighted(outboxBytes)}
}

// put waits while the outbox is full.
func (o outbox) put(s settled) {
	_ = o.room.Acquire(context.Background(), s.weight()) // it fails only when its context ends
	o.settled <- s
}

// groups yields what has been put, about a message's worth at a time, until the outbox is closed.
func (o outbox) groups(yield func([]settled) bool) {
	var group []settled
	var weight int64
	for first := range o.settled {
		if weight < queue.GroupSize { // after a full group, there is no time to lose
			time.Sleep(linger)
		}
		group, weight = append(group[:0], first), first.weight()
		for weight < queue.GroupSize && len(o.settled) > 0 {
			s := <-o.settled
			group, weight = append(group, s), weight+s.weight()
		}
		if !yield(group) {
			return
		}
		o.room.Release(weight)
		clear(group)
	}
}

func (o outbox) close() { close(o.settled) }

// sendResults stores results in groups, and only then releases their jobs.
func (in *intake) sendResults() {
	for group := range in.outbox.groups {
		results := make([]queue.Result, 0, len(group))
		for _, s := range group {
			results = append(results, s.results...)
		}
		sent := in.send(results)
		for _, s := range group {
			s.task.release(s.done && sent)
		}
	}
}

// send keeps trying for as long as the worker runs: the answers have been paid for.
func (in *intake) send(results []queue.Result) bool {
	began := time.Now()
	results, err := in.trySend(results)
	if err == nil {
		return true
	}
	if in.sending.Err() == nil {
		in.log.Warn("cannot store results in NATS; trying again", "api", in.notice.API, "error", err)
	}
	defer in.unstored.Store(nil)
	for ; err != nil; results, err = in.trySend(results) {
		in.unstored.Store(new(err))
		if time.Since(began) >= lastWait && in.drainingFor(lastWait) {
			in.giveUp()
		}
		select {
		case <-time.After(retryEvery):
		case <-in.sending.Done():
			in.log.Warn("NATS has not taken some results, so their calls will be made again", "api", in.notice.API, "symbols", len(results))
			return false
		}
	}
	return true
}

func (in *intake) trySend(results []queue.Result) (unsent []queue.Result, err error) {
	if len(results) > 0 && !in.broker.Connected() { // or a copy would pile up in the client at each try
		return results, nats.ErrConnectionReconnecting
	}
	return in.sender.Send(in.sending, results)
}
