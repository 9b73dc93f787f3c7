package store

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/producer"
	"github.com/sluice/sluice/worker/source"
)

func (x fixture) packName() string {
	files := x.files()
	return files[slices.IndexFunc(files, isPack)]
}

// unpack reads the folder's pack as any tool would: as one stream, with no manifest.
func (x fixture) unpack() map[string]string {
	x.Helper()
	stream, err := zstd.NewReader(strings.NewReader(x.read(x.packName())), zstd.WithDecoderConcurrency(1))
	check(x, err)
	defer stream.Close()
	members := map[string]string{}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return members
		}
		check(x, err)
		body, err := io.ReadAll(archive)
		if check(x, err); members[header.Name] != "" {
			x.Fatalf("the pack has %s twice", header.Name)
		}
		members[header.Name] = string(body)
	}
}

// Whatever is written, replaced and interrupted, a pack ends up with exactly the files that the folder would have had.
func TestPackHoldsWhatFilesWould(t *testing.T) {
	symbols := []string{"A", "a", "BF/B", "CON", strings.Repeat("L", 100), "Z"}
	rapid.Check(t, func(r *rapid.T) {
		x, want := newFixture(t, t.TempDir()).packed(), map[string]producer.Answer{"KEPT": ok("KEPT", "[0]")}
		f := x.open()
		check(t, f.Land(t.Context(), []producer.Answer{want["KEPT"]}))
		for step := range rapid.IntRange(1, 3).Draw(r, "steps") {
			var group []producer.Answer
			for _, symbol := range rapid.SliceOfN(rapid.SampledFrom(symbols), 1, 5).Draw(r, "symbols") {
				a := without(symbol, source.Empty)
				if size := rapid.SampledFrom([]int{0, 1, tarBlock, largeAnswer, frameBytes}).Draw(r, "size"); size > 0 {
					a = ok(symbol, (fmt.Sprint(step, symbol) + strings.Repeat("x", size))[:size])
				}
				group, want[symbol] = append(group, a), a
			}
			check(t, f.Land(t.Context(), group))
			switch rapid.IntRange(0, 3).Draw(r, "then") {
			case 0:
				f = x.open() // a kill
			case 1:
				check(t, f.Finish(t.Context(), false))
			}
		}
		check(t, f.Finish(t.Context(), true))
		files := map[string]string{}
		for _, l := range x.manifest() {
			if body, _ := x.open().Read(t.Context(), l.Symbol); !bytes.Equal(body, want[l.Symbol].Body) {
				r.Fatalf("%s holds %.20q", l.Symbol, body)
			} else if l.File != "" {
				files[l.File] = string(body)
			}
		}
		if !maps.Equal(x.unpack(), files) || len(x.files()) != 3 {
			r.Fatalf("the pack has %q, beside %q", slices.Collect(maps.Keys(x.unpack())), x.files())
		}
	})
}

func TestALargeAnswerEndsItsFrame(t *testing.T) {
	x := newFixture(t, t.TempDir()).packed()
	const pairs = 2*flushBytes/largeAnswer + 1 // They take several flushes.
	var answers []producer.Answer
	files := map[string]string{}
	for i := range 2 * pairs {
		symbol := fmt.Sprint("S", i)
		body := symbol + strings.Repeat("x", i%2*largeAnswer)
		answers, files[symbol+".json"] = append(answers, ok(symbol, body)), body
	}
	x.run(x.open(), true, answers...)
	x.wantAnswers(answers...)
	if !maps.Equal(x.unpack(), files) {
		t.Error("the pack does not hold the answers")
	}
	frames := map[frame]bool{}
	for _, r := range x.open().index.records {
		frames[*r.frame] = true
	}
	if len(frames) != pairs {
		t.Errorf("%d small answers, each before a large one, are in %d frames", pairs, len(frames))
	}
}

