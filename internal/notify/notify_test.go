package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/events"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker/source"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const secretPath = "/services/T0/hunter2"

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// receiver is a webhook that answers with the given statuses, and then with 200.
type receiver struct {
	*httptest.Server
	mu     sync.Mutex
	bodies []string
}

func newReceiver(t *testing.T, statuses ...int) *receiver {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.bodies = append(r.bodies, string(body)); len(r.bodies) <= len(statuses) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, req.URL.Path, statuses[len(r.bodies)-1])
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) hook() Hook { return Hook{URL: source.NewSecret(r.URL + secretPath), Name: "DESK"} }

func (r *receiver) expect(t *testing.T, want ...string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	var got []string
	for _, body := range r.bodies {
		var e events.Event
		must(t, json.Unmarshal([]byte(body), &e))
		got = append(got, e.Message)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func start(t *testing.T, js jetstream.JetStream, log *slog.Logger, hooks ...Hook) *Notifier {
	t.Helper()
	n, err := Start(t.Context(), js, hooks, log)
	must(t, err)
	return n
}

func announce(t *testing.T, js jetstream.JetStream, messages ...string) {
	t.Helper()
	p, err := events.NewPublisher(t.Context(), js, events.Options{})
	must(t, err)
	p.Publish(events.Event{Type: events.TypeUsage, API: "fmp", Message: "usage"})
	for _, m := range messages {
		p.Publish(events.Event{Type: events.TypeRun, API: "fmp", Message: m})
	}
	must(t, p.Close(t.Context()))
}

func TestALoneShortProcessSendsItsLastEventAndNoOldOnes(t *testing.T) {
	js, r, usage := testbed.NATS(t).JetStream(), newReceiver(t), newReceiver(t)
	announce(t, js, "old")
	counts := usage.hook()
	counts.Types = []events.Type{events.TypeUsage}
	n := start(t, js, quiet, r.hook(), counts)
	announce(t, js, "started", "ended")
	n.Close(t.Context())
	r.expect(t, "started", "ended")
	usage.expect(t, "usage")
}

// NATS confirms an event before it tells the consumers, and with this many it falls far behind.
func TestTheLastEventIsSentThoughNATSHasYetToCountIt(t *testing.T) {
	js, r := testbed.NATS(t).JetStream(), newReceiver(t)
	n := start(t, js, quiet, r.hook())
	for range 300 {
		_, err := events.Subscribe(t.Context(), js, events.Filter{Types: []events.Type{events.TypeUsage}})
		must(t, err)
	}
	for range 5000 {
		must(t, js.Conn().Publish(events.Subject("fmp", events.TypeUsage), nil))
	}
	announce(t, js, "ended")
	n.Close(t.Context())
	r.expect(t, "ended")
}

func TestOneProcessOfTheFleetSendsEachEvent(t *testing.T) {
	server, r := testbed.NATS(t), newReceiver(t)
	for range 3 {
		defer start(t, server.JetStream(), quiet, r.hook()).Close(t.Context())
	}
	var messages []string
	for i := range 30 {
		messages = append(messages, strconv.Itoa(i))
	}
	last := start(t, server.JetStream(), quiet, r.hook())
	announce(t, server.JetStream(), messages...)
	last.Close(t.Context())
	r.expect(t, messages...)
}

func TestRetriesWhatMayPassAndFollowsNoRedirect(t *testing.T) {
	js, r := testbed.NATS(t).JetStream(), newReceiver(t, 503, 429, 200, 404, 307)
	var log bytes.Buffer
	n := start(t, js, slog.New(slog.NewTextHandler(&log, nil)), r.hook())
	announce(t, js, "retried", "rejected", "redirected", "sent")
	n.Close(t.Context())
	r.expect(t, "retried", "retried", "retried", "rejected", "redirected", "sent")
	if text := log.String(); strings.Count(text, "dropped") != 2 || strings.Contains(text, "hunter2") {
		t.Errorf("log:\n%s", text)
	}
}

// signal is a log that can be waited on.
type signal chan string

func (s signal) Write(line []byte) (int, error) {
	s <- string(line)
	return len(line), nil
}

func TestWhatADeadHookMissedGoesOutLaterAndItsURLStaysSecret(t *testing.T) {
	js, r := testbed.NATS(t).JetStream(), newReceiver(t)
	dead, addr := r.hook(), testbed.Addr(t)
	dead.URL = source.NewSecret("http://" + addr + secretPath)
	log := make(signal, 10)
	n := start(t, js, slog.New(slog.NewTextHandler(log, nil)), dead)
	announce(t, js, "ended")
	select {
	case line := <-log:
		if strings.Contains(line, "hunter2") || strings.Contains(line, addr) || !strings.Contains(line, "DESK") {
			t.Errorf("log: %s", line)
		}
	case <-time.After(30 * time.Second):
		t.Error("the failure was not logged")
	}
	hurried, cancel := context.WithCancel(t.Context())
	cancel()
	n.Close(hurried)

	start(t, js, quiet, r.hook()).Close(t.Context())
	r.expect(t, "ended")
}

func TestStaleEventsAreNotSent(t *testing.T) {
	r := newReceiver(t)
	s := sender{hook: r.hook(), client: r.Client(), log: quiet}
	must(t, s.deliver(t.Context(), events.Record{At: time.Now().Add(-25 * time.Hour)}))
	r.expect(t)
}

func TestSlackTextIsEscaped(t *testing.T) {
	body, err := Hook{Format: Slack}.body(events.Event{Message: "<!channel> S&P"})
	must(t, err)
	var got struct{ Text string }
	must(t, json.Unmarshal(body, &got))
	if got.Text != "sluice: &lt;!channel&gt; S&amp;P" {
		t.Errorf("text = %q", got.Text)
	}
}

func TestBadHooksAreRefusedWithoutTheirURL(t *testing.T) {
	js, good := testbed.NATS(t).JetStream(), newReceiver(t).hook()
	for want, hooks := range map[string][]Hook{
		"URL":    {{Name: "DESK", URL: source.NewSecret("hunter2\x00")}},
		"https":  {{Name: "DESK", URL: source.NewSecret("ftp://127.0.0.1/hunter2")}},
		"format": {{Name: "DESK", URL: good.URL, Format: "xml"}},
		"type":   {{Name: "DESK", URL: good.URL, Types: []events.Type{"runs"}}},
		"twice":  {good, good},
	} {
		_, err := Start(t.Context(), js, hooks, quiet)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", want, err)
		}
	}
}
