package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/sluice/sluice/ratelimit"
	"github.com/sluice/sluice/worker/source"
)

const maxRedirects = 5

var errTimeout = errors.New("timed out")

// Request is one thing to ask of the vendor.
type Request struct {
	// Path is relative to the API's URL, and already escaped.
	Path     string
	Endpoint *source.Endpoint
	// Symbols is how many the path names, for the cost.
	Symbols  int
	Priority int
	// MaxWait bounds the wait for each token. Zero means no bound.
	MaxWait time.Duration
	// MaxAttempts bounds Fetch's tries at each page. Zero means five.
	MaxAttempts int
	// Suspect marks a request that has failed before, so that its faults are
	// not taken for an outage.
	Suspect bool
	// Wanted, if set, ends with the caller's wish to start spending. A call in
	// flight goes on, and so does an answer that is partly paid for.
	Wanted context.Context
	// BeforeSend, if set, runs when a token has come. An error gives the token back.
	BeforeSend func() error
	// Resting, if set, is told when the wait between two attempts begins and ends.
	Resting func(bool)
}

// reply is what came of one call.
type reply struct {
	verdict
	from   *url.URL // after redirects, and without the key
	status int      // zero if no whole response came
	header http.Header
	body   []byte
}

// exchange is one Request under way, with what it has cost so far.
type exchange struct {
	*Client
	Request
	paid  bool // a page has come that would be lost by stopping
	stuck bool // its last call met an outage
	calls int
	took  time.Duration
}

// call gets target, following redirects. It returns an error only if the call
// could not go or was cancelled; a fault at the vendor is a reply.
func (x *exchange) call(ctx context.Context, target *url.URL) (reply, error) {
	for range maxRedirects + 1 {
		r, err := x.send(ctx, target)
		if err != nil || r.means != meansMoved {
			return r, err
		}
		if target, err = x.follow(target, x.scrubber.text(r.header.Get("Location"))); err != nil {
			r.verdict = failure("the vendor redirected the call, but " + err.Error())
			return r, nil //nolint:nilerr // a fault at the vendor is a reply
		}
	}
	return reply{verdict: failure(fmt.Sprintf("the vendor redirected the call more than %d times", maxRedirects))}, nil
}

// send makes exactly one request, with a token of its own.
func (x *exchange) send(ctx context.Context, target *url.URL) (reply, error) {
	for {
		permit, err := x.acquire(ctx)
		if err != nil {
			return reply{}, err
		}
		began := time.Now()
		r, err := x.roundTrip(ctx, permit, target)
		switch {
		case errors.Is(err, ratelimit.ErrVoid):
			permit.Done(ratelimit.Feedback{Verdict: ratelimit.Faulted})
			continue
		case err != nil && ctx.Err() != nil:
			permit.Done(ratelimit.Feedback{Verdict: ratelimit.Faulted})
			return reply{}, ctx.Err()
		case err != nil:
			r.verdict = x.judgeError(err, r.header != nil)
		default:
			r.verdict = judge(x.api.Replies, x.Endpoint, r.status, r.body)
		}
		x.calls++
		x.took += time.Since(began)
		permit.Done(x.health.record(&r, x.Suspect))
		x.stuck = r.outage > 0
		return r, nil
	}
}

func (x *exchange) acquire(ctx context.Context) (*ratelimit.Permit, error) {
	call := ratelimit.Call{Cost: x.Endpoint.Cost.Of(x.Symbols), Endpoint: x.Endpoint.Path, Priority: x.Priority, MaxWait: x.MaxWait}
	if x.paid && !x.stuck { // the probes of an outage must go to other requests too
		call.Priority++ // finish what is begun, so that a quota does not end with many halves
	}
	permit, err := x.limiter.Acquire(x.waiting(ctx), call)
	if err != nil || x.BeforeSend == nil {
		return permit, err
	}
	if err := x.BeforeSend(); err != nil {
		permit.Done(ratelimit.Feedback{})
		return nil, err
	}
	return permit, nil
}

// waiting returns the context for a wait between calls.
func (x *exchange) waiting(ctx context.Context) context.Context {
	if x.paid || x.Wanted == nil {
		return ctx
	}
	return x.Wanted
}

func (x *exchange) roundTrip(ctx context.Context, permit *ratelimit.Permit, target *url.URL) (reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	clock := time.AfterFunc(x.api.Timeout, func() { cancel(errTimeout) })
	defer clock.Stop()

	r := reply{from: target}
	req := &http.Request{Method: http.MethodGet, URL: x.signed(target), Header: x.header}
	resp, err := permit.Send(x.transport, req.WithContext(ctx))
	if err == nil {
		r.header = resp.Header
		r.body, err = x.readBody(ctx, resp, clock)
	}
	switch {
	case err == nil:
		r.status, r.body = resp.StatusCode, x.scrubber.bytes(r.body)
	case errors.Is(context.Cause(ctx), errTimeout):
		err = fmt.Errorf("no whole reply within the timeout of %v", x.api.Timeout)
	}
	return r, err
}

func (x *exchange) judgeError(err error, responded bool) verdict {
	switch {
	case errors.Is(err, errTooLarge):
		return failure(err.Error())
	case responded:
		return verdict{means: source.MeansRetry, reason: excerpt("the reply was cut short: " + x.scrubber.text(err.Error()))}
	}
	return verdict{means: source.MeansRetry, down: true, reason: excerpt("no reply from " + x.base.Host + ": " + x.scrubber.text(err.Error()))}
}
