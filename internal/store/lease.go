package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	leasePrefix  = ".sluice-run-"
	leaseVersion = 1

	// LeaseTerm is how long a killed run still counts as going. It runs on the
	// machines' own clocks, which must agree to within about half of it.
	LeaseTerm = 15 * time.Second
	// leaseKept is how long an ended run's lease stays, to tell others of its calls in the month.
	leaseKept = 32 * 24 * time.Hour
)

// Lease is a file at the output's root that shows a run to runs that share no server with it.
// Runs of one fleet or state folder already take turns, and heed each other's leases only after a stall.
// The rebuild of a series takes one too, since it uses no server.
type Lease struct {
	Version int `json:"version"`
	// Fleet identifies the fleet or the state folder. It is empty for a rebuild.
	Fleet string `json:"fleet"`
	// Owner names the process, for people.
	Owner    string   `json:"owner"`
	Datasets []string `json:"datasets"`
	Keys     []KeyUse `json:"keys"`
	// Until is when the run ended, or when it counts as killed unless it renews the lease.
	Until time.Time `json:"until"`
	Ended bool      `json:"ended,omitempty"`

	// File is the lease's name in the output.
	File string `json:"-"`
}

// KeyUse is what a run's fleet had used of a key when the lease was last written.
type KeyUse struct {
	Host string `json:"host"`
	// Hash is a few digits of a hash of the key. It is empty if the run does not have the key.
	Hash string `json:"hash,omitempty"`
	// Today is the credits used in the day that ends at DayEnds.
	Today   int       `json:"today"`
	DayEnds time.Time `json:"dayEnds"`
	// Month is the credits used in the month that ends at MonthEnds.
	Month     int         `json:"month"`
	MonthEnds time.Time   `json:"monthEnds"`
	Windows   []WindowUse `json:"windows,omitempty"`
}

// WindowUse is the use of one rolling limit.
type WindowUse struct {
	Length time.Duration `json:"length"`
	Used   int           `json:"used"`
	Left   int           `json:"left"`
}

// SameKey reports whether two uses may be of one key.
func (k KeyUse) SameKey(other KeyUse) bool {
	return k.Host == other.Host && (k.Hash == other.Hash || k.Hash == "" || other.Hash == "")
}

// Live reports whether the run may still be going.
func (l Lease) Live(now time.Time) bool { return !l.Ended && now.Before(l.Until) }

// RebuildLease returns the lease for a rebuild, which belongs to no fleet.
func RebuildLease(dataset string) Lease { return Lease{Datasets: []string{dataset}} }

// IsRebuild reports whether the lease is a rebuild's, and not a run's.
func (l Lease) IsRebuild() bool { return l.Fleet == "" }

func (l Lease) sharesDataset(other Lease) bool {
	return slices.ContainsFunc(l.Datasets, func(name string) bool { return slices.Contains(other.Datasets, name) })
}

func (l Lease) conflictsWith(other Lease) bool {
	sharesKey := slices.ContainsFunc(l.Keys, func(k KeyUse) bool { return slices.ContainsFunc(other.Keys, k.SameKey) })
	return (l.Fleet != other.Fleet || l.IsRebuild()) && (l.sharesDataset(other) || sharesKey)
}

// overtakenBy reports whether another may have taken the place of l's holder since l lapsed.
// A run of the same fleet may have too, since a fleet gives a silent run's folders to the next.
func (l Lease) overtakenBy(other Lease) bool {
	return other.Until.After(l.Until) && (l.sharesDataset(other) || l.conflictsWith(other))
}

// supersedes reports whether l is of the same fleet, datasets and keys as an older lease, which is then not needed.
func (l Lease) supersedes(old Lease) bool {
	sameKey := func(a, b KeyUse) bool { return a.Host == b.Host && a.Hash == b.Hash }
	return l.Fleet == old.Fleet && slices.Equal(l.Datasets, old.Datasets) && slices.EqualFunc(l.Keys, old.Keys, sameKey)
}

// heldLease is the lease of the run that writes through an Output.
type heldLease struct {
	mu    sync.Mutex
	lease Lease
	lost  error
}

