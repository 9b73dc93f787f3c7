package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/internal/upstream"
)

// retryEvery paces the attempts to reach NATS, and the looks at a full appetite.
const retryEvery = 250 * time.Millisecond

// intake is a worker's part in one round of one queue.
type intake struct {
	*Worker
	client *upstream.Client
	notice queue.Announcement
	sender *queue.Sender

	// wanted ends when no new job should start, and alive when those under way should end too.
	wanted, alive context.Context
	stop, kill    context.CancelFunc
	lapse         *time.Timer

	runners sync.WaitGroup // the goroutines that run tasks
	outbox  outbox
	wake    chan struct{}

	mu       sync.Mutex
	appetite appetite
	halted   bool               // no job can go, and the owner has been told
	line     []*task            // pulled, and not yet running
	tasks    map[*task]struct{} // until they are acked or handed back
}

func newIntake(w *Worker, client *upstream.Client, notice queue.Announcement) *intake {
	in := &intake{
		Worker: w, client: client, notice: notice, sender: w.broker.Sender(notice.Queue),
		outbox: newOutbox(), wake: make(chan struct{}, 1),
		tasks: map[*task]struct{}{},
	}
	in.alive, in.kill = context.WithCancel(w.aborted)
	in.wanted, in.stop = context.WithCancel(in.alive)
	in.lapse = time.AfterFunc(queue.Lapse, in.stop)
	return in
}

// renew is false if the intake has already given the round up.
func (in *intake) renew() bool {
	in.lapse.Reset(queue.Lapse)
	return in.wanted.Err() == nil
}

func (in *intake) held() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.tasks)
}

func (in *intake) run() {
	defer in.lapse.Stop()
	var chores sync.WaitGroup
	chores.Go(in.keepLeases)
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		in.sendResults()
	}()

	in.pull()
	in.handBackLine()

	// A call in flight needs at most its timeout. What takes longer is between
	// pages, or between attempts to reach NATS.
	grace := time.AfterFunc(in.client.Timeout()+queue.Lapse, in.kill)
	defer grace.Stop()
	in.runners.Wait()
	in.outbox.close()
	<-sent
	in.kill()
	chores.Wait()
}

// pull lines up a task for each job that the appetite asks for, until no more are wanted.
func (in *intake) pull() {
	tap, err := in.broker.Tap(in.wanted, in.notice.Queue)
	for ; err != nil && in.wanted.Err() == nil; tap, err = in.broker.Tap(in.wanted, in.notice.Queue) {
		in.rest(err)
	}
	for in.wanted.Err() == nil {
		n := in.want()
		if n == 0 {
			in.rest(nil)
			continue
		}
		// A lease counts from the pull: a job may have waited in the socket while the process was frozen.
		asked := time.Now()
		err := tap.Pull(in.wanted, n, func(delivery queue.Delivery) {
			in.admit(delivery, asked)
			in.dispatch()
		})
		if err != nil {
			in.rest(err)
		}
	}
}

// dispatch runs as much of the line as may run. A goroutine goes on to the next
// task, because a new one spends more on growing its stack than on its job.
func (in *intake) dispatch() {
	for {
		t := in.next()
		if t == nil {
			return
		}
		in.runners.Go(func() {
			for ; t != nil; t = in.next() {
				t.run()
			}
		})
	}
}

// next takes the first task from the line, if one may run now.
func (in *intake) next() (t *task) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.line) > 0 && in.appetite.takePlace() {
		t, in.line = in.line[0], in.line[1:]
	}
	return t
}

// taskRests lets another task run while one waits between two attempts.
func (in *intake) taskRests(begins bool) {
	in.mu.Lock()
	if begins {
		in.appetite.resting++
	} else {
		in.appetite.resting--
	}
	in.mu.Unlock()
	in.dispatch()
}

// handBackLine spares the jobs in line the wait for a call to end.
func (in *intake) handBackLine() {
	in.mu.Lock()
	line := in.line
	in.line = nil
	in.mu.Unlock()
	for _, t := range line {
		t.release(false)
	}
}

func (in *intake) want() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.halted || in.unstored.Load() != nil {
		return 0
	}
	return in.appetite.want(time.Now())
}

// rest waits for a moment, or after no error, until the appetite may have grown.
func (in *intake) rest(after error) {
	wake := in.wake
	if after != nil {
		wake = nil
		if !errors.Is(after, context.Canceled) {
			in.log.Debug("cannot pull jobs", "api", in.notice.API, "error", after)
		}
	}
	select {
	case <-wake:
	case <-time.After(retryEvery):
	case <-in.wanted.Done():
	}
}

// nudge wakes the pulling if it would pull. The caller holds the lock.
func (in *intake) nudge(now time.Time) {
	if in.appetite.want(now) > 0 {
		select {
		case in.wake <- struct{}{}:
		default:
		}
	}
}

// keepLeases touches held jobs, so that waiting never causes redelivery.
func (in *intake) keepLeases() {
	for tick := time.Tick(queue.TouchEvery / 2); ; {
		select {
		case <-tick:
		case <-in.alive.Done():
			return
		}
		if !in.broker.Connected() {
			continue
		}
		in.mu.Lock()
		now := time.Now()
		for t := range in.tasks {
			if t.leased(now) && now.Sub(t.touched) > queue.TouchEvery {
				t.delivery.Touch()
				t.touched = now
			}
		}
		in.mu.Unlock()
	}
}
