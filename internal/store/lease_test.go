package store

import (
	"testing"
	"time"

	"github.com/sluice/sluice/producer"
)

func testLeases(t *testing.T, location string) {
	lease := func(fleet, dataset, key string) Lease {
		return Lease{Fleet: fleet, Owner: fleet, Datasets: []string{dataset}, Keys: []KeyUse{{Host: "vendor", Hash: key}}}
	}
	take := func(l Lease, want bool) (fixture, []Lease) {
		t.Helper()
		x := newFixture(t, location)
		check(t, x.out.fs.makeDir(""))
		conflicts, taken, err := x.out.TakeLease(t.Context(), l)
		if check(t, err); taken != want {
			t.Fatalf("taking %+v gives %v, with the conflicts %+v", l, taken, conflicts)
		}
		return x, conflicts
	}
	first, _ := take(lease("one", "a", "k1"), true)
	take(lease("two", "a", "k2"), false) // the same dataset
	take(lease("two", "b", "k1"), false) // the same key
	take(lease("two", "b", ""), false)   // perhaps the same key
	take(lease("two", "b", "k2"), true)
	rebuild := func(dataset string) Lease { return Lease{Datasets: []string{dataset}} }
	take(rebuild("a"), false)
	take(rebuild("c"), true)
	take(rebuild("c"), false)
	take(lease("one", "c", "k1"), false)
	sibling, _ := take(lease("one", "a", "k1"), true)

	check(t, sibling.out.RenewLease(t.Context(), nil, true))
	first.out.held.lease.Until = time.Now().Add(-time.Second) // as if it had been stalled
	check(t, first.out.writeLease(t.Context(), first.out.held.lease))
	third, earlier := take(lease("three", "a", "k3"), true)
	if len(earlier) != 2 {
		t.Errorf("the earlier leases are %+v", earlier)
	}
	third.run(third.open(), true, ok("A", "[1]"))
	check(t, third.out.RenewLease(t.Context(), nil, true))
	wantError(t, first.open().Land(t.Context(), []producer.Answer{ok("B", "[2]")}), "three has taken over")
	third.wantAnswers(ok("A", "[1]"))
}
