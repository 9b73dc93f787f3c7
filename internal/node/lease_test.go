package node

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/routine"
	"github.com/sluice/sluice/internal/store"
)

func TestARunWaitsForARebuild(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	holder := func() leaseHolder {
		out, err := store.Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		return leaseHolder{out: out, log: slog.New(slog.DiscardHandler)}
	}
	rebuild, run := holder(), holder()
	if _, err := rebuild.take(t.Context(), store.RebuildLease("bars")); err != nil {
		t.Fatal(err)
	}
	// A renewal shows that the rebuild is alive. Another fleet's run would then be a reason to fail.
	stopRenewing := routine.Start(t.Context(), func(ctx context.Context) {
		_ = routine.Poll(ctx, 100*time.Millisecond, func() bool { return rebuild.out.RenewLease(t.Context(), nil, false) != nil })
	})
	lease := store.Lease{Fleet: "one", Datasets: []string{"bars"}}
	twoLooks, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if _, err := run.take(twoLooks, lease); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("during the rebuild, the run did not wait: %v", err)
	}
	stopRenewing()
	if err := rebuild.out.RenewLease(t.Context(), nil, true); err != nil {
		t.Fatal(err)
	}
	if _, err := run.take(t.Context(), lease); err != nil {
		t.Errorf("after the rebuild: %v", err)
	}
}