func TestPackAfterSurvivesACrashAtEveryStep(t *testing.T) {
	answers := []producer.Answer{ok("A", "[1]"), without("B", source.Empty), ok("C", "[3]")}
	date := func(daysAgo int) producer.Snapshot {
		return producer.Snapshot{Date: time.Now().AddDate(0, 0, -daysAgo).Format(time.DateOnly)}
	}
	for step, done := 0, false; !done; step++ {
		x := newFixture(t, t.TempDir())
		for _, age := range []int{50, 40, 35, 10, 0} {
			x.run(x.openAt(date(age)), true, answers...)
		}
		check(t, x.out.WriteFile(t.Context(), x.openAt(date(50)).Dir()+"/table.parquet", file{}.writeTo))
		check(t, x.out.RemoveFiles(t.Context(), x.openAt(date(35)).Dir(), "A.json"))
		x.dataset.PackAfter = 30 * 24 * time.Hour
		wantWhole := func() {
			for _, age := range []int{50, 40} {
				f := x.openAt(date(age))
				if body, err := f.Read(t.Context(), "C"); err != nil || string(body) != "[3]" || !f.Complete() {
					t.Fatalf("after step %d, %s has %q (%v)", step, f.Dir(), body, err)
				}
			}
		}
		err := x.failingAfter(step).openAt(date(0)).Finish(t.Context(), true)
		check(t, ignore(err, errCrash))
		done = err == nil
		wantWhole()
		check(t, x.openAt(date(0)).Finish(t.Context(), true))
		wantWhole()
		for age, want := range map[int]string{50: "_SUCCESS _answers _manifest.jsonl table.parquet", 40: "_SUCCESS _answers _manifest.jsonl",
			35: "C.json _SUCCESS _manifest.jsonl", 10: "A.json C.json _SUCCESS _manifest.jsonl"} {
			files, err := x.out.ListFiles(t.Context(), x.openAt(date(age)).Dir())
			check(t, err)
			var got []string
			for _, name := range slices.Sorted(maps.Keys(files)) {
				got = append(got, strings.Split(name, "-")[0])
			}
			if strings.Join(got, " ") != want {
				t.Fatalf("after step %d, the folder of %d days ago has %q", step, age, got)
			}
		}
	}
}

func TestPackAfterFindsFoldersBehindPackedOnes(t *testing.T) {
	dir := t.TempDir()
	for _, age := range []int{40, 1, 50, 0} {
		x := newFixture(t, dir)
		x.dataset.PackAfter = 30 * 24 * time.Hour
		x.run(x.openAt(producer.Snapshot{Date: time.Now().AddDate(0, 0, -age).Format(time.DateOnly)}), true, ok("A", "[1]"))
	}
	if loose, err := filepath.Glob(filepath.Join(dir, estimates.Name, "*", "A.json")); err != nil || len(loose) != 2 {
		t.Errorf("the loose answers are %q (%v), want those of the last two days", loose, err)
	}
}

func TestVerify(t *testing.T) {
	for words, damage := range map[string]func(x fixture){
		"":                       func(fixture) {},
		"deleted or changed: A":  func(x fixture) { x.write("A.json", "[") },
		"no longer JSON: A":      func(x fixture) { x.write("A.json", "\x00\x00\x00") },
		"not in the manifest: N": func(x fixture) { x.write("N.json", "[]") },
		"marked as complete: GONE": func(x fixture) {
			x.write(manifestName, strings.Replace(x.read(manifestName), "not-found", "failed", 1))
		},
		"no manifest": func(x fixture) { check(x, os.Remove(filepath.Join(x.open().Location(), manifestName))) },
		"is damaged at byte 0": func(x fixture) {
			check(x, x.packed().open().Finish(x.Context(), true))
			pack := []byte(x.read(x.packName()))
			pack[40] ^= 1
			x.write(x.packName(), string(pack))
		},
	} {
		x := newFixture(t, t.TempDir())
		x.run(x.open(), true, ok("A", "[1]"), without("GONE", source.NotFound))
		damage(x)
		problems, err := x.open().Verify(t.Context())
		if check(t, err); len(problems) != min(len(words), 1) || !strings.Contains(strings.Join(problems, ""), words) {
			t.Errorf("found %q, want %q", problems, words)
		}
	}
}
