package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/producer"
	"github.com/sluice/sluice/worker/source"
)

// runSuite runs what must hold for every store, each test in a new location.
func runSuite(t *testing.T, location func(*testing.T) string) {
	for name, test := range map[string]func(*testing.T, string){
		"ID":                 testID,
		"reading":            testReadingWritesNothing,
		"snapshots":          testSnapshots,
		"marks":              testMarks,
		"run":                testRun,
		"killed run":         testKilledRun,
		"replacing":          testReplacing,
		"changed files":      testChangedFiles,
		"odd symbols":        testOddSymbols,
		"derived files":      testDerivedFiles,
		"moving a file":      testMoveFile,
		"failed write":       testFailedWrite,
		"items":              testItems,
		"leases":             testLeases,
		"stalled writers":    testStalledWriters,
		"packed":             testPacked,
		"stored earlier":     testStoredEarlier,
		"deleted in the run": testDeletedDuringRun,
	} {
		t.Run(name, func(t *testing.T) { test(t, location(t)) })
	}
}

func testID(t *testing.T, location string) {
	ids := make([]string, 3)
	var group errgroup.Group
	for i := range ids {
		x := newFixture(t, location+strings.Repeat("/", i%2))
		group.Go(func() (err error) {
			ids[i], err = x.out.ID(t.Context())
			return err
		})
	}
	check(t, group.Wait())
	x := newFixture(t, location)
	files, err := x.out.fs.list(t.Context(), "")
	if check(t, err); len(files) != 1 {
		t.Errorf("left %v", files)
	}
	other, err := newFixture(t, location+"/other").out.ID(t.Context())
	if check(t, err); len(slices.Compact(ids)) != 1 || ids[0] == other {
		t.Errorf("one output has the ids %q, and another %q", ids, other)
	}
	for content, words := range map[string]string{`{"version":2}`: "format version 2", ``: "damaged"} {
		check(t, x.out.fs.put(t.Context(), "", file{idName, []byte(content)}))
		_, err = x.out.ID(t.Context())
		wantError(t, err, words)
	}
}

func testReadingWritesNothing(t *testing.T, location string) {
	x := newFixture(t, location)
	x.wantAnswers()
	snapshots, err := x.out.Snapshots(t.Context(), estimates.Name)
	check(t, err)
	files, err := x.out.fs.list(t.Context(), "")
	if check(t, err); len(snapshots)+len(files) > 0 {
		t.Errorf("found %v and %v", snapshots, files)
	}
}

func testSnapshots(t *testing.T, location string) {
	x := newFixture(t, location)
	want := []producer.Snapshot{{Date: "2026-12-31", Time: "1600"}, monday, {Date: monday.Date, Time: "0930"}, {Date: "2027-01-05"}}
	for _, s := range slices.Backward(want) {
		f, err := x.out.Open(t.Context(), estimates, s)
		check(t, err)
		check(t, f.Begin(t.Context(), []string{"A"}))
	}
	check(t, x.out.fs.makeDir(mondayDir+" copy"))
	check(t, x.out.fs.put(t.Context(), mondayDir+" copy", file{name: manifestName}))
	got, err := x.out.Snapshots(t.Context(), estimates.Name)
	if check(t, err); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	for s, err := range x.out.FoldersAfter(t.Context(), estimates.Name, want[0]) {
		if check(t, err); s != want[1] {
			t.Errorf("the first after %v is %v", want[0], s)
		}
		break
	}
	for s, err := range x.out.NewestFirst(t.Context(), estimates.Name, monday) {
		if check(t, err); s != monday {
			t.Errorf("the newest up to %v is %v", monday, s)
		}
		break
	}
}

func testRun(t *testing.T, location string) {
	x := newFixture(t, location)
	f := x.open()
	answers := []producer.Answer{ok("AAPL", " [1]\r\n"), without("GONE", source.NotFound)}
	x.run(f, true, answers...)
	x.wantFiles("AAPL.json", manifestName, successName)
	x.wantAnswers(answers...)
	const want = `{"symbol":"AAPL","outcome":"ok","file":"AAPL.json","fetchedAt":"2027-01-04T13:00:00.123456789Z","attempts":2,"request":"fffffffffffffffd","size":6,"version":1}`
	if got, _, _ := strings.Cut(x.read(manifestName), "\n"); got != want {
		t.Errorf("the manifest starts with %s", got)
	}

	check(t, f.Begin(t.Context(), []string{"NEW", "AAPL"}))
	x.wantFiles("AAPL.json", manifestName)
	check(t, f.Finish(t.Context(), true))
	x.wantFiles("AAPL.json", manifestName)
	x.wantAnswers(append(answers, pending("NEW", ""))...)
}

