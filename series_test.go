package sluice_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
)

// barsVendor serves the same daily bars in the manner of several presets. AAPL splits in two on 2026-10-07.
type barsVendor struct {
	mutex sync.Mutex
	today string
	calls []string
}

var barsSymbols = []string{"AAPL", "BRK.B", "C", "D", "E", "F", "G", "H", "I", "J"}

func (v *barsVendor) close(symbol string, day time.Time) int {
	if symbol == "AAPL" && v.today >= "2026-10-07" {
		return 50 + day.Day()
	}
	return 100 + 2*day.Day() + int(symbol[0]-'A')
}

// rows joins a text for each weekday of a range.
func (v *barsVendor) rows(from, to string, text func(day time.Time) string) string {
	var rows []string
	day, _ := time.Parse(time.DateOnly, from)
	for ; day.Format(time.DateOnly) <= min(to, v.today); day = day.AddDate(0, 0, 1) {
		if day.Weekday() != time.Saturday && day.Weekday() != time.Sunday {
			rows = append(rows, text(day))
		}
	}
	return strings.Join(rows, ",")
}

func eachOf(symbols []string, text func(symbol string) string) string {
	var parts []string
	for _, symbol := range symbols {
		parts = append(parts, text(symbol))
	}
	return strings.Join(parts, ",")
}

func (v *barsVendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.calls = append(v.calls, r.URL.RequestURI())
	query, parts := r.URL.Query(), strings.Split(r.URL.Path, "/")
	date := func(day time.Time) string { return day.Format(time.DateOnly) }
	switch last := parts[len(parts)-1]; {
	case strings.HasPrefix(r.URL.Path, "/v2/aggs/ticker/"):
		fmt.Fprintf(w, `{"results":[%s]}`, v.rows(parts[8], last, func(day time.Time) string {
			return fmt.Sprintf(`{"t":%d,"c":%d}`, day.Add(4*time.Hour).UnixMilli(), v.close(parts[4], day))
		}))
	case strings.HasPrefix(r.URL.Path, "/v2/aggs/grouped/"):
		fmt.Fprintf(w, `{"results":[%s]}`, v.rows(last, last, func(day time.Time) string {
			return eachOf(barsSymbols, func(s string) string {
				return fmt.Sprintf(`{"T":%q,"t":%d,"c":%d}`, s, day.Add(20*time.Hour).UnixMilli(), v.close(s, day))
			})
		}))
	case strings.HasPrefix(r.URL.Path, "/eod/"):
		fmt.Fprintf(w, "[%s]", v.rows(query.Get("from"), query.Get("to"), func(day time.Time) string {
			return fmt.Sprintf(`{"date":%q,"close":%d}`, date(day), v.close(strings.TrimSuffix(last, ".US"), day))
		}))
	case strings.HasPrefix(r.URL.Path, "/eod-bulk-last-day/"):
		fmt.Fprintf(w, "[%s]", v.rows(query.Get("date"), query.Get("date"), func(day time.Time) string {
			return eachOf(barsSymbols, func(s string) string {
				return fmt.Sprintf(`{"code":%q,"exchange_short_name":"US","date":%q,"close":%d}`, strings.ReplaceAll(s, ".", "-"), date(day), v.close(s, day))
			})
		}))
	default:
		fmt.Fprintf(w, `{"bars":{%s}}`, eachOf(strings.Split(query.Get("symbols"), ","), func(s string) string {
			return fmt.Sprintf("%q:[%s]", s, v.rows(query.Get("start"), query.Get("end")[:len(time.DateOnly)], func(day time.Time) string {
				return fmt.Sprintf(`{"t":"%sT04:00:00Z","c":%d}`, date(day), v.close(s, day))
			}))
		}))
	}
}

type seriesProject struct {
	*sluice.Client
	t      *testing.T
	dir    string
	vendor *barsVendor
}