// TakeLease writes a lease, and then returns those of other fleets that share a dataset or
// a key with it. If one of them is live it withdraws its own, so two runs never both go.
// The Output then belongs to that run, which must renew the lease well within LeaseTerm.
func (o *Output) TakeLease(ctx context.Context, lease Lease) (conflicts []Lease, taken bool, err error) {
	o.held.mu.Lock()
	defer o.held.mu.Unlock()
	lease.Version, lease.File, lease.Until = leaseVersion, leasePrefix+strings.ToLower(rand.Text()), time.Now().Add(LeaseTerm)
	if err := o.writeLease(ctx, lease); err != nil {
		return nil, false, err
	}
	conflicts, err = o.conflicts(ctx, lease)
	if err != nil || slices.ContainsFunc(conflicts, func(l Lease) bool { return l.Live(time.Now()) }) {
		_ = o.fs.remove(context.WithoutCancel(ctx), "", lease.File) // If this fails, the lease expires.
		return conflicts, false, err
	}
	o.held.lease = lease
	return conflicts, true, nil
}

// RenewLease extends the lease or ends it. It records keys, unless that is nil.
func (o *Output) RenewLease(ctx context.Context, keys []KeyUse, ended bool) error {
	o.held.mu.Lock()
	defer o.held.mu.Unlock()
	return o.renewLease(ctx, keys, ended)
}

func (o *Output) renewLease(ctx context.Context, keys []KeyUse, ended bool) error {
	if o.held.lost != nil {
		return o.held.lost
	}
	old, renewed := o.held.lease, o.held.lease
	if renewed.Until, renewed.Ended = time.Now(), ended; !ended {
		renewed.Until = renewed.Until.Add(LeaseTerm)
	}
	if keys != nil {
		renewed.Keys = keys
	}
	if err := o.writeLease(ctx, renewed); err != nil {
		return err
	}
	// After a lapse, as when a laptop sleeps, another run may have come and even gone.
	if !ended && !old.Live(time.Now().Round(0)) {
		others, err := o.otherLeases(ctx, old)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(others, old.overtakenBy); i >= 0 {
			o.held.lost = fmt.Errorf("this process was stalled, and %s has taken over the output: run the command again", others[i].Owner)
			_ = o.fs.remove(ctx, "", old.File) // If this fails, the lease expires.
			return o.held.lost
		}
	}
	o.held.lease = renewed
	return nil
}

// checkLease comes before each change to the output. It does no I/O unless the lease has lapsed.
func (o *Output) checkLease(ctx context.Context) error {
	o.held.mu.Lock()
	defer o.held.mu.Unlock()
	// Round drops the monotonic clock, which stands still while a machine sleeps.
	if lease := o.held.lease; lease.File == "" || lease.Ended || lease.Live(time.Now().Round(0)) {
		return nil
	}
	return o.renewLease(ctx, nil, false)
}

func (o *Output) writeLease(ctx context.Context, lease Lease) error {
	data, err := json.Marshal(lease)
	if err == nil {
		err = o.fs.put(ctx, "", file{lease.File, data})
	}
	return o.failure("write", lease.File, err)
}

// conflicts returns the other leases that conflict with a run's own, and deletes those that are out of date.
func (o *Output) conflicts(ctx context.Context, own Lease) (found []Lease, err error) {
	others, err := o.otherLeases(ctx, own)
	for _, other := range others {
		if time.Since(other.Until) > leaseKept || !other.Live(time.Now()) && own.supersedes(other) {
			_ = o.fs.remove(ctx, "", other.File) // This may fail for another user's file, which does no harm.
		} else if own.conflictsWith(other) {
			found = append(found, other)
		}
	}
	return found, err
}

// otherLeases returns every lease in the output but one, with the latest first.
func (o *Output) otherLeases(ctx context.Context, own Lease) (others []Lease, err error) {
	files, err := o.ListFiles(ctx, "")
	if err != nil {
		return nil, err
	}
	for name := range files {
		if !strings.HasPrefix(name, leasePrefix) || name == own.File {
			continue
		}
		other := Lease{File: name}
		if err := o.readRootFile(ctx, name, leaseVersion, &other); err == nil {
			others = append(others, other)
		} else if !errors.Is(err, fs.ErrNotExist) { // It may have been deleted after the listing.
			return nil, err
		}
	}
	slices.SortFunc(others, func(a, b Lease) int { return b.Until.Compare(a.Until) })
	return others, nil
}
