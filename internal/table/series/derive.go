package series

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/sluice/sluice/events"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/table"
	"github.com/sluice/sluice/internal/table/changes"
	"github.com/sluice/sluice/internal/table/tablefile"
	"github.com/sluice/sluice/internal/wording"
	"github.com/sluice/sluice/producer"
)

// Derive brings current/ up to date with a run's folder, complete or not, and writes the folder's changes.
func (d *Dataset) Derive(ctx context.Context, snapshot producer.Snapshot, stored *store.Folder) (*events.Table, error) {
	r, f := d.newWritingReplay(), newFolder(snapshot, stored)
	if err := r.resumeFor(ctx, snapshot); err != nil {
		return nil, err
	}
	if r.state.folder().String() > snapshot.String() {
		return nil, fmt.Errorf("the series %s has moved on to %s during this run: fetch that date", d.Name, r.state.folder())
	}
	if err := r.apply(ctx, f); err != nil {
		return nil, err
	}
	// A run that asked again and got nothing new has still removed the folder's changes.
	if r.saved.State != "" && r.state.folder() == snapshot && !stored.Complete() {
		whole, err := r.loadBase(ctx)
		if whole {
			err = r.writeChanges(ctx, f)
		}
		if err != nil {
			return nil, err
		}
	}
	return &r.state.Summary, r.commit(ctx)
}

// endOfTime comes after every folder.
var endOfTime = producer.Snapshot{Date: "9999-12-31"}

func (d *Dataset) newWritingReplay() *replay {
	r := d.newReplay(d.savedFiles())
	r.writesChanges = true
	return r
}

// writeChanges leaves in the replay's last folder what it changed, and adds the counts to the state's summary.
func (r *replay) writeChanges(ctx context.Context, f *folder) error {
	if r.base.Schema != nil {
		err := r.Output.WriteFile(ctx, path.Join(f.stored.Dir(), table.ChangesName), func(w io.Writer) (err error) {
			file := tablefile.NewWriter(w, tablefile.Parquet, changes.Schema())
			r.state.Summary.Changes, err = r.compare(ctx, r.base, r.state, func(c changes.Change) error { return file.Write(changes.Row(c)) })
			if err != nil {
				return err
			}
			return file.Close()
		})
		if err != nil {
			return err
		}
	}
	r.made = append(r.made, table.Summary{Folder: f.snapshot.String(), Table: r.state.Summary})
	return table.SaveSummary(ctx, r.Output, f.stored.Dir(), r.state.Summary)
}

// Rebuild makes current/ and every folder's changes again from the stored answers.
func (d *Dataset) Rebuild(ctx context.Context) ([]table.Summary, error) {
	r := d.newWritingReplay()
	if err := r.resume(ctx, producer.Snapshot{}); err != nil { // No state is that early, so this only checks that nothing would be lost.
		return nil, err
	}
	if err := r.advanceTo(ctx, endOfTime); err != nil {
		return nil, err
	}
	if err := r.commit(ctx); err != nil {
		return nil, err
	}
	return r.made, nil
}

// advanceTo fails if there is no folder up to the given one.
func (r *replay) advanceTo(ctx context.Context, upTo producer.Snapshot) error {
	err := r.advance(ctx, func(s producer.Snapshot) bool { return s.String() <= upTo.String() })
	switch location := r.Output.Location(r.Name); {
	case err != nil || r.state.Schema != nil:
		return err
	case upTo == endOfTime:
		return fmt.Errorf("%s has no data: fetch it first", location)
	default:
		return fmt.Errorf("%s has no data up to %s: fetch it first, or give a later date", location, upTo.Date)
	}
}

// Verify says how current/ differs from what the stored answers give. It writes nothing to the output.
func (d *Dataset) Verify(ctx context.Context) (problems []string, err error) {
	err = d.inScratch(func(r *replay) error {
		if err := r.advance(ctx, func(producer.Snapshot) bool { return true }); err != nil || r.state.Schema == nil {
			return err
		}
		saved, err := d.whole(ctx)
		if err != nil {
			return err
		}
		if !saved.Schema.SameShape(r.state.Schema) {
			problems = append(problems, "its columns are not those that the stored answers give: rebuild it")
			return nil
		}
		differing, err := r.differingSymbols(ctx, saved)
		if len(differing) > 0 {
			problems = append(problems, "the rows of "+wording.FirstOf(differing, namedAtMost)+" are not those that the stored answers give: rebuild it")
		}
		return err
	})
	return problems, err
}

func (r *replay) differingSymbols(ctx context.Context, saved *state) (symbols []string, err error) {
	shape, err := r.shapeOf(saved.Schema)
	if err != nil {
		return nil, err
	}
	has, wants := newReader(r.savedFiles(), saved, shape, r.schemaSettings()), newReader(r.files, r.state, shape, r.schemaSettings())
	defer has.close()
	defer wants.close()
	keys := append(saved.keys(), r.state.keys()...)
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		got, err := has.rowsOf(ctx, saved.Items[key].partsFrom(beginning)...)
		if err != nil {
			return nil, err
		}
		want, err := wants.rowsOf(ctx, r.state.Items[key].partsFrom(beginning)...)
		if err != nil {
			return nil, err
		}
		if symbol, _ := producer.SplitItemKey(key); firstDifference(got, want) != eternity {
			symbols = append(symbols, symbol)
		}
	}
	return slices.Compact(symbols), nil
}