// newSeriesProject takes the settings of the API v, and those of the dataset bars.
func newSeriesProject(t *testing.T, api, dataset string) *seriesProject {
	t.Parallel()
	p := &seriesProject{t: t, dir: t.TempDir(), vendor: &barsVendor{}}
	server := httptest.NewServer(p.vendor)
	t.Cleanup(server.Close)
	config := filepath.Join(p.dir, "sluice.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "apis:\n  v: {url: %q, limits: [1000/1s], %s}\ndatasets:\n  bars: {%s}\n", server.URL, api, dataset), 0o600))
	var err error
	p.Client, err = sluice.Open(t.Context(), sluice.Options{Config: config, StateDir: filepath.Join(p.dir, "state")})
	must(t, err)
	t.Cleanup(func() { must(t, p.Close()) })
	return p
}

func barsOn(date string) sluice.Request {
	return sluice.Request{Datasets: []string{"bars"}, Symbols: barsSymbols, Date: date}
}

// fetch also checks the number of calls that reached the vendor.
func (p *seriesProject) fetch(date string, wantCalls int) sluice.Run {
	p.t.Helper()
	p.vendor.mutex.Lock()
	p.vendor.today, p.vendor.calls = date, nil
	p.vendor.mutex.Unlock()
	run, err := p.Fetch(p.t.Context(), barsOn(date))
	must(p.t, err)
	if len(p.vendor.calls) != wantCalls {
		p.t.Errorf("on %s the vendor got %d calls, want %d: %q", date, len(p.vendor.calls), wantCalls, p.vendor.calls)
	}
	return run
}

func (p *seriesProject) export(asOf string) string {
	p.t.Helper()
	var csv strings.Builder
	_, err := p.Export(p.t.Context(), sluice.ExportRequest{Dataset: "bars", AsOf: asOf, Format: "csv"}, &csv)
	must(p.t, err)
	return csv.String()
}

func (p *seriesProject) truth() string {
	return "symbol,date,open,high,low,close,volume\n" + strings.ReplaceAll(eachOf(barsSymbols, func(s string) string {
		return p.vendor.rows("2026-09-01", p.vendor.today, func(day time.Time) string {
			return fmt.Sprintf("%s,%s,,,,%d.0,\n", s, day.Format(time.DateOnly), p.vendor.close(s, day))
		})
	}), "\n,", "\n")
}

func TestASeriesFollowsASplitOnEachRoute(t *testing.T) {
	for _, c := range []struct {
		preset, series        string
		first, morning, split int
	}{
		{"massive", "", 10, 5, 6},
		{"eodhd, plan: paid", "market: {cost: 1}", 10, 5, 6},
		{"eodhd, plan: paid", "", 10, 10, 11}, // Ten symbols cost less than the market.
		{"alpaca", "", 1, 1, 2},
	} {
		t.Run(c.preset+" "+c.series, func(t *testing.T) {
			p := newSeriesProject(t, "auth: none, preset: "+c.preset, "from: v/bars, series: {start: 2026-09-01, "+c.series+"}")
			p.fetch("2026-10-05", c.first)
			plan, err := p.Plan(t.Context(), barsOn("2026-10-06"))
			must(t, err)
			if saves := strings.Contains(fmt.Sprint(plan.Notes), "saves 5 of 10 credits"); plan.Calls != c.morning || saves != (c.morning == 5) {
				t.Errorf("the plan has %d calls, and says %q", plan.Calls, plan.Notes)
			}
			p.fetch("2026-10-06", c.morning)
			before := p.truth()
			run := p.fetch("2026-10-07", c.split)
			if changes := run.Parts[0].Table.Changes; run.State != "complete" || !slices.Equal(changes.Restated, []string{"AAPL"}) || changes.Added != 9 {
				t.Errorf("the run is %s, with the changes %+v", run.State, changes)
			}
			p.fetch("2026-10-07", 0)
			if got := p.export("2026-10-07"); got != p.truth() {
				t.Errorf("the series is\n%s\nwant\n%s", got, p.truth())
			}
			if got := p.export("2026-10-06"); got != before {
				t.Errorf("before the split, the series was\n%s\nwant\n%s", got, before)
			}
			if body, err := p.Show(t.Context(), sluice.ShowRequest{Dataset: "bars", Symbol: "J"}); !strings.Contains(string(body), "119") {
				t.Errorf("the last answer for J is %s: %v", body, err)
			}
			p.wantRebuilt()
		})
	}
}

func (p *seriesProject) wantRebuilt() {
	wantProblems := func(n int) {
		p.t.Helper()
		found, err := p.Verify(p.t.Context(), sluice.VerifyRequest{Datasets: []string{"bars"}})
		if must(p.t, err); len(found.Problems) != n {
			p.t.Errorf("verify found %+v, want %d problems", found.Problems, n)
		}
	}
	wantProblems(0)
	must(p.t, os.RemoveAll(filepath.Join(p.dir, "data", "bars", "current")))
	wantProblems(1)
	_, err := p.Rebuild(p.t.Context(), "bars", "")
	must(p.t, err)
	wantProblems(0)
}

func TestASeriesResumesAfterASpentQuotaWithoutPayingTwice(t *testing.T) {
	p := newSeriesProject(t, "quotas: {daily: {limit: 25, timezone: "+testbed.NoonZone().String()+"}}", `api: v, path: "/eod/{symbol}?from={from}&to={to}", series: {time: date, start: 2026-09-01, span: 1w}`)
	if plan, err := p.Plan(t.Context(), barsOn("2026-10-05")); err != nil || plan.Calls != 60 {
		t.Errorf("the plan has %d calls: %v", plan.Calls, err)
	}
	p.vendor.today = "2026-10-05"
	if run, _ := p.Fetch(t.Context(), barsOn("2026-10-05")); run.State != "incomplete" || len(p.vendor.calls) != 25 {
		t.Fatalf("after %d calls the run is %s", len(p.vendor.calls), run.State)
	}
	config := filepath.Join(p.dir, "sluice.yaml")
	text, err := os.ReadFile(config)
	must(t, errors.Join(err, p.Close(), os.WriteFile(config, []byte(strings.Replace(string(text), "limit: 25", "limit: 99", 1)), 0o600)))
	p.Client, err = sluice.Open(t.Context(), sluice.Options{Config: config, StateDir: filepath.Join(p.dir, "state")})
	must(t, err)
	if run := p.fetch("2026-10-05", 35); run.State != "complete" || run.Parts[0].Table.Rows != 250 {
		t.Errorf("the run is %s, with %+v", run.State, run.Parts[0].Table)
	}
}

func TestRunsOfOneSeriesForTwoDatesTakeTurns(t *testing.T) {
	p := newSeriesProject(t, "auth: none", `api: v, path: "/eod/{symbol}?from={from}&to={to}", series: {time: date, start: 2026-10-01}`)
	p.vendor.today = "2026-10-06"
	p.vendor.mutex.Lock() // The vendor answers nothing until the second run is waiting.
	release := sync.OnceFunc(p.vendor.mutex.Unlock)
	defer release()
	first, err := p.Start(t.Context(), barsOn("2026-10-05"))
	must(t, err)
	second, err := p.Start(t.Context(), barsOn("2026-10-06"))
	must(t, err)
	testbed.Eventually(t, func() error {
		if waiting := second.Progress().Waiting; !strings.Contains(waiting, first.Progress().ID) {
			return fmt.Errorf("the second run says %q", waiting)
		}
		return nil
	})
	release()
	if a, b := first.Wait(), second.Wait(); a.State != "complete" || b.State != "complete" || b.Parts[0].Table.Rows != 10*4 {
		t.Errorf("the runs are %s and %s, and the series is\n%s", a.State, b.State, p.export(""))
	}
}

func TestASeriesIsNotRebuiltWhileARunFetchesIt(t *testing.T) {
	p := newSeriesProject(t, "auth: none", `api: v, path: "/eod/{symbol}?from={from}&to={to}", series: {time: date, start: 2026-10-01}`)
	p.fetch("2026-10-05", 10)
	p.vendor.mutex.Lock() // The vendor answers nothing until the rebuild has been refused.
	release := sync.OnceFunc(p.vendor.mutex.Unlock)
	defer release()
	p.vendor.today = "2026-10-06"
	run, err := p.Start(t.Context(), barsOn("2026-10-06"))
	must(t, err)
	if _, err := p.Rebuild(t.Context(), "bars", ""); !errors.Is(err, sluice.ErrOutputBusy) || !strings.Contains(err.Error(), "is fetching bars") {
		t.Errorf("the rebuild returned %v", err)
	}
	release()
	if state := run.Wait().State; state != "complete" {
		t.Errorf("the run is %s", state)
	}
	p.wantRebuilt()
}

func TestRebuildsOfOneSeriesTakeTurns(t *testing.T) {
	p := newSeriesProject(t, "auth: none", `api: v, path: "/eod/{symbol}?from={from}&to={to}", series: {time: date, start: 2026-10-01}`)
	p.fetch("2026-10-05", 10)
	var rebuilding sync.WaitGroup
	for range 3 {
		rebuilding.Go(func() {
			if _, err := p.Rebuild(t.Context(), "bars", ""); err != nil {
				t.Error(err)
			}
		})
	}
	rebuilding.Wait()
	p.wantRebuilt()
}

func TestARebuildThatCannotPublishReportsNoFolder(t *testing.T) {
	p := newSeriesProject(t, "auth: none", `api: v, path: "/eod/{symbol}?from={from}&to={to}", series: {time: date, start: 2026-10-01}`)
	p.fetch("2026-10-05", 10)
	mark := filepath.Join(p.dir, "data", "bars", "current", "_SUCCESS")
	must(t, os.Remove(mark))
	must(t, os.MkdirAll(filepath.Join(mark, "undeletable"), 0o700))
	if made, err := p.Rebuild(t.Context(), "bars", ""); err == nil || !strings.Contains(err.Error(), "_SUCCESS") || len(made) > 0 {
		t.Errorf("the rebuild returned %+v and %v", made, err)
	}
}

func TestRebuildingASeriesLeavesAWrongOutputAlone(t *testing.T) {
	p := newSeriesProject(t, "auth: none", `api: v, path: "/eod/{symbol}?from={from}&to={to}", series: {time: date, start: 2026-10-01}`)
	out := t.TempDir()
	_, err := p.Rebuild(t.Context(), "bars", out)
	if files, _ := os.ReadDir(out); err == nil || !strings.Contains(err.Error(), "has no data") || len(files) > 0 {
		t.Errorf("the rebuild returned %v, and left %v", err, files)
	}
}

func TestASeriesWithEachValues(t *testing.T) {
	p := newSeriesProject(t, "auth: none", `api: v, path: "/eod/{symbol}?from={from}&to={to}&feed={feed}", each: {feed: [a, b]}, series: {time: date, start: 2026-10-01}`)
	p.fetch("2026-10-06", 20)
	p.fetch("2026-10-07", 20)
	if got := p.export(""); !strings.HasPrefix(got, "symbol,feed,date,close\nAAPL,a,2026-10-01,51\n") || strings.Count(got, "\n") != 1+20*5 {
		t.Errorf("the series is\n%s", got)
	}
	var got []string
	_, err := p.Changes(t.Context(), sluice.ChangesRequest{Dataset: "bars"}, func(c sluice.Change) error {
		got = append(got, fmt.Sprintf("%s %s %s", c.Symbol, c.Kind, c.Key))
		return nil
	})
	must(t, err)
	if want := []string{`AAPL restated {"feed":"a"}`, `AAPL restated {"feed":"b"}`, `BRK.B added {"feed":"a","date":"2026-10-07"}`}; len(got) != 20 || !slices.Equal(got[:3], want) {
		t.Errorf("the changes are %q", got)
	}
	for _, request := range []sluice.Request{barsOn("2026-10-06"), {Datasets: []string{"bars"}, Symbols: barsSymbols, From: "2026-10-08"}} {
		if _, err := p.Fetch(t.Context(), request); !errors.Is(err, sluice.ErrRequest) {
			t.Errorf("a fetch into the past gave %v", err)
		}
	}
}

func TestWhatASeriesLacksOnAnEarlierDayIsFetchedUnderItsNewest(t *testing.T) {
	p := newSeriesProject(t, "auth: none", `api: v, path: "/eod/{symbol}?from={from}&to={to}", series: {time: date, start: 2026-10-01}`)
	p.fetch("2026-10-05", 10)
	p.fetch("2026-10-06", 10)
	config := filepath.Join(p.dir, "sluice.yaml")
	text, err := os.ReadFile(config)
	must(t, err)
	must(t, os.WriteFile(config, append(text, `schedules: {s: {cron: "0 8 * * *", datasets: [bars], universe: [C]}}`...), 0o600))
	scheduled, err := sluice.Open(t.Context(), sluice.Options{Config: config, StateDir: t.TempDir()})
	must(t, err)
	for date, want := range map[string]string{"2026-10-05": "2026-10-06", "2026-10-06": "2026-10-06", "2026-10-07": "2026-10-07"} {
		if request, err := scheduled.RequestMissing(t.Context(), sluice.FolderRequest{Dataset: "bars", Date: date}); err != nil || request.Date != want {
			t.Errorf("what %s lacks is asked for under %q, want %s; the error is %v", date, request.Date, want, err)
		}
	}
	must(t, scheduled.Close())
}
