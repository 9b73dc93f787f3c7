package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sluice/sluice/internal/demo/simvendor"
	"github.com/sluice/sluice/internal/testbed"
)

func (s restServer) startEstimates(symbols []string, deadline string) {
	s.t.Helper()
	list, err := json.Marshal(symbols)
	if err != nil {
		s.t.Fatal(err)
	}
	s.ask(http.StatusAccepted, restToken, http.MethodPost, "/v1/runs", `{"datasets":["estimates"],"deadline":"`+deadline+`","symbols":`+string(list)+`}`)
}

func TestDashboardFollowsARunAndChangesItsLimit(t *testing.T) {
	t.Parallel()
	const before, after = 2, 20
	options, _ := rolling(after, time.Second)
	h := newHarness(t, options, "limits: [2/1s]")
	s := h.serveREST()
	page := openTab(t, s.url+"/#token="+restToken)
	page.shows("#runs", "No runs yet")
	page.shows("#schedules", "Nothing is scheduled")
	page.becomes("location.href", "^"+s.url+"/$")

	s.startEstimates(simvendor.Symbols(6000), "20m") // 50 minutes of calls, or 5 after the change
	page.shows("#glance", "At risk")
	page.shows(".answered", `^[1-9]`)
	seen := page.value(`document.querySelector(".answered").innerText`)
	page.becomes(`document.querySelector(".answered").innerText !== "`+seen+`"`, "true")

	page.enter("[data-action=edit]", "")
	for _, slip := range []string{"abc", kb.Backspace, "1,5"} {
		page.enter(`[name="limits.perSecond"]`, slip)
		page.shows(`[data-field="limits.perSecond"] .field-error`, "^Per second must be a number above 0.*Remove")
	}
	page.enter(`[data-field="limits.perSecond"] [data-act=remove]`, "")
	page.enter("#confirm-yes", "")
	page.shows(`[data-field="limits.perSecond"] .field-error`, "^Per second: at least one limit")
	page.enter("#editor-close", "")
	if peak := h.vendor.Report().Peak(time.Second); peak > before {
		t.Fatalf("%d calls in a second before the change, want at most %d", peak, before)
	}
	page.enter("[data-action=edit]", "")
	page.enter(`[name="limits.perSecond"]`, "20")
	page.shows("#limits", `(?s)/ 20\b.*Per second: 20 · config file: 2\b`)
	page.shows("#events", "from 2 to 20")
	page.shows("#glance", "On time")
	testbed.Eventually(t, func() error {
		if peak := h.vendor.Report().Peak(time.Second); peak < after*3/4 {
			return fmt.Errorf("at most %d calls in a second, want about %d", peak, after)
		}
		return nil
	})

	page.enter("[data-action=pause]", "")
	page.shows("#runs .pill", "^Paused$")
	// This is the second click of a double click, which finds that the button says Resume.
	page.value(`(fetch = (send => (path, ...rest) => (window.resumes |= path.endsWith("/resume"), send(path, ...rest)))(fetch),
		document.activeElement.dispatchEvent(new MouseEvent("click", {bubbles: true, detail: 2})))`)
	page.becomes("Boolean(window.resumes)", "false")
	page.do(chromedp.KeyEvent("\r")) // The focus has stayed on the button, through every refresh.
	page.becomes("Boolean(window.resumes)", "true")
	page.shows("#runs [data-action=pause]", "Pause")
	page.enter("[data-action=cancel]", "")
	page.enter("#confirm .danger", "")
	page.shows("#runs .pill", "^Cancelled$")
	h.withinLimits(0)
	page.enter("[data-action=reset]", "")
	page.shows("#limits .gauge", ` / 2\b`)
	if overridden := s.read("config").Get("config.overridden"); overridden.Exists() {
		t.Errorf("after Reset, %s is overridden", overridden)
	}

	page.do(chromedp.Reload())
	page.shows("#history", `Calls\s+[1-9]`)
	page.value(`document.querySelector("#events-kind [value=all]").click()`)
	page.shows("#events", "went to vendor")
	page.focus("#chart")
	page.do(chromedp.KeyEvent(kb.ArrowLeft))
	page.shows("#legend", "% of the limit")
	page.becomes(`performance.getEntriesByType("resource").filter(r => !r.name.startsWith(location.origin) || r.name.includes("`+restToken+`")).length`, "^0$")
	if strings.Contains(s.output(), restToken) {
		t.Error("serve logged the token")
	}
}

func TestDashboardShowsOutsideTextAsTextAndGivesTheNextStep(t *testing.T) {
	t.Parallel()
	// A universe refuses tags, but lets these through, which a browser would read as <i>EVIL.
	const symbol, message = "&lti&gtEVIL", `<img src=x onerror="document.title='run'"><i>no</i>`
	h := newHarness(t, simvendor.Options{})
	h.front(func(w http.ResponseWriter, r *http.Request) bool {
		evil := strings.Contains(r.URL.Path, "EVIL")
		if evil {
			http.Error(w, message, http.StatusUnprocessableEntity)
		}
		return evil
	})
	h.configure([]string{noLimit}, "")
	s := h.serveREST()
	s.startEstimates([]string{"AAPL", symbol}, "1h")

	page := openTab(t, s.url)
	page.shows("#sign-in", "sluice token")
	page.enter("#token", "not-the-token")
	page.shows("#sign-in-error", "did not accept")
	page.enter("#token", "cut-sh…")
	page.shows("#sign-in-error", "damaged")
	page.enter("#token", s.url+"/#token="+restClientToken)
	page.shows("#banners", "may only read")
	page.shows("[data-action=edit]:disabled", "Change")

	page.enter(".past summary", "")
	page.shows(".failures dt", "^"+regexp.QuoteMeta(symbol)+"$")
	page.shows(".failures dd", regexp.QuoteMeta(message))
	page.shows("#glance", `(?s)1 symbol failed.*`+regexp.QuoteMeta(message))
	page.becomes(`document.querySelectorAll("main i:not(:empty), main img").length`, "^0$")

	page.do(chromedp.EmulateViewport(320, 740))
	page.becomes("document.documentElement.scrollWidth <= innerWidth", "true")

	s.kill()
	page.shows("#banners", "does not answer")
	page.shows("#glance strong", "^Not known,Not known,Not known$")
	s = h.serveREST("--listen", strings.TrimPrefix(s.url, "http://"))
	s.patch(`"limits":{"perDay":4321}`)
	page.shows("#connection", "Live")
	page.shows("#events", "4321")

	page.enter("#sign-out", "")
	page.shows("#sign-in", "sluice token")
	page.becomes(`sessionStorage.length + "," + document.body.textContent.includes("EVIL")`, "^0,false$")
}

func TestDemoServesItsDashboardAndLeavesNothing(t *testing.T) {
	t.Parallel()
	h := newHarness(t, simvendor.Options{})
	temporary := testbed.ShortDir(t)
	h.setenv("TMPDIR", temporary)
	demo := h.start("demo", "--serve", "--symbols", "2").says("Dashboard: http")
	page := openTab(t, strings.Fields(demo.stdout.String())[1])
	page.shows("#glance", "[36] symbols failed") // The watchlist runs again at each quarter of an hour.
	page.shows("#schedules", "watchlist")
	page.shows("#history", `Calls\s+\d+,\d{3}`)
	page.shows("#runs .pill", "Complete,Complete")

	demo.signal(os.Interrupt)
	demo.exits(0)
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v: %v", left, err)
	}
}