func testKilledRun(t *testing.T, location string) {
	x := newFixture(t, location)
	f := x.open()
	check(t, f.Begin(t.Context(), []string{"LOST"}))
	want := []producer.Answer{pending("LOST", "")}
	for group := range 4 { // enough for two segments
		for i := range 40 {
			a := without(fmt.Sprint("F", group, "-", i), source.Failed)
			a.Reason = strings.Repeat("long ", 250)
			want = append(want, a)
		}
		want = append(want, ok(fmt.Sprint("S", group), "[1]"))
		check(t, f.Land(t.Context(), want[len(want)-41:]))
	}
	for _, name := range []string{"LOST.json", tempPrefix + "x", "notes.txt"} {
		x.write(name, "[2]")
	}
	x.wantAnswers(want...)

	check(t, x.open().Begin(t.Context(), nil))
	x.wantFiles("S0.json", "S1.json", "S2.json", "S3.json", "notes.txt", manifestName)
	if x.wantAnswers(want...); len(x.manifest()) != len(want) {
		t.Error("the manifest does not have one line a symbol")
	}
}

func testReplacing(t *testing.T, location string) {
	x := newFixture(t, location)
	x.run(x.open(), true, ok("A", "[1]"), ok("B", "[1]"), ok("C", "[1]"))
	x.run(x.open(), true, ok("A", "[2]"), ok("B", "[3]"), without("B", source.Empty), ok("A", "[44]"))
	x.wantFiles("A.json", "C.json", manifestName, successName)
	x.wantAnswers(ok("A", "[44]"), without("B", source.Empty), ok("C", "[1]"))

	x.dataset.Format = source.CSV
	asCSV := ok("A", "a\n1\n")
	asCSV.Ending = ""
	x.run(x.open(), true, asCSV)
	x.wantFiles("A.csv", "C.json", manifestName, successName)
}

func testChangedFiles(t *testing.T, location string) {
	x := newFixture(t, location)
	x.run(x.open(), true, ok("CUT", "[1]"), ok("GONE", "[2]"), ok("KEPT", "[3]"))
	x.write("CUT.json", "[")
	check(t, x.out.fs.remove(t.Context(), mondayDir, "GONE.json"))
	x.wantAnswers(pending("CUT", reasonChanged), pending("GONE", reasonChanged), ok("KEPT", "[3]"))

	x.run(x.open(), true)
	x.wantFiles("CUT.json", "KEPT.json", manifestName)
	x.run(x.open(), true, without("CUT", source.Empty), ok("GONE", "[2]"))
	x.wantFiles("GONE.json", "KEPT.json", manifestName, successName)
}

func testOddSymbols(t *testing.T, location string) {
	x := newFixture(t, location)
	var answers []producer.Answer
	for i, symbol := range append(slices.Clone(oddSymbols), "AAPL", "aapl", "Aapl", "brk.b") {
		answers = append(answers, ok(symbol, fmt.Sprint(i)))
	}
	x.run(x.open(), true, answers...)
	answers = append(answers, ok("BRK.B", "[]"), ok("brk.b", "[]"))
	x.run(x.open(), true, answers[len(answers)-2:]...)
	x.wantAnswers(append(answers[:len(answers)-3:len(answers)-3], ok("brk.b", "[]"), ok("BRK.B", "[]"))...)

	want := map[string]string{
		"AAPL": "AAPL.json", "aapl": "%61%61%70%6C.json", "brk.b": "brk.b.json", "BRK.B": "%42RK.B.json", "NA": "NA.json",
		"0700": "0700.json", "BRK-B": "BRK-B.json", "BF/B": "BF%2FB.json", "^GSPC": "%5EGSPC.json", "CON": "%43ON.json",
	}
	files := []string{manifestName, successName}
	for _, l := range x.manifest() {
		if files = append(files, l.File); want[l.Symbol] != "" && l.File != want[l.Symbol] {
			t.Errorf("%s is in %s, want %s", l.Symbol, l.File, want[l.Symbol])
		}
	}
	x.wantFiles(files...)
}

func testDerivedFiles(t *testing.T, location string) {
	x := newFixture(t, location)
	x.run(x.open(), true, ok("A", "[1]"))
	for _, name := range []string{mondayDir + "/changes.parquet", "bars/current/0.parquet"} {
		check(t, x.out.WriteFile(t.Context(), name, file{data: []byte("0123456789")}.writeTo))
	}
	x.wantFiles("A.json", "changes.parquet", manifestName, successName)
	check(t, x.open().Begin(t.Context(), nil))
	x.wantFiles("A.json", manifestName)

	f, err := x.out.OpenFile(t.Context(), "bars/current/0.parquet")
	check(t, err)
	part := make([]byte, 4)
	if n, err := f.ReadAt(part, 7); f.Size() != 10 || string(part[:n]) != "789" || !errors.Is(err, io.EOF) {
		t.Errorf("read %q (%v) from %d bytes", part[:n], err, f.Size())
	}
	check(t, f.Close())
	check(t, x.out.RemoveFiles(t.Context(), "bars/current", "0.parquet", "absent"))
	if _, err = x.out.OpenFile(t.Context(), "bars/current/0.parquet"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening a deleted file gives %v", err)
	}
}

