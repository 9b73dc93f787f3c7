package events

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/testbed"
)

func subscribe(t *testing.T, js jetstream.JetStream, f Filter) *Subscription {
	t.Helper()
	s, err := Subscribe(patient(t), js, f)
	must(t, err)
	return s
}

// expect reads as many events as want has, calling then after each.
func expect(t *testing.T, s *Subscription, want []string, then ...func(Record)) {
	t.Helper()
	ctx, cancel := context.WithCancel(patient(t))
	defer cancel()
	var got []string
	must(t, s.Each(ctx, func(r Record) error {
		if got = append(got, r.Message); len(got) == len(want) {
			cancel()
		}
		for _, f := range then {
			f(r)
		}
		return nil
	}))
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFilters(t *testing.T) {
	js := testbed.NATS(t).JetStream()
	publish(t, js, note("1"), note("2"), note("3"))
	second := stored(t, js, Filter{})[1]
	cases := []struct {
		filter Filter
		want   []string
	}{
		{Filter{}, []string{"other", "run", "4"}},
		{Filter{API: "fmp"}, []string{"run", "4"}},
		{Filter{Types: []Type{TypeWarning, TypeQuota, TypeWarning}}, []string{"other", "4"}},
		{Filter{Since: second.Stored}, []string{"2", "3", "other"}},
		{Filter{AfterSequence: second.Sequence}, []string{"3", "other"}},
		{Filter{AfterSequence: 1 << 60}, []string{"other"}},
	}
	var subs []*Subscription
	for _, c := range cases {
		subs = append(subs, subscribe(t, js, c.filter))
	}
	publish(t, js, Event{Type: TypeWarning, API: "eod", Message: "other"}, Event{Type: TypeRun, API: "fmp", Message: "run"}, note("4"))
	for i, c := range cases {
		expect(t, subs[i], c.want)
	}
	stream, err := OpenStream(patient(t), js, 1)
	must(t, err)
	if left := stream.CachedInfo().State.Consumers; left != 0 {
		t.Errorf("%d consumers left behind", left)
	}
}

func TestBadFilters(t *testing.T) {
	js := testbed.NATS(t).JetStream()
	for _, f := range []Filter{{API: ">"}, {API: "a.b"}, {Durable: "a b"}, {Types: []Type{"*"}}} {
		if _, err := Subscribe(patient(t), js, f); !errors.Is(err, ErrFilter) {
			t.Errorf("%+v: %v", f, err)
		}
	}
}

func TestDurableResumesWhereItLeftOff(t *testing.T) {
	js := testbed.NATS(t).JetStream()
	desk := Filter{Durable: "desk"}
	publish(t, js, note("before"))
	first := subscribe(t, js, desk)
	publish(t, js, note("1"), note("2"), note("3"))
	expect(t, first, []string{"1", "2"})

	publish(t, js, note("4"))
	if err := subscribe(t, js, desk).Each(patient(t), func(Record) error { return errEnough }); !errors.Is(err, errEnough) {
		t.Fatalf("Each = %v", err)
	}
	last := subscribe(t, js, Filter{Durable: "desk", Since: time.Unix(1, 0), Types: []Type{TypeWarning, TypeRun}})
	expect(t, last, []string{"3", "4"})
}

func TestDrainWaitsForTheStoredEventsOfItsFilterAlone(t *testing.T) {
	js := testbed.NATS(t).JetStream()
	publish(t, js, note("before"))
	s := subscribe(t, js, Filter{Durable: "desk", Types: []Type{TypeWarning, TypeQuota}})
	must(t, s.Drain(patient(t)))

	publish(t, js, note("1"), Event{Type: TypeQuota, API: "eod", Message: "2"}, Event{Type: TypeRun, API: "fmp"})
	mustWait := func(Record) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*drainPoll)
		defer cancel()
		if err := s.Drain(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with an event unhandled, Drain = %v", err)
		}
	}
	mustWait(Record{})
	expect(t, s, []string{"1", "2"}, mustWait)
	must(t, s.Drain(patient(t)))

	if err := subscribe(t, js, Filter{}).Drain(patient(t)); !errors.Is(err, ErrFilter) {
		t.Errorf("with no durable name, Drain = %v", err)
	}
}

func TestSubscriberRidesOutARestartOfNATS(t *testing.T) {
	for _, durable := range []string{"", "desk"} {
		t.Run("durable="+durable, func(t *testing.T) {
			t.Parallel()
			server := testbed.NATS(t)
			js := server.JetStream()
			s := subscribe(t, js, Filter{Durable: durable})
			publish(t, js, note("1"))
			expect(t, s, []string{"1", "2"}, func(r Record) {
				if r.Message == "1" {
					server.Stop()
					server.Start()
					publish(t, server.JetStream(), note("2"))
				}
			})
		})
	}
}

func TestEachEndsWhileNATSIsAway(t *testing.T) {
	server := testbed.NATS(t)
	js := server.JetStream()
	s := subscribe(t, js, Filter{})
	publish(t, js, note("1"))
	expect(t, s, []string{"1"}, func(Record) { server.Stop() })
}

func TestJunkIsSkippedAndANewerVersionRefused(t *testing.T) {
	js := testbed.NATS(t).JetStream()
	s := subscribe(t, js, Filter{})
	for _, body := range []string{
		`not json`, `{}`, `{"version":1,"type":"run","apiId":"another"}`, `{"version":2,"count":"many"}`,
	} {
		_, err := js.Publish(patient(t), "sluice.events.fmp.run", []byte(body))
		must(t, err)
	}
	if err := s.Each(patient(t), func(Record) error { return errEnough }); !errors.Is(err, ErrNewerVersion) {
		t.Errorf("Each = %v", err)
	}
}

func TestASlowDurableKeepsItsEventUntilItDies(t *testing.T) {
	t.Parallel()
	server := testbed.NATS(t)
	js, doomed := server.JetStream(), server.JetStream()
	desk := Filter{Durable: "desk"}
	first, second := subscribe(t, doomed, desk), subscribe(t, js, desk)
	publish(t, js, note("1"))

	var takeover sync.WaitGroup
	err := first.Each(patient(t), func(Record) error {
		takeover.Go(func() {
			expect(t, second, []string{"1"}, func(Record) {
				if !doomed.Conn().IsClosed() {
					t.Error("the event was taken from a living subscriber")
				}
			})
		})
		time.Sleep(ackWait + time.Second)
		doomed.Conn().Close()
		return nil
	})
	takeover.Wait()
	if !errors.Is(err, nats.ErrConnectionClosed) {
		t.Errorf("Each = %v", err)
	}
}
