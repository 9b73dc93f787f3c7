package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/routine"
	"github.com/sluice/sluice/internal/store"
)

// ErrOutputBusy means that a run is in the way of a rebuild, or of a run from another state folder or fleet.
var ErrOutputBusy = errors.New("the output is in use")

const (
	renewLeaseEvery = store.LeaseTerm / 5

	shareAdvice = "Give both the same SLUICE_STATE_DIR, or the same fleet, and they share one budget"
)

// leaseHolder takes and keeps a lease on an output, for a run or a rebuild.
type leaseHolder struct {
	out *store.Output
	log *slog.Logger
	// mayWait makes it wait for a run that is in its way. It always waits for a rebuild, which soon ends.
	mayWait bool
}

// LeaseForRebuild keeps all runs and other rebuilds away from a dataset, until end is called.
// It fails if a run goes on fetching the dataset for more than a few seconds.
func (s *Session) LeaseForRebuild(ctx context.Context, out *store.Output, dataset string) (end func(), err error) {
	h := leaseHolder{out: out, log: s.Log()}
	if _, err := h.take(ctx, store.RebuildLease(dataset)); err != nil {
		return nil, err
	}
	return routine.Start(ctx, func(ended context.Context) {
		h.keep(ended, func(context.Context) ([]store.KeyUse, error) { return nil, nil })
	}), nil
}

// take returns the earlier leases that shared a dataset or a key with this one.
func (h leaseHolder) take(ctx context.Context, own store.Lease) ([]store.Lease, error) {
	host, _ := os.Hostname() // The name is only shown to people, so it may be empty.
	own.Owner = fmt.Sprintf("process %d on %s", os.Getpid(), host)
	firstSeen := map[string]time.Time{}
	for {
		conflicts, taken, err := h.out.TakeLease(ctx, own)
		if taken || err != nil {
			return conflicts, err
		}
		for _, other := range conflicts {
			if !other.Live(time.Now()) {
				continue
			}
			// A run that was just killed still has a valid lease. Only a renewal proves that it is alive.
			if until, seen := firstSeen[other.File]; !seen {
				firstSeen[other.File] = other.Until
				h.log.Info(fmt.Sprintf("waiting for the output, since %s; if it was killed, its lease ends within %v", h.describe(other), store.LeaseTerm))
			} else if renewed := other.Until.After(until); renewed && !h.mayWait && !other.IsRebuild() {
				return nil, h.busyError(own, other)
			}
		}
		if err := routine.Sleep(ctx, time.Second/2+rand.N(time.Second)); err != nil {
			return nil, err
		}
	}
}

func (h leaseHolder) busyError(own, other store.Lease) error {
	if own.IsRebuild() {
		return fmt.Errorf("%w: %s. Try again when it has ended", ErrOutputBusy, h.describe(other))
	}
	return fmt.Errorf("%w: %s, from another state folder or fleet. Try again when it has ended. %s", ErrOutputBusy, h.describe(other), shareAdvice)
}

// describe says what the holder of a lease is doing.
func (h leaseHolder) describe(lease store.Lease) string {
	format := "%s is fetching %s into %s"
	if lease.IsRebuild() {
		format = "%s is rebuilding %s in %s"
	}
	return fmt.Sprintf(format, lease.Owner, strings.Join(lease.Datasets, ", "), h.out.Location(""))
}

// keep renews the lease until ended is done, and then ends it. Each renewal records what keyUses returns.
func (h leaseHolder) keep(ended context.Context, keyUses func(context.Context) ([]store.KeyUse, error)) {
	for last := false; !last; {
		last = routine.Sleep(ended, renewLeaseEvery) != nil
		statusCtx, cancelStatus := context.WithTimeout(context.Background(), time.Second)
		uses, err := keyUses(statusCtx)
		cancelStatus()
		if err != nil {
			uses = nil // The last ones that are known stay.
		}
		ctx, cancel := context.WithTimeout(context.Background(), renewLeaseEvery)
		if err := h.out.RenewLease(ctx, uses, last); err != nil {
			h.log.Debug("could not renew the lease on the output", "error", err)
		}
		cancel()
	}
}
