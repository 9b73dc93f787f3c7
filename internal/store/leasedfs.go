package store

import (
	"context"
	"io"
)

// leasedFS refuses every change once the output's lease is lost. A process can
// stall at any point, so one check at the start of its work would not be enough.
type leasedFS struct {
	fileSystem
	output *Output
}

// leased returns the file system through which all answers and derived files are changed.
func (o *Output) leased() leasedFS { return leasedFS{o.fs, o} }

func (l leasedFS) put(ctx context.Context, dir string, files ...file) error {
	if err := l.output.checkLease(ctx); err != nil {
		return err
	}
	return l.fileSystem.put(ctx, dir, files...)
}

// stream checks the lease after writing the content, since only then does the file get its name.
func (l leasedFS) stream(ctx context.Context, dir, name string, write func(io.Writer) error) error {
	return l.fileSystem.stream(ctx, dir, name, func(w io.Writer) error {
		if err := write(w); err != nil {
			return err
		}
		return l.output.checkLease(ctx)
	})
}

func (l leasedFS) remove(ctx context.Context, dir string, names ...string) error {
	if err := l.output.checkLease(ctx); err != nil {
		return err
	}
	return l.fileSystem.remove(ctx, dir, names...)
}