func testFailedWrite(t *testing.T, location string) {
	x := newFixture(t, location)
	x.run(x.open(), true, ok("A", "[1]"))
	for _, size := range []int{4, smallFile + 4} {
		err := x.out.WriteFile(t.Context(), mondayDir+"/A.json", func(w io.Writer) error {
			_, _ = w.Write(make([]byte, size))
			return io.ErrUnexpectedEOF
		})
		wantError(t, err, "unexpected EOF")
	}
	x.wantFiles("A.json", manifestName, successName)
	x.wantAnswers(ok("A", "[1]"))
}

func testItems(t *testing.T, location string) {
	x := newFixture(t, location)
	item := func(a producer.Answer, kind string) producer.Answer {
		a.Params = producer.NewParams(map[string]string{"kind": kind, "from": "2027-01-01"})
		return a
	}
	page := item(ok("BF/B", "<html>"), "a&b=/é")
	page.Ending = "html"
	answers := []producer.Answer{ok("A", "[0]"), item(ok("A", "[1]"), "income"), item(ok("A", "[2]"), "Income"), page, item(without("A", source.Failed), "x")}
	x.run(x.open(), true, answers...)
	x.wantAnswers(answers...)
	lines := x.manifest()
	if lines[0].Version != 1 || lines[1].Version != 2 || !strings.Contains(string(lines[1].Params), `"kind":"income"`) || !strings.HasPrefix(lines[1].File, "A_2027-01-01_income~") ||
		strings.EqualFold(lines[1].File, lines[2].File) || !strings.HasSuffix(lines[3].File, ".html") {
		t.Errorf("the manifest is %+v", lines)
	}
	if !lines[4].Accepted || !x.open().Complete() {
		t.Error("the failure was not accepted")
	}
	// An output that takes no write proves that an unchanged folder needs none.
	check(t, x.failingAfter(0).open().Finish(t.Context(), true))
	if check(t, x.open().Finish(t.Context(), false)); x.manifest()[4].Accepted || x.open().Complete() {
		t.Error("the failure is still accepted")
	}
}

func testPacked(t *testing.T, location string) {
	x := newFixture(t, location).packed()
	answers := []producer.Answer{ok("BF/B", "[1]"), without("GONE", source.Empty), ok("BIG", strings.Repeat("big ", frameBytes)), ok("Z", "[2]")}
	f := x.open()
	for i := range answers {
		check(t, f.Land(t.Context(), answers[i:i+1]))
	}
	x.wantAnswers(answers...) // as after a kill
	check(t, x.open().Finish(t.Context(), true))
	x.wantFiles(thePack, manifestName, successName)
	x.wantAnswers(answers...)
	check(t, x.failingAfter(0).open().Finish(t.Context(), true))

	x.dataset.Packed = false // a folder that is packed stays so
	answers[0] = ok("BF/B", "[3]")
	x.run(x.open(), true, answers[0])
	x.wantFiles(thePack, manifestName, successName)
	x.wantAnswers(answers...)
}

func testStoredEarlier(t *testing.T, location string) {
	x := newFixture(t, location)
	friday := producer.Snapshot{Date: "2027-01-01"}
	x.run(x.openAt(friday), true, ok("A", "[1]"))
	link := ok("A", "")
	link.StoredIn = friday
	x.run(x.open(), true, link)
	x.wantFiles(heldName, manifestName, successName)
	link.Body = []byte("[1]")
	x.wantAnswers(link)

	check(t, x.packed().openAt(friday).Finish(t.Context(), true))
	x.wantAnswers(link)

	replaced := ok("A", "[2]")
	replaced.FetchedAt = fetchTime.Add(1)
	x.run(x.openAt(friday), true, replaced)
	x.wantAnswers(pending("A", reasonChanged))
}

func testDeletedDuringRun(t *testing.T, location string) {
	for _, x := range []fixture{newFixture(t, location), newFixture(t, location+"/packed").packed()} {
		f := x.open()
		check(t, f.Land(t.Context(), []producer.Answer{ok("A", "[1]")}))
		check(t, x.out.RemoveFiles(t.Context(), mondayDir, slices.DeleteFunc(x.files(), func(name string) bool { return name != "A.json" && !isPack(name) })...))
		check(t, f.Land(t.Context(), []producer.Answer{ok("B", "[2]")}))
		x.write("table.parquet", "made before the loss was known")
		if err := f.Finish(t.Context(), true); !errors.Is(err, producer.ErrAnswersMissing) {
			t.Errorf("got %v", err)
		}
		if files := x.files(); slices.Contains(files, successName) || slices.Contains(files, "table.parquet") {
			t.Errorf("%q looks complete", files)
		}
		x.wantAnswers(pending("A", reasonChanged), ok("B", "[2]"))
	}
}
