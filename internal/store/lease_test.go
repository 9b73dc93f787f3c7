package store

import (
	"io"
	"maps"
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
	take(RebuildLease("a"), false)
	take(RebuildLease("c"), true)
	take(RebuildLease("c"), false)
	take(lease("one", "c", "k1"), false)
	sibling, _ := take(lease("one", "a", "k1"), true)

	check(t, sibling.out.RenewLease(t.Context(), nil, true))
	first.lapse()
	third, earlier := take(lease("three", "a", "k3"), true)
	if len(earlier) != 2 {
		t.Errorf("the earlier leases are %+v", earlier)
	}
	third.run(third.open(), true, ok("A", "[1]"))
	check(t, third.out.RenewLease(t.Context(), nil, true))
	wantError(t, first.open().Land(t.Context(), []producer.Answer{ok("B", "[2]")}), "three has taken over")
	third.wantAnswers(ok("A", "[1]"))
}

// lapse ends the lease's term, as if its holder had been stalled.
func (x fixture) lapse() {
	x.out.held.lease.Until = time.Now().Add(-time.Second)
	check(x, x.out.writeLease(x.Context(), x.out.held.lease))
}

func testStalledWriters(t *testing.T, location string) {
	ctx := t.Context()
	run := func(fleet, dataset string) Lease { return Lease{Fleet: fleet, Datasets: []string{dataset}} }
	holder := func(l Lease) fixture {
		x := newFixture(t, location)
		check(t, x.out.fs.makeDir(mondayDir))
		l.Owner = "the next"
		if conflicts, taken, err := x.out.TakeLease(ctx, l); !taken {
			t.Fatalf("the lease %+v was not taken: %v, with the conflicts %+v", l, err, conflicts)
		}
		return x
	}
	for _, c := range []struct {
		stalled, next Lease
		lost          bool
	}{
		{run("one", "a"), run("two", "a"), true},
		{run("one", "b"), run("one", "b"), true},
		{run("one", "c"), RebuildLease("c"), true},
		{RebuildLease("d"), run("one", "d"), true},
		{RebuildLease("e"), RebuildLease("e"), true},
		{run("one", "f"), run("one", "g"), false},
	} {
		x := holder(c.stalled)
		check(t, x.out.fs.put(ctx, mondayDir, file{"table", []byte("old")}))
		// The stall comes in the middle of a file, and the next holder has come and gone by its end.
		err := x.out.WriteFile(ctx, mondayDir+"/table", func(w io.Writer) error {
			x.lapse()
			check(t, holder(c.next).out.RenewLease(ctx, nil, true))
			_, err := io.WriteString(w, "stale")
			return err
		})
		if !c.lost {
			check(t, err)
			continue
		}
		for _, err := range []error{
			err,
			x.out.MoveFile(ctx, mondayDir+"/table", mondayDir+"/moved"),
			x.out.RemoveFiles(ctx, mondayDir, "table"),
			x.open().Land(ctx, []producer.Answer{ok("A", "[1]")}),
			x.open().Finish(ctx, true),
		} {
			wantError(t, err, "the next has taken over")
		}
		files, err := x.out.ListFiles(ctx, mondayDir)
		if check(t, err); !maps.Equal(files, map[string]int64{"table": int64(len("old"))}) {
			t.Errorf("%+v was overtaken by %+v, and left %v", c.stalled, c.next, files)
		}
	}
}
