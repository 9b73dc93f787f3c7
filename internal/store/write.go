package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/producer"
	"github.com/sluice/sluice/worker/source"
)

// Begin removes the mark and the derived files, and lists as pending the items that the folder lacks.
func (f *Folder) Begin(ctx context.Context, keys []string) error {
	return f.change(ctx, func() error { return f.begin(ctx, keys) })
}

// Land stores answers. When it returns nil, they survive a crash.
func (f *Folder) Land(ctx context.Context, answers []producer.Answer) error {
	if len(answers) == 0 {
		return nil
	}
	return f.change(ctx, func() error { return f.write(ctx, answers) })
}

// Drop removes the lines of items that have no data.
func (f *Folder) Drop(ctx context.Context, keys []string) error {
	return f.change(ctx, func() error {
		dropped := make(map[string]bool, len(keys))
		for _, key := range keys {
			dropped[key] = true
		}
		f.index, f.unsaved = f.index.only(func(r record) bool { return r.ok() || !dropped[r.key] }), true
		return f.begin(ctx, nil)
	})
}

// Unmark removes the folder's mark, so that nothing looks complete while it changes.
func (f *Folder) Unmark(ctx context.Context) error {
	if !f.Complete() {
		return nil
	}
	return f.remove(ctx, successName)
}

// change runs a step that writes. After one fails, the next starts from what is really there.
func (f *Folder) change(ctx context.Context, step func() error) error {
	if f.failed {
		if _, err := f.recheck(ctx); err != nil {
			return f.failure("read", err)
		}
	}
	err := step()
	if f.failed = err != nil; f.failed {
		f.begun = false
	}
	return f.failure("write to", err)
}

func (f *Folder) begin(ctx context.Context, keys []string) error {
	if err := f.fs.makeDir(f.dir); err != nil {
		return err
	}
	if err := f.Unmark(ctx); err != nil {
		return err
	}
	derived := slices.DeleteFunc(slices.Collect(maps.Keys(f.others)), func(name string) bool { return !IsDerived(name) })
	if err := f.remove(ctx, derived...); err != nil {
		return err
	}
	f.index.reserve(len(keys))
	for _, key := range keys {
		if err := f.addPending(key); err != nil {
			return err
		}
	}
	if err := f.saveManifest(ctx); err != nil {
		return err
	}
	f.begun = true
	return f.remove(ctx, f.leftovers()...)
}

// leftovers names the files that no line needs: temporary files, packs that were
// replaced, and loose answers that were packed or never reached the journal. A file
// that the user changed is not one. The manifest must be saved before they are removed.
func (f *Folder) leftovers() (names []string) {
	used := map[string]bool{}
	for _, r := range f.index.records {
		if r.frame != nil {
			used[r.frame.pack] = true
		}
	}
	strays := false
	for name := range f.others {
		if strings.HasPrefix(name, tempPrefix) || isPack(name) && !used[name] {
			names = append(names, name)
		}
		strays = strays || couldBeAnswer(name)
	}
	for _, r := range f.index.records {
		if strays && !r.loose() && !r.missing() {
			if name := f.named(r).file(); f.others[name] {
				names = append(names, name)
			}
		}
	}
	return names
}

// addPending gives an item a pending line, unless it has a line.
func (f *Folder) addPending(key string) error {
	if f.index.find(key) != nil {
		return nil
	}
	if symbol, _ := producer.SplitItemKey(key); symbol == "" || !utf8.ValidString(symbol) {
		return fmt.Errorf("symbol %q is empty or not UTF-8: correct the universe", symbol)
	}
	f.index.set(record{key: key})
	f.unsaved = true
	return nil
}

// named returns r with the file name that its answer would get now.
func (f *Folder) named(r record) record {
	r.escaped, r.ending = f.index.escapes(r.key), f.ending(r.ending)
	return r
}

func (f *Folder) ending(given string) string {
	return cmp.Or(given, string(f.dataset.Format), string(source.JSON))
}

