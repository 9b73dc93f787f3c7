package producer

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/worker/source"
)

// sheet is the work on one folder. Symbols are known by their places in the universe.
type sheet struct {
	*workload
	snapshot Snapshot
	day      time.Time
	folder   Folder
	counts   Counts // as the survey found them, with what needs no call counted as done

	waiting waitlist
	order   []uint64 // in which to ask
	next    int      // the first in order that this round has not published

	copies []reuse
	unfit  []Answer // symbols that no request can be made for
	staged []Answer // answered, and not yet in the folder
	begun  bool
}

// read finds out what a snapshot's folder lacks. It writes nothing.
func (w *workload) read(ctx context.Context, snapshot Snapshot) (*sheet, error) {
	folder, err := w.req.Output.Open(ctx, w.dataset, snapshot)
	if err != nil {
		return nil, err
	}
	s := &sheet{workload: w, snapshot: snapshot, folder: folder, waiting: newWaitlist()}
	s.day, _ = time.Parse(time.DateOnly, snapshot.Date) // the request has been validated
	s.counts = Counts{Symbols: len(w.requests), Pending: len(w.requests)}
	for symbol := range w.requests {
		s.consider(symbol)
	}
	return s, s.findReusable(ctx)
}

func (s *sheet) consider(symbol int) {
	name, request := s.universe.Symbols[symbol], s.requests[symbol]
	if entry, _ := s.folder.Entry(name); entry.Request == request && s.accepts(entry) {
		s.counts.settle(entry.Outcome)
		s.counts.Stored++
		return
	}
	if column, missing := s.missingColumn(symbol); missing {
		s.unfit = append(s.unfit, Answer{Entry: Entry{Symbol: name, Outcome: source.Failed, Reason: "the universe has no " + column + " for it"}})
		return
	}
	if !s.waiting.has(request) {
		s.order = append(s.order, request)
	}
	s.waiting.add(request, symbol)
}

// accepts reports whether a stored entry spares the run a call.
func (s *sheet) accepts(entry Entry) bool {
	return entry.Outcome.Answered() && !s.req.Refresh && !slices.Contains(s.req.Retry, entry.Outcome)
}

// begin readies the folder for answers, and lands those that need no call.
func (s *sheet) begin(ctx context.Context) error {
	if s.begun || s.waiting.len()+len(s.copies)+len(s.unfit) == 0 {
		return nil
	}
	if err := s.stalestFirst(ctx); err != nil {
		return err
	}
	if err := s.folder.Begin(ctx, s.universe.Symbols); err != nil {
		return err
	}
	if err := s.landCopies(ctx); err != nil {
		return err
	}
	s.staged, s.unfit, s.begun = s.unfit, nil, true
	return nil
}

// nextJob returns false when the round has published all that the sheet needs.
func (s *sheet) nextJob() (queue.Job, bool) {
	var symbols []int
	for ; s.next < len(s.order) && len(symbols) < s.batchSize(); s.next++ {
		if symbol, waits := s.waiting.first[s.order[s.next]]; waits {
			symbols = append(symbols, symbol)
		}
	}
	if symbols == nil {
		return queue.Job{}, false
	}
	job := s.job(s.snapshot, s.day, symbols)
	before, _ := s.folder.Entry(s.universe.Symbols[symbols[0]])
	job.FailedBefore = before.Outcome == source.Failed
	return job, true
}

// stage takes a result for each symbol that waits for it. It is false for one that nobody does.
func (s *sheet) stage(result queue.Result) bool {
	symbols := s.waiting.take(result.Request)
	for _, symbol := range symbols {
		s.staged = append(s.staged, Answer{Body: result.Body, Entry: Entry{
			Symbol: s.universe.Symbols[symbol], Outcome: result.Outcome, Reason: result.Reason,
			FetchedAt: result.At.UTC(), Attempts: result.Attempts, Request: result.Request,
		}})
	}
	return symbols != nil
}

// land writes the staged answers, and returns what the run should count them as.
// trusted says that the request is known to bring data.
func (s *sheet) land(ctx context.Context, trusted bool) ([]Answer, error) {
	landing := make([]Answer, 0, len(s.staged))
	for i, answer := range s.staged {
		old, _ := s.folder.Entry(answer.Symbol)
		switch changed := old.Request != answer.Request; {
		case answer.Outcome == source.OK, !old.Outcome.Answered():
			landing = append(landing, answer)
		case !answer.Outcome.Answered(): // no answer never replaces one
		case old.Outcome != source.OK, changed && trusted:
			landing = append(landing, answer)
		case changed: // a mistyped path must not wipe out good files
			s.staged[i].Outcome = source.Pending
		}
	}
	if len(landing) > 0 {
		if err := s.folder.Land(ctx, landing); err != nil {
			return nil, err
		}
	}
	landed := s.staged
	s.staged = make([]Answer, 0, len(landed)) // as many are likely to come next
	return landed, nil
}
