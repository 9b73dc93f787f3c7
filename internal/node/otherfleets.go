package node

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/routine"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/ratelimit"
)

// This file tells other state folders and fleets, through the output's lease, what a run has used of its keys, and takes in what theirs have used.

const (
	// longestWait is how long a run waits for another fleet's calls to leave a window, unless it is told to wait.
	longestWait = 90 * time.Second
	// callDelay covers the calls that were on their way when a run ended.
	callDelay = time.Second
)

// keyUses returns the present use of each of the run's keys. It lists every key even if it also returns an error.
func (r *leasedRun) keyUses(ctx context.Context) (uses []store.KeyUse, failure error) {
	for _, name := range slices.Sorted(maps.Keys(r.req.APIs)) {
		use := r.key(name)
		status, err := r.req.APIs[name].Budget.Status(ctx)
		use.Today, use.DayEnds, failure = status.Daily.Used, status.Daily.ResetAt, cmp.Or(failure, err)
		use.Month, use.MonthEnds = status.Monthly.Used, status.Monthly.ResetAt
		for _, w := range status.Windows {
			if w.Limit.Window < ratelimit.Day { // Longer ones follow the day's count, which is taken over instead.
				use.Windows = append(use.Windows, store.WindowUse{Length: w.Limit.Window, Used: w.Used, Left: w.Remaining})
			}
		}
		uses = append(uses, use)
	}
	return uses, failure
}

// key identifies an API's key by its host and a hash, which is too short to reveal the key.
func (r *leasedRun) key(name string) (key store.KeyUse) {
	api := r.req.APIs[name].Source()
	if u, err := url.Parse(r.req.APIs[name].URL); err == nil {
		key.Host = strings.ToLower(u.Host)
	}
	hash := hmac.New(sha256.New, []byte(r.outputID))
	for _, secret := range api.Identity() {
		hash.Write([]byte(secret))
		key.Hash = fmt.Sprintf("%.2x", hash.Sum(nil))
	}
	return key
}

// accountForEarlierRuns accounts for the calls that earlier runs made on this run's keys, in budgets of their own.
func (r *leasedRun) accountForEarlierRuns(ctx context.Context, earlier []store.Lease) error {
	var freeAt time.Time
	var owner string
	for name := range r.req.APIs {
		for _, lease := range earlier {
			i := slices.IndexFunc(lease.Keys, r.key(name).SameKey)
			if i < 0 {
				continue
			}
			if err := r.takeOverCounts(ctx, name, lease.Keys[i]); err != nil {
				return err
			}
			at, err := r.clearAt(ctx, name, lease, lease.Keys[i].Windows)
			if err != nil {
				return err
			}
			if at.After(freeAt) {
				freeAt, owner = at, lease.Owner
			}
		}
	}
	wait := time.Until(freeAt).Truncate(time.Millisecond)
	switch {
	case wait <= 0:
		return nil
	case wait > longestWait && !r.mayWait:
		return fmt.Errorf("%w: %s used the same key from another state folder or fleet, and its calls count against the limit for another %v. Try again then. %s",
			ErrOutputBusy, owner, wait.Round(time.Second), shareAdvice)
	}
	r.log.Info("waiting for another state folder's or fleet's calls to leave the key's limit", "owner", owner, "wait", wait)
	return routine.Sleep(ctx, wait)
}

// takeOverCounts raises the day's and the month's count to the other fleet's. That fleet took over this one's counts in the same way, so they are not added.
func (r *leasedRun) takeOverCounts(ctx context.Context, name string, other store.KeyUse) error {
	limiter, err := r.node.Limiter(ctx, name)
	if err != nil {
		return err
	}
	status, err := limiter.Status(ctx)
	if err != nil {
		return err
	}
	var change ratelimit.Change
	month := status.Monthly.Used
	if status.Time.Before(other.DayEnds) && other.Today > status.Daily.Used {
		change.UsedToday, month = &other.Today, month+other.Today-status.Daily.Used
	}
	if status.Time.Before(other.MonthEnds) && other.Month > month {
		change.UsedThisMonth = &other.Month
	}
	if change.UsedToday != nil || change.UsedThisMonth != nil {
		_, err = limiter.Override(ctx, change, "output")
	}
	return err
}

// clearAt returns when a lease's calls have left the windows that this run could fill.
func (r *leasedRun) clearAt(ctx context.Context, name string, lease store.Lease, windows []store.WindowUse) (freeAt time.Time, err error) {
	end := func(w store.WindowUse) time.Time { return lease.Until.Add(w.Length + callDelay) }
	if !slices.ContainsFunc(windows, func(w store.WindowUse) bool { return time.Now().Before(end(w)) }) {
		return freeAt, nil
	}
	plan, err := r.node.Producer.Plan(ctx, r.req)
	if err != nil {
		return freeAt, err
	}
	status, err := r.req.APIs[name].Budget.Status(ctx)
	if err != nil {
		return freeAt, err
	}
	need := 0
	for _, api := range plan.APIs {
		if api.Name == name {
			need = 2 * api.Credits // Retries and pages are not in a plan.
		}
	}
	for _, w := range windows {
		left := w.Left
		if !lease.Ended {
			left = 0 // The run was killed, and its last calls were not recorded.
		}
		for _, own := range status.Windows {
			if own.Limit.Window == w.Length {
				left = min(left-own.Used, own.Remaining-w.Used)
			}
		}
		if need > max(left, 0) && (w.Used > 0 || !lease.Ended) && end(w).After(freeAt) {
			freeAt = end(w)
		}
	}
	return freeAt, nil
}