// changeSet is what a group of answers changes in the folder.
type changeSet struct {
	// voided are loose answers to another request. They are made pending before their files
	// are replaced, or a crash could leave new data under the old request's fingerprint.
	voided   []record
	files    []file
	packs    []file
	records  []record
	obsolete []string
}

func (f *Folder) write(ctx context.Context, answers []producer.Answer) error {
	if !f.begun {
		if err := f.begin(ctx, nil); err != nil {
			return err
		}
	}
	c, err := f.plan(answers)
	if err != nil {
		return err
	}
	if err := f.commit(ctx, c.voided); err != nil {
		return err
	}
	if len(c.files) > 0 {
		if err := f.fs.put(ctx, f.dir, c.files...); err != nil {
			return err
		}
	}
	for _, written := range c.files {
		delete(f.others, written.name)
	}
	if err := f.commit(ctx, c.records, c.packs...); err != nil {
		return err
	}
	return f.remove(ctx, c.obsolete...)
}

func (f *Folder) plan(answers []producer.Answer) (c changeSet, err error) {
	keys, last := make([]string, len(answers)), make(map[string]int, len(answers))
	for i, a := range answers {
		keys[i] = a.Key()
		last[keys[i]] = i
		if err := f.addPending(keys[i]); err != nil {
			return c, err
		}
	}
	var part bytes.Buffer
	partName := newPackName(partPrefix)
	pack := newPackWriter(&part, partName)
	c.records = make([]record, 0, len(last))
	for i, a := range answers {
		if last[keys[i]] != i {
			continue
		}
		a.Ending = f.ending(a.Ending)
		r, err := newRecord(a.Entry)
		if err != nil {
			return c, fmt.Errorf("%q: %w", a.Symbol, err)
		}
		if r.ok() {
			r = f.named(r)
		}
		if r.loose() {
			if r.size = int64(len(a.Body)); !f.packed {
				c.files = append(c.files, file{r.file(), a.Body})
			} else if err := pack.add(&r, a.Body); err != nil {
				return c, err
			}
		}
		f.planReplacement(&c, r)
		c.records = append(c.records, r)
	}
	if err = pack.flush(); part.Len() > 0 {
		c.packs, f.others[partName] = []file{{partName, part.Bytes()}}, true
	}
	return c, err
}

// planReplacement deals with the loose file that an item may have had before r.
func (f *Folder) planReplacement(c *changeSet, r record) {
	switch old := f.index.find(r.key); {
	case old.loose() && (!r.loose() || old.ending != r.ending):
		c.obsolete = append(c.obsolete, old.file())
	case old.loose() && old.request != r.request:
		c.voided = append(c.voided, record{key: r.key, reason: reasonChanged})
	case old.missing() && !r.loose() && f.others[f.named(r).file()]:
		c.obsolete = append(c.obsolete, f.named(r).file())
	}
}

// commit makes records durable, and only then visible.
func (f *Folder) commit(ctx context.Context, records []record, packs ...file) error {
	if len(records) == 0 {
		return nil
	}
	f.unsaved = true
	if err := f.journal.append(ctx, f.fs, f.dir, records, packs...); err != nil {
		return err
	}
	for _, r := range records {
		f.index.set(r)
	}
	return nil
}

// saveManifest folds the journal into the manifest.
func (f *Folder) saveManifest(ctx context.Context) error {
	if !f.unsaved && f.others[manifestName] {
		return nil
	}
	var err error
	if f.others[heldName] {
		err = f.remove(ctx, heldName)
	}
	if err == nil {
		err = f.stream(ctx, manifestName, func(w io.Writer) error { return writeRecords(w, f.index.records) })
	}
	if err == nil {
		err = f.saveHeld(ctx)
	}
	if err == nil {
		err = f.journal.clear(ctx, f.fs, f.dir)
	}
	f.unsaved = err != nil
	return err
}

func (f *Folder) stream(ctx context.Context, name string, write func(io.Writer) error) error {
	f.others[name] = true // If the write fails, the files are listed again.
	return f.fs.stream(ctx, f.dir, name, write)
}

func (f *Folder) remove(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		delete(f.others, name)
	}
	return f.fs.remove(ctx, f.dir, names...)
}
