package node

import (
	"context"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/producer"
)

// leasedRun keeps a run from colliding with those of other state folders or fleets that
// write to its output. They share no server, so the output is the only place where they meet.
type leasedRun struct {
	leaseHolder
	node     *Node
	req      producer.Request
	outputID string
}

// StartRun starts a run once no other fleet's run writes its datasets or uses its keys, and
// such a run's calls have left the keys' windows. The run holds a lease on the output until it ends.
func (n *Node) StartRun(ctx context.Context, req producer.Request, out *store.Output) (execution *producer.Execution, err error) {
	r := &leasedRun{leaseHolder: leaseHolder{out: out, log: n.log, mayWait: req.Wait || req.Schedule != ""}, node: n, req: req}
	if r.outputID, err = out.ID(ctx); err != nil {
		return nil, err
	}
	earlier, err := r.takeLease(ctx)
	if err != nil {
		return nil, err
	}
	ended, end := context.WithCancel(context.WithoutCancel(ctx))
	n.leases.Go(func() { r.keep(ended, r.keyUses) })
	if err = r.accountForEarlierRuns(ctx, earlier); err == nil {
		execution, err = n.Producer.Start(ctx, req)
	}
	if err != nil {
		end()
		return nil, err
	}
	go func() {
		<-execution.Done()
		end()
	}()
	return execution, nil
}

// takeLease returns the leases of the earlier runs that shared a dataset or a key with this one.
func (r *leasedRun) takeLease(ctx context.Context) (_ []store.Lease, err error) {
	var lease store.Lease
	for _, dataset := range r.req.Datasets {
		lease.Datasets = append(lease.Datasets, dataset.Name)
	}
	if lease.Fleet, err = r.node.Backend.ID(ctx); err != nil {
		return nil, err
	}
	lease.Keys, _ = r.keyUses(ctx) // The run itself reports a limiter that is away.
	return r.take(ctx, lease)
}

// awaitLeases waits until the ended runs have said so in their outputs. A lease that is left runs out.
func (n *Node) awaitLeases(ctx context.Context) error {
	ctx, done := context.WithCancel(ctx)
	go func() {
		n.leases.Wait()
		done()
	}()
	<-ctx.Done()
	return nil
}
