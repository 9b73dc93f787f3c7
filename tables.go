package sluice

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/table"
	"github.com/sluice/sluice/internal/table/series"
	"github.com/sluice/sluice/internal/table/tablefile"
	"github.com/sluice/sluice/producer"
)

// FolderTable names one of a dataset's folders, and sums up its table and its changes.
type FolderTable = table.Summary

// ExportRequest chooses the rows that [Client.Export] writes.
type ExportRequest struct {
	Dataset string
	// AsOf is a date such as 2027-01-04, or a time such as 2027-01-04T09:30. Empty means today.
	AsOf string
	// Universes, Column and Where choose the symbols, as in a [Request]. With no universe, all are kept.
	Universes []string
	Column    string
	Where     []string
	// Format is "parquet", "csv" or "jsonl".
	Format string
	// Out is the folder or s3:// URL that holds the dataset. Empty means the config's.
	Out string
}

// Export writes one table with each symbol's latest answer up to a date, or with a series as it stood then, and returns its number of rows.
// It makes a call only for a universe that is a vendor's.
func (c *Client) Export(ctx context.Context, request ExportRequest, w io.Writer) (int, error) {
	dataset, err := c.tables(request.Dataset, request.Out)
	if err != nil {
		return 0, err
	}
	format, err := tablefile.ParseFormat(request.Format)
	if err != nil {
		return 0, &RequestError{"format", err}
	}
	upTo, err := lastFolderOf("asOf", cmp.Or(request.AsOf, time.Now().In(c.session.Config().Timezone).Format(time.DateOnly)))
	if err != nil {
		return 0, err
	}
	keep, err := c.symbolFilter(ctx, request)
	if err != nil {
		return 0, err
	}
	if dataset.series != nil {
		return dataset.series.Export(ctx, upTo, keep, w, format)
	}
	view, err := dataset.AsOf(ctx, upTo, keep)
	if err != nil {
		return 0, err
	}
	return view.Write(w, format)
}

// symbolFilter returns nil if the request keeps every symbol.
func (c *Client) symbolFilter(ctx context.Context, request ExportRequest) (func(string) bool, error) {
	if len(request.Universes) == 0 {
		if len(request.Where) > 0 || request.Column != "" {
			return nil, invalidf("universe", "a column or a condition applies to a universe: give one")
		}
		return nil, nil
	}
	list, err := node.ReadSymbols(c.session.Config(), node.UniverseChoice{Names: request.Universes, Column: request.Column, Where: request.Where}, nil)
	if err != nil {
		return nil, &RequestError{"universe", err}
	}
	if list.AtVendor() {
		n, err := c.session.Node(ctx)
		if err == nil {
			err = n.FetchSymbols(ctx, list)
		}
		if err != nil {
			return nil, err
		}
	}
	wanted := make(map[string]bool, len(list.Symbols))
	for _, symbol := range list.Symbols {
		wanted[symbol] = true
	}
	return func(symbol string) bool { return wanted[symbol] }, nil
}

// Rebuild infers a dataset's types afresh, and makes all its tables and changes again from
// what is stored. It makes no call. It goes on past a folder that fails, and then returns both
// the folders that it made and an error. An empty out means the config's output.
// The rebuild of a series stops at its first error, and returns no folder. It waits a few
// seconds for a run that is fetching the series, and then fails with [ErrOutputBusy].
func (c *Client) Rebuild(ctx context.Context, name, out string) ([]FolderTable, error) {
	dataset, err := c.tables(name, out)
	if err != nil {
		return nil, err
	}
	if dataset.series != nil {
		return c.rebuildSeries(ctx, dataset.series)
	}
	if !dataset.Derives() {
		return nil, fmt.Errorf("%w: dataset %s has no tables to make: add tables: [parquet] to it", ErrRequest, dataset.Name)
	}
	return dataset.Rebuild(ctx)
}

// rebuildSeries takes a lease, since a run and a rebuild that publish at once would leave the files of both in current/.
func (c *Client) rebuildSeries(ctx context.Context, dataset *series.Dataset) ([]FolderTable, error) {
	dates, err := dataset.Output.Dates(ctx, dataset.Name)
	if err != nil {
		return nil, err
	}
	if len(dates) > 0 { // Otherwise the rebuild fails, and a mistyped output must not gain a file.
		end, err := c.session.LeaseForRebuild(ctx, dataset.Output, dataset.Name)
		if err != nil {
			return nil, err
		}
		defer end()
	}
	return dataset.Rebuild(ctx)
}

// lastFolderOf returns a name that no folder of a date, or up to a time, comes after. It is zero for an empty text.
func lastFolderOf(field, text string) (producer.Snapshot, error) {
	if _, err := time.Parse(time.DateOnly, text); err == nil {
		return producer.Snapshot{Date: text, Time: "2400"}, nil
	}
	if at, err := time.Parse("2006-01-02T15:04", text); err == nil {
		return producer.Snapshot{Date: at.Format(time.DateOnly), Time: at.Format(timeLayout)}, nil
	}
	if text != "" {
		return producer.Snapshot{}, invalidf(field, "%.40q is not a date: write it as 2027-01-04, or with a time as 2027-01-04T09:30", text)
	}
	return producer.Snapshot{}, nil
}
